"""What an operator is: a formula over scalar primitives, and graphs of calls to such formulas."""
