"""`wb.ui.float_inspector`: one number's bits in each format."""
