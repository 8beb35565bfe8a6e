"""Figures: data in, a matplotlib Figure out. Nothing here computes, or needs a notebook."""
