"""`wb.from_torch`. Start with `function.py`, which with `arrays.py` can load without torch."""
