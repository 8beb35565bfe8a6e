"""`wb.explore`: an operator's value, derivative and error."""
