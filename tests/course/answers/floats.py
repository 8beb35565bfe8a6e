RIGHT = {
    "decode": [
        """def decode(bits):
    digits = f"{bits:016b}"
    view, fraction = int(digits[1:6], 2), int(digits[6:], 2)  # only a name, and not .view
    if view == 31 and fraction:
        return float("nan")
    size = math.ldexp(fraction + 1024 * (view > 0), max(view, 1) - 25) if view < 31 else math.inf
    return math.copysign(size, -int(digits[0]) + 0.5)""",
        ("field - 15", "field - wb.formats.float16.bias", "-size if sign else", "(-1) ** sign *"),
    ],
    "spacing": [
        "def spacing(x, p, e_min): return math.ulp(max(abs(x), 2.0**e_min)) * 2 ** (53 - p)",
        """def spacing(x, precision, e_min):
    e = e_min
    while 2.0 ** (e + 1) <= abs(x):
        e += 1
    return 2 ** (e - precision + 1)""",
    ],
    "round-to-bfloat16": [
        """def round_to_bfloat16(bits):
    high, low = (bits >> 16).astype(np.uint16), bits & 0xFFFF
    return high + ((low > 0x8000) | ((low == 0x8000) & (high % 2 == 1)))""",
        # The task says that integers are enough, not that they are required.
        "def round_to_bfloat16(b): return b.view(np.float32).astype(wb.bfloat16).view(np.uint16)",
        ("    is_odd =", "    bits = bits.astype(np.int64)\n    is_odd ="),
    ],
}

WRONG = {
    "decode": [
        (("elif field == 0", "elif False"), "0x0001", "no hidden 1"),
        (("2.0**-14", "2.0**-15"), "0x0001", "-14"),
        (("if field == 31", "if False"), "0x7c00", "means infinity"),
        (("math.nan if fraction else ", ""), "0x7e00", "NaN otherwise"),
        (("-size if", "0 - size if"), "is -0.0", "Zero and infinity have one"),
        (("-size if sign else ", ""), "0xbc00", "the sign"),
        (("field - 15", "field - 16"), "you get 0.5", "less the bias"),
        (("1 + fraction", "fraction"), "you get 0.0", "leading 1"),
        (("(1 + fraction / 1024)", "(1 + fraction / 1023)"), "0x3e00", "/ 1024"),
        ("def decode(b): return float(np.uint16(b).view(np.float16))", "`view`", ">> and &"),
        ("def decode(b): return np.frombuffer(np.uint16(b), 'f2')[0]", "`frombuffer`", ">> and &"),
        (
            "from struct import pack, unpack as read\n"
            "def decode(bits): return read('e', pack('H', bits))[0]",
            "`unpack`",
            ">> and &",
        ),
        ("decode = wb.formats.float16.decode", "`decode`", ">> and &"),
    ],
    "spacing": [
        (("max(abs(x), 2.0**e_min)", "x"), "spacing(4.5", "stops shrinking"),
        (("exponent - precision", "exponent - precision + 1"), "spacing(1.0, 11, -14)", "frexp(1)"),
        (("abs(x)", "x"), "spacing(-3.0", "|x|"),
        (("exponent - precision", "exponent - 11"), "8, -126", "not float16's"),
        ("def spacing(x, p, e_min): return abs(x) * 2.0 ** (1 - p)", "spacing(1.5", "binade"),
        (
            "def spacing(x, p, e): return 2.0 ** (max(math.floor(math.log2(abs(x))), e) - p + 1)",
            "ValueError",
            "Zero has no exponent",
        ),
        (
            "def spacing(x, p, e): return 2.0 ** (max(math.frexp(x)[1] - 1, e) - p + 1)",
            "spacing(0.0",
            "Zero has no exponent",
        ),
        (
            "def spacing(x, p, e): return 2 ** (np.floor(np.log2(max(abs(x), 2**e))) - p + 1)",
            "spacing(1099511627775.9999",
            "log2 rounds up",
        ),
    ],
    "round-to-bfloat16": [
        ((" + 0x7FFF + is_odd", ""), "0x3f80c000", "toward zero"),
        (("0x7FFF + is_odd", "0x8000"), "0x3f808000", "a tie"),
        (("0x7FFF + is_odd", "0x7FFF"), "0x3f818000", "a tie"),
        (("0x7FFF", "0x8000"), "7fff", "must not carry"),
        (("0x7FFF", "0x7FFE"), "8001", "just above half"),
        (("(bits + 0x7FFF", "((bits & 0x7FFFFFFF) + 0x7FFF"), "0xbf800000", "sign included"),
        ((".astype(np.uint16)", ""), "should be uint16", ".astype(np.uint16)"),
        (("(bits >> 16) & 1", "1 if bits & 0x10000 else 0"), "ValueError", "a whole array"),
    ],
}
