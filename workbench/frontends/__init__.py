"""Functions that were written for another framework, as functions over our operators."""
