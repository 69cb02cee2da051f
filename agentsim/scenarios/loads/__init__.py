"""Defines the `load` keys, and the arrivals that they stand for."""
