"""A resumable grid of runs. Begin with search.py."""
