"""`blame`: which layer of a model cannot take a low precision, or has a bug."""
