"""These engines run on this machine, each replica in a process of its own."""
