"""Users' transcripts as dialogues: the utterances are found wherever they sit, and paired into turns."""
