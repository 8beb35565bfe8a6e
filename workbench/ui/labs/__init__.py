"""One folder for each widget, with its data, its figures, and `widget.py` to join them."""
