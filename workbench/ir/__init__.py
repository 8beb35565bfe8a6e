"""The intermediate representation: what a dtype, a formula, an operator and a graph are.

Nothing here computes on a device. It describes work, for the compiler to run and for the numerics
to replay.
"""
