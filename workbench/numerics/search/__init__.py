"""Running someone's kernel on many inputs, to find where it fails: `audit`."""
