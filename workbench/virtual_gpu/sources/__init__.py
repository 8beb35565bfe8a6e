"""The ways in. Each turns a launch into PTX and arguments, and does nothing more."""
