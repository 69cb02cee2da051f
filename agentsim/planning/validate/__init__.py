"""Sets a profile's predictions against measured runs of the same calls."""
