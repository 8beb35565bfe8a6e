"""The checks that run beside the machine: races, and values that are undefined."""
