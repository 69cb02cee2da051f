"""Reads a phone system's export of calls, as calls per interval or as arrivals."""
