"""Reads users' transcripts as dialogues. Utterances are found wherever they sit, and paired into turns."""
