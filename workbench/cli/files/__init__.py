"""Arrays in files, for the command line: a reader for each kind, then pairing and streaming."""
