"""A sample of a program, or a program taken in pieces, gives the very values of the whole."""

import numpy as np
import pytest

import workbench as wb
from workbench import ops
from workbench.numerics.replay import excerpts, pieces
from workbench.numerics.replay.program import Program, record

RANDOM = np.random.default_rng(0)
X, W, B = (RANDOM.normal(size=shape).astype(np.float32) for shape in [(3, 10, 12), (12, 12), 12])
FUNCTIONS = {
    "residual": lambda x, w, b: ops.layer_norm(x + ops.gelu(ops.dense(x, w, b)), 12, b) * x,
    "other axes": lambda x, w, b: ops.softmax(x, 1) - x.mean(0) + x.sum(-1, True),
    "moves": lambda x, w, b: ops.concat([-x[..., 6:], x[:, ::-1, :6].exp()], -1).reshape(5, 6, 12),
    "heads": lambda x, w, b: ops.scaled_dot_product_attention(
        *[(x @ w).reshape(3, 10, 3, 4).swapaxes(1, 2)] * 3, is_causal=True
    ),
    "vector": lambda x, w, b: (
        x @ b + ops.cumsum(x, 1)[..., 0] + ops.gather(x, np.array([3]), 2)[..., 0]
    ),
    "weight's gradient": wb.grad(lambda x, w, b: ops.rms_norm(x @ w, 12, b) * x, 1),
    "attention's gradient": wb.grad(
        lambda x, w, b: ops.scaled_dot_product_attention(x, x * b, x @ w) * x
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_parts_agree_with_the_whole(name, monkeypatch):
    program = Program(record(FUNCTIONS[name], [X, W, B], "test").outputs)
    [whole] = program.exact()
    random = np.random.default_rng(1)
    for _ in range(5):
        picks = tuple(
            np.unique(random.integers(n, size=random.integers(1, n + 1))) for n in whole.shape
        )
        part = excerpts.excerpt(program, picks)
        np.testing.assert_allclose(part.run(), whole[np.ix_(*picks)], 1e-12, 1e-12)
        assert sum(step.size for step in part.steps if step.typed) <= sum(
            step.size for step in program.steps
        )
    monkeypatch.setattr(pieces, "PIECE", 20)
    np.testing.assert_allclose(program.run(), whole, 1e-12, 1e-12)
    monkeypatch.setattr(excerpts, "MOST_HELD", 0)
    np.testing.assert_allclose(excerpts.in_slabs(program, Program.run), whole, 1e-12, 1e-12)
