"""Finds, downloads and converts models, before any worker starts."""
