"""`wb.ui.tolerance_lab`: a tolerance tried on a right kernel and on wrong ones."""
