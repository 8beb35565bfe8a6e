"""`wb.ui.roofline`: kernels under this machine's limits."""
