"""`wb.ui.summation_lab`: the same terms added in several ways."""
