"""Each protocol that a running agent may speak has a file here, whose `connect` is a `Connect`."""
