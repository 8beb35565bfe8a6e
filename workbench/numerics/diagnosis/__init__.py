"""`diagnose`: is a difference rounding, or a bug?"""
