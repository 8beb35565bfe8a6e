"""Reading PTX, and preparing a kernel for the machine."""
