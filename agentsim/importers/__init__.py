"""Turns production logs into turn records and a scenario."""
