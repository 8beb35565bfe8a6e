"""`wb.ui.fusion_viewer`: a graph at each stage of the compiler."""
