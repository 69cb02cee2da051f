"""Estimates costs from a card's sheet, a model's shape and a runtime's fitted efficiencies."""
