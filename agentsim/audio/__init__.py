"""Holds the sound that callers, agents and engines all handle."""
