"""Holds the line between a caller and whatever answers it."""
