"""This runs inside a replica's process, which may be another interpreter, so it needs only numpy."""
