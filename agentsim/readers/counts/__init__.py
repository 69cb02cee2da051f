"""A phone system's export of calls, read as calls per interval or as arrivals."""
