"""Each library has one file here."""
