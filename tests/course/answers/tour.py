RIGHT = {
    "blend": [
        "def blend(x): return P.AddN()((P.ReLU()(x), P.Softsign()(x), P.CeLU(2.0)(x))) * (1 / 3)",
        "def blend(x): return ops.addn([ops.relu(x) / 3, ops.softsign(x) / 3, ops.celu(x, 2) / 3])",
        ("def blend", "@wb.jit\ndef blend"),
        ("]) / 3", "]).asnumpy() / 3"),
    ],
    "first-one": ["first_one = 512", "first_one = 2.0**9", "first_one = Tensor(512, wb.bfloat16)"],
    "tightest-rtol": ["tightest_rtol = 10**-2", "tightest_rtol = np.float32(0.01)"],
}

WRONG = {
    "blend": [
        (("alpha=2.0", "alpha=1.0"), "At x = -8", "alpha is 1 unless"),
        ((" / 3", ""), "At x = -8", "That is the sum"),
        (("ops.softsign", "ops.tanh"), "the mean is", "the three activations"),
        (("[", "", "]", ""), "raised TypeError", "parameters"),
        (
            "def blend(x): return (ops.relu(x) + ops.softsign(x) + ops.celu(x, 2.0)) / 3",
            "add them with ops.addn",
            "one list",
        ),
        (
            ("ops.addn", "ops.mean(ops.addn", " / 3", ")"),
            "shape (33,)",
            "no sum or other reduction",
        ),
    ],
    "first-one": [
        ("first_one = 510", "softsign(510) is 0.996", "print the first input"),
        ("first_one = 511", "cannot hold 511", "as the Tensor holds them"),
        ("first_one = 4096", "smaller number", "That is float16's"),
        ("first_one = 516", "smaller number", "print the first input"),
        ("first_one = 'below'", "one number", "what the task asks"),
    ],
    "tightest-rtol": [
        ("tightest_rtol = 1e-3", "fails at x = ", "wb.sweep"),
        ("tightest_rtol = 0.1", "so does 0.01", "wb.sweep"),
        ("tightest_rtol = 0.004", "power of ten", "round it up"),
        ("tightest_rtol = -2", "power of ten", "not its exponent"),
    ],
}
