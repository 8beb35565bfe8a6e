"""Seeing inside: the graphs and kernels that a function runs as, and how a result prints."""
