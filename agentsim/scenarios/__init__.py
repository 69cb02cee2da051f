"""Defines the scenario file, and the seeded calls that it stands for."""
