RIGHT = {
    "masked-attention": [
        """def masked_attention(q, k, v, is_seen):
    out = np.zeros((len(q), v.shape[1]), q.dtype)
    for i, seen in enumerate(is_seen):
        if seen.any():
            scores = k[seen] @ q[i] / np.sqrt(q.shape[1])
            weights = np.exp(scores - scores.max())
            out[i] = weights / weights.sum() @ v[seen]
    return out""",
        """def masked_attention(q, k, v, is_seen):
    v = v.copy()
    v[~is_seen.any(0)] = 0
    scores = q @ k.T / q.shape[1] ** 0.5
    scores[~is_seen] = -np.inf
    out = ops.softmax(wb.Tensor(scores)).asnumpy() @ v
    return np.where(is_seen.any(1, keepdims=True), out, 0).tolist()""",
    ],
    "split-keys": [
        """def merge_parts(a, b):
    top = np.maximum(np.maximum(a[1], b[1]), -1e300)
    x, y = np.exp(a[1] - top), np.exp(b[1] - top)
    return [(x * a[0] + y * b[0]) / np.maximum(x + y, 1), top + np.log(x + y)]""",
        """def merge_parts(a, b):
    share = np.nan_to_num(1 / (1 + np.exp(b[1] - a[1])))
    return b[0] + share * (a[0] - b[0]), np.logaddexp(a[1], b[1])""",
    ],
    "key-gradients": [
        """def key_gradients(q, k, v, out, lse, d_out):
    dk, dv = np.zeros_like(k), np.zeros_like(v)
    for i, j in np.ndindex(len(q), len(k)):
        p = np.exp(q[i] @ k[j] / len(q[i]) ** 0.5 - lse[i, 0])
        dv[j] += p * d_out[i]
        dk[j] += p * (d_out[i] @ (v[j] - out[i])) * q[i] / len(q[i]) ** 0.5
    return dk, dv""",
        """def key_gradients(*given):
    q, k, v, out, lse, d_out = (x.astype(np.float32) for x in given)
    q = q / np.sqrt(q.shape[1], dtype=np.float32)
    p = np.exp(k @ q.T - lse.T)
    return p * (v @ d_out.T - np.einsum("ic,ic->i", d_out, out)) @ q, p @ d_out""",
    ],
}

_SCORES = "np.where(is_seen, q @ k.T * k.shape[1] ** -0.5, -np.inf)"
_VALUES = "np.where(is_seen.any(axis=0)[:, None], v, 0)"
_MEAN = "(d_out * out).sum(1, keepdims=True)"
_ZEROED = "return is_seen.any(1, keepdims=True) * weights"

WRONG = {
    "masked-attention": [
        ((" * k.shape[1] ** -0.5", ""), "nothing masked", "The scale is"),
        (("k.shape[1]", "v.shape[1]"), "nothing masked", "The scale is"),
        (("where(is_seen, q", "where(~is_seen, q"), "nothing masked", "True means"),
        (("-0.5, -np.inf)", "-0.5, 0)"), "keys up to i + 1", "the score is -inf"),
        (("scores.max(1, keepdims=True)", "0"), "in the thousands", "its own maximum"),
        (("scores.max(1, keepdims=True)", "scores.max()"), "in the thousands", "its own maximum"),
        (("scores.max(", "(q @ k.T / len(k.T) ** 0.5).max("), "With", "taken after masking"),
        (("np.where(top == -np.inf, 0, top)", "top"), "seeing no key", "Guard"),
        (("np.where(total == 0, 1, total)", "total"), "seeing no key", "Guard"),
        (("-0.5, -np.inf)", "-0.5, -1e9)"), "seeing no key", "mean of all the values"),
        (("-0.5, -np.inf)", "-0.5, -1e9)", "return weights", _ZEROED), "-1.1e+12", "No finite"),
        (("-0.5, -np.inf)", "-0.5, -1e30)", "return weights", _ZEROED), "-3.4e+38", "No finite"),
        (("-0.5, -np.inf)", "-0.5, -1e300)", "return weights", _ZEROED), "float64", "No finite"),
        (
            ("-0.5, -np.inf)", "-0.5, np.finfo(q.dtype).min)", "return weights", _ZEROED),
            "-3.4e+38",
            "No finite",
        ),
        (("k.shape[1] ** -0.5", "0.5"), "7 channels", "The scale is"),
        (("k.T", "k"), "Given q of shape (3, 4), k of shape (5, 4), v of", "shapes"),
        (
            (_SCORES, "q @ k.T / len(k.T) ** 0.5 + np.where(is_seen, 0, -np.inf)"),
            "nan in key 4",
            "Select",
        ),
        ((_VALUES, "v"), "nan in value 4", "A weight of 0"),
        ((_VALUES, "np.nan_to_num(v)"), "nan in value 0", "That NaN is real"),
        (
            (
                "weights @ values / np.where(total == 0, 1, total)",
                "np.where(total > 0, weights @ values / total, 0)",
            ),
            "nan in key 0",
            "That NaN is real",
        ),
        (("1, total)\n", "1, total), top\n"), "should be one array", "the output alone"),
        (
            "masked_attention = ops.scaled_dot_product_attention",
            "`scaled_dot_product_attention`",
            "in NumPy",
        ),
    ],
    "split-keys": [
        (
            "def merge_parts(a, b): return (a[0] + b[0]) / 2, np.logaddexp(a[1], b[1])",
            "and the outputs",
            "weighted mean",
        ),
        (("np.logaddexp(lse_a, lse_b)", "lse_a + lse_b"), "your lse", "The sums add"),
        (("np.logaddexp(lse_a, lse_b)", "np.maximum(lse_a, lse_b)"), "your lse", "The sums add"),
        (("0, lse)", "0, np.maximum(lse_a, lse_b))"), "and the outputs", "add up to 1"),
        (
            ("np.logaddexp(lse_a, lse_b)", "np.log(np.exp(lse_a) + np.exp(lse_b))"),
            "your lse is [inf]",
            "overflows",
        ),
        (("np.where(lse == -np.inf, 0, lse)", "lse"), "lse = -inf and -inf", "Both are -inf"),
        (("* out_b", "* out_b.T"), "Given a of shapes (3, 2) and (3, 1), b of", "shapes"),
        (("out_b, lse\n", "out_b\n"), "Return two arrays", "comma"),
        (("out_b, lse\n", "out_b, lse[:, 0]\n"), "shape (3, 1)", "as a column"),
    ],
    "key-gradients": [
        (("ds.T @ q * scale", "ds.T @ q"), "of dk", "dk is scaled too"),
        (("p.T @ d_out", "p.T @ d_out * scale"), "of dv", "no part in dv"),
        (("k.shape[1]", "v.shape[1]"), "of dv", "The scale is"),
        ((_MEAN, "0"), "of dk", "the row's mean D"),
        ((_MEAN, "(p * (d_out @ v.T)).sum(1, keepdims=True)"), "of dk", "over all the keys"),
        (("- lse)", "- lse)\n    p /= p.sum(1, keepdims=True)"), "of dv", "this block alone"),
        (("scale - lse)", "scale) / np.exp(lse)"), "is [nan", "nothing overflows"),
        (("ds.T @ q * scale, p.T @ d_out", "p.T @ d_out, ds.T @ q * scale"), "shape", "dk first"),
        (("ds.T @ q", "ds @ q"), "lse of shape (6, 1), d_out of shape (6, 2), your", "shapes"),
        (("k.shape[1] ** -0.5", "0.5"), "of dv", "The scale is"),
        (("ds.T @ q", "ds @ k"), "shape (5, 4)", "dk first"),
    ],
}
