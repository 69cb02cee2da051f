"""Holds one small interface, and the local, remote and modelled engines behind it."""
