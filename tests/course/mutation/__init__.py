"""Mutation testing of the course's checkers (DeMillo, Lipton and Sayward, 1978).

A mutant is a worked solution with one small change. Its checker must fail it, unless it behaves
as the solution does on a large random sample of inputs.
"""
