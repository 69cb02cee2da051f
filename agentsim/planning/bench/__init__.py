"""Times TTS engines alone, by length of text and by number of streams."""
