import numpy as np

from tests.course.mutation.trials import Trial, floats, on

_SPLIT = """def through_int4(x, block):
    parts = np.array_split(x, {})
    scales = [abs(part).max() / 7 or 1 for part in parts]
    return np.concatenate([s * np.rint(part / s) for part, s in zip(parts, scales)])"""
_SIGNED = "sizes[halves & 7] * {}"
_NEIGHBOURS = "levels[above - 1], levels[above]"

RIGHT = {
    "int4-blocks": [
        """def through_int4(x, block):
    rows = np.pad(x, (0, -len(x) % block)).reshape(-1, block)
    amax = abs(rows).max(1, keepdims=True)
    return np.nan_to_num(np.round(rows * 7 / amax) * amax / 7).ravel()[: len(x)]""",
        """def through_int4(x, block):
    out = []
    for i, value in enumerate(x.tolist()):
        scale = max(abs(x[i - i % block :][:block])) / 7 or 1
        out.append(round(value / scale) * scale)
    return out""",
        ("np.zeros_like(x)", "x.copy()"),
        ("np.zeros_like(x)", "np.zeros(len(x), np.float32)"),
        ("np.rint(part / scale)", "np.clip(np.floor(part / scale + 0.5), -8, 7)"),
        (".max() / 7", ".max() / 7 + np.finfo(float).tiny"),
    ],
    "read-mxfp4": [
        """def read_mxfp4(codes, scales):
    out = []
    for i, byte in enumerate(codes.tolist()):
        e = int(scales[i // 16])
        for code in (byte % 16, byte // 16):
            exponent, fraction = code >> 1 & 3, code & 1
            size = (1 + fraction / 2) * 2 ** (exponent - 1) if exponent else fraction / 2
            out.append(float("nan") if e == 255 else (-1) ** (code >> 3) * size * 2 ** (e - 127))
    return out""",
        ("np.repeat(factors, 32)", "np.repeat(factors, 32).astype(np.float32)"),
        (
            "2.0 ** (scales.astype(float) - 127)",
            "np.ldexp(np.float32(1), scales - np.int32([127]))",
        ),
    ],
    "stochastic-rounding": [
        """def round_stochastically(x, levels, random):
    place = np.interp(x, levels, np.arange(len(levels)))
    return levels[np.floor(place + random.uniform(size=x.shape)).astype(int)]""",
        """def round_stochastically(x, levels, random):
    out = []
    for value in x.tolist():
        a, b = levels[levels <= value][-1], levels[levels >= value][0]
        out.append(a if random.uniform(a, b) >= value else b)
    return out""",
        (
            "np.where(random.random(len(x)) < chance, high, low)",
            "low + (high - low) * random.binomial(1, chance)",
        ),
        ("random.random(len(x))", "np.random.rand(len(x))"),
    ],
}

WRONG = {
    "int4-blocks": [
        (("/ 7", "/ 8"), "3 becomes 2.625, not 3", "amax / 7"),
        (("/ 7", "/ 15"), "not 3", "amax / 7"),
        (("np.rint", "np.trunc"), "2.8 becomes 2, not 3", "nearest"),
        (("np.rint", ""), "2.8 becomes 2.8", "nearest"),
        (("scale * np.rint", "np.rint"), "70 becomes 7", "multiply by the scale again"),
        (("np.abs(part).max()", "part.max()"), "[-7.0, 2.8", "np.abs"),
        (("np.rint(part / scale)", "(part / scale + 0.5).astype(int)"), "-7 becomes -6", "signs"),
        (("np.abs(part)", "np.abs(x)"), "1 becomes 0", "their own scale"),
        (
            ("range(0, len(x), block)", "range(0, len(x) - block + 1, block)"),
            "2.2 becomes 0",
            "short",
        ),
        (("np.zeros_like(x)", "x.reshape(-1, block).flatten()"), "ValueError", "short"),
        (("np.zeros_like(x)", "x"), "x[1] was 2.8, and is now 3.0", "work on a copy"),
        (_SPLIT.format("-(-len(x) // block)"), "in blocks of 4", "np.array_split"),
        (_SPLIT.format("max(len(x) // block, 1)"), "in blocks of 3", "np.array_split"),
        (("scale > 0", "part.max() > 0"), "-7 becomes 0", "all negative"),
        (("scale > 0", "True"), "0 becomes nan", "block of zeros"),
        (("/ 7", "/ 7 + 1e-12"), "1e-20 becomes 0", "tiny blocks"),
        (("return stored", "return stored.reshape(-1, block)"), "has (1, 4)", "one row"),
        (
            "def through_int4(x, n): return wb.quantize(x, 'int4', block=n).dequantize()",
            "`quantize`",
            "through_integers",
        ),
    ],
    "read-mxfp4": [
        (("table[halves]", "halves"), "You get 5, not 3", "not the size itself"),
        (("- 127", "- 128"), "You get 1.5, not 3", "byte 127"),
        (("table[halves]", "halves / 2"), "You get 2.5, not 3", "table"),
        (("codes & 15, codes >> 4", "codes >> 4, codes & 15"), "0b00100001", "The first is"),
        (("axis=1", "axis=0"), "Element 1", "alternate"),
        (("-sizes", "sizes"), "You get 1, not -1", "sign"),
        (("-sizes", "-sizes[::-1]"), "0b10011010", "sign"),
        (
            ("-sizes", "-np.array([0, 0.5, 1, 1.5, 2, 3, 5, 6])"),
            "You get -5, not -4",
            "table of 16",
        ),
        (("[halves]", "[np.resize(halves[:32], halves.size)]"), "Element 33", "its own 16 bytes"),
        (("] * np.repeat", "] / np.repeat"), "the byte 130", "Multiply"),
        (("np.repeat", "np.tile"), "the byte 128", "32 elements in a row"),
        (("scales.astype(float)", "scales"), "the byte 120", "wraps"),
        (("2.0 ** (scales.astype(float)", "2 ** (scales"), "the byte 120", "wraps"),
        (("table[halves]", _SIGNED.format("(1 - 2 * (halves >> 3))")), "You get 255", "wraps"),
        (("table[halves]", _SIGNED.format("(-1) ** (halves >> 3)")), "OverflowError", "wraps"),
        (("return", "factors[scales == 0] = 0\n    return"), "the byte 0", "never zero"),
        (("scales == 255", "False"), "not nan", "255"),
        (("scales == 255", "(scales == 255).any()"), "You get nan", "no other"),
        ("def read_mxfp4(codes, scales): return codes / 2", "(32,)", "two elements"),
    ],
    "stochastic-rounding": [
        (("random.random(len(x))", "0.5"), "0% of the copies, not 25%", "separate random number"),
        (("random.random(len(x))", "random.random()"), "not 25%", "separate random number"),
        (("< chance", "> chance"), "not 25%", "wrong way round"),
        (("< chance", "< 0.5"), "not 25%", "(x - a) / (b - a)"),
        (("random.random(len(x))", "random.normal(size=len(x))"), "not 25%", "(x - a) / (b - a)"),
        ((" / (high - low)", ""), "0.1 goes up to 0.5", "gaps differ"),
        (
            "def round_stochastically(x, _, random): return np.floor(x + random.random(len(x)))",
            "0.1 can become 1",
            "gaps differ",
        ),
        (
            ("np.maximum(np.searchsorted(levels, x), 1)", "np.searchsorted(levels, x, 'right')"),
            "IndexError",
            "inside `levels`",
        ),
        (("random.random", "np.random.RandomState(0).random"), "very same way", "no seed"),
        (("high, low)\n", "above, above - 1)\n"), "0.1 can become", "Return the levels"),
        ((_NEIGHBOURS, "levels[above], levels[above + 1]"), "100% of the copies", "off by one"),
        ((_NEIGHBOURS, "levels[above - 2], levels[above - 1]"), "0% of the copies", "off by one"),
        ((_NEIGHBOURS, "levels[above - 1], levels[above + 1]"), "can become 4", "off by one"),
        (("    return", "    x -= low\n    return"), "x[0] was 2.25", "work on a copy"),
    ],
}


def _mxfp4(random):
    blocks = random.integers(1, 5)
    return [random.integers(256, size=size).astype(np.uint8) for size in (16 * blocks, blocks)]


def _rounding(answer, random):
    """Whether it is right, since two right answers need not use the random numbers alike."""
    levels = np.unique(np.append(floats(random, random.integers(1, 9), largest=1e30), [0, 1]))
    k = random.integers(len(levels) - 1)
    low, high, chance = levels[k], levels[k + 1], random.uniform(0.05, 0.95)
    x = np.append(levels, np.full(2000, low + chance * (high - low)))
    stayed, moved = np.split(answer(x, levels, random), [len(levels)])
    is_fair = abs(np.mean(moved == high) - chance) < 0.07  # six standard deviations
    return np.array_equal(stayed, levels), np.isin(moved, [low, high]).all(), is_fair


TRIALS = {"read-mxfp4": on(_mxfp4), "stochastic-rounding": Trial(_rounding)}
