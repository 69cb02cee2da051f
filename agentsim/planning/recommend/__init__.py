"""The voice and settings to ship, and the cheapest fleet to run them on. Begin with search.py."""
