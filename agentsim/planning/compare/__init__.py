"""The same calls on each TTS engine, and what contention does to each. Begin with search.py."""
