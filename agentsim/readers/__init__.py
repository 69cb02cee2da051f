"""Readers of the files that users bring. They know nothing of a scenario's schema."""
