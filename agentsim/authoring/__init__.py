"""Helps to write a scenario, with a starter file for this machine and a JSON Schema for editors."""
