"""Reads the files that users bring, and knows nothing of a scenario's schema."""
