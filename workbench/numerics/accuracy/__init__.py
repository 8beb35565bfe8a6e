"""How far one result is from another: `ulp_error`, `compare` and `assert_close`."""
