"""Each step of the attention lab is held to SciPy's softmax over the keys taken so far."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import workbench as wb
from tests.ui.plotted import caption, choose, line, options, reading, table, text, type_in
from tests.ui.test_legibility import faults
from workbench.ui.labs.attention.heads import MOST_KEYS, example

pytestmark = pytest.mark.usefixtures("no_pixels")


def arrays(*shapes, dtype=np.float64):
    random = np.random.RandomState(0)
    return [random.standard_normal(shape).astype(dtype) for shape in shapes]


Q, K, V = arrays((5, 4), (11, 4), (11, 3))
SCORES = Q @ K.T / 2


def outputs(lab, channels=3):
    """A row for each step that has been taken."""
    return np.column_stack([line(lab.figure.axes[3], f"channel {c}")[1] for c in range(channels)])


def textbook(lab, channels=3):
    return np.array([line(lab.figure.axes[3], f"goal {c}")[1][0] for c in range(channels)])


def heights(lab, gid):
    """Of the running sum's bars, one for each step."""
    [bars] = [each for each in lab.figure.axes[2].patches if each.get_gid() == gid]
    return bars.get_xy()[1:-2:2, 1]


def numbers(cells):
    return [float(cell.replace("−", "-").replace(",", "")) for cell in cells]


@pytest.mark.parametrize("block", [1, 3, 4, 11])
def test_each_step_is_attention_over_the_keys_so_far(block):
    lab, scores = wb.ui.attention_lab(Q, K, V, query=2, block=block), SCORES[2]
    stops = [min(start + block, 11) for start in range(0, 11, block)]
    tops = np.array([scores[:stop].max() for stop in stops])
    sums = np.exp([logsumexp(scores[:stop]) for stop in stops] - tops)
    carried = np.append(0, np.exp([logsumexp(scores[:stop]) for stop in stops[:-1]] - tops[1:]))

    assert np.allclose(line(lab.figure.axes[0], "running maximum")[1][::2], tops)
    assert np.allclose(heights(lab, "total"), sums)
    assert np.allclose(heights(lab, "carried"), carried)
    assert np.allclose(outputs(lab), [softmax(scores[:stop]) @ V[:stop] for stop in stops])
    assert np.allclose(textbook(lab), softmax(scores) @ V)
    assert list(line(lab.figure.axes[3], "channel 0")[0]) == stops


def test_a_step_shows_its_own_block_and_nothing_of_the_later_ones():
    lab = wb.ui.attention_lab(Q, K, V, query=2, block=4, step=2)
    groups = {"earlier blocks": range(4), "this block": range(4, 8), "still to come": range(8, 11)}
    for gid, keys in groups.items():
        assert np.allclose(line(lab.figure.axes[0], gid), [keys, SCORES[2, keys]])
    assert len(outputs(lab)) == len(heights(lab, "total")) == 2
    assert caption(lab.figure) == "Your arrays; query 2; mask: none; step 2 of 3, in blocks of 4"


def test_the_table_and_the_story_follow_a_rising_maximum():
    scores, values = np.array([[1, 0.5, 5, 2, 4, 3]]), np.arange(10.0, 70, 10)[:, None]
    lab = wb.ui.attention_lab(np.ones((1, 1)), scores.T, values, block=2, step=1)
    assert "They set m to 1." in text(lab)

    choose(lab, step=2)
    keys, *cells = table(lab)["2"]
    distance = abs(softmax(scores[0, :4]) @ values[:4] - softmax(scores[0]) @ values).item()
    expected = [5, 5, np.exp(-4), np.exp(scores[0, :4] - 5).sum(), distance]
    assert (keys, numbers(cells)) == ("2 to 3", pytest.approx(expected, rel=5e-3))
    assert "m rises from 1 to 5" in text(lab)
    assert line(lab.figure.axes[2], "sum before rescaling")[1][0] == pytest.approx(1 + np.exp(-0.5))

    choose(lab, step=3)
    assert "The factor is 1" in text(lab)
    assert numbers(table(lab)["3"][-1:])[0] < 1e-13


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("kind", ["bool", "float"])
def test_it_reads_its_arguments_as_the_operator_does(kind, is_causal):
    q, k, v, bias = arrays((2, 4, 5, 4), (1, 2, 7, 4), (1, 2, 7, 3), (2, 1, 5, 7), dtype=np.float16)
    mask = bias > -0.5 if kind == "bool" else np.where(bias > -0.5, bias, np.float16("-inf"))
    keywords = {"is_causal": is_causal, "scale": 0.7, "enable_gqa": True}
    exact = wb.exact(
        lambda *xs: wb.ops.scaled_dot_product_attention(*xs, **keywords), q, k, v, mask
    )
    lab = wb.ui.attention_lab(wb.Tensor(q), k, v, mask, **keywords, block=3)
    for head, query in [(0, 4), (1, 0), (2, 3), (7, 2)]:
        choose(lab, head=head, query=query)
        assert np.allclose(outputs(lab)[-1], exact[head // 4, head % 4, query])
    assert "head [1, 3]" in caption(lab.figure)


def test_scores_near_1000_give_the_sums_of_small_ones():
    lab = wb.ui.attention_lab()
    small = heights(lab, "total")
    choose(lab, example="scores near 1,000")
    q, k, v = example("scores near 1,000")
    assert (k @ q[-1] / 4).min() > 990
    assert np.allclose(heights(lab, "total"), small)
    assert np.allclose(outputs(lab)[-1], softmax(k @ q[-1] / 4) @ v[:, :3])


def test_the_map_and_the_scores_show_the_mask():
    lab = wb.ui.attention_lab(query=30)
    choose(lab, mask="padding and causal")
    is_seen = np.tri(64, dtype=bool) & (np.arange(64) >= 20)
    assert np.array_equal(lab.figure.axes[1].images[0].get_array()[..., 0] == 255, is_seen)
    assert np.array_equal(line(lab.figure.axes[0], "masked")[0], np.flatnonzero(~is_seen[30]))
    assert "a kernel can skip it" in text(lab)

    choose(lab, query=10)
    assert not outputs(lab).any()
    assert "sees no key at all" in text(lab)


@pytest.mark.parametrize(
    ("dtype", "low"),
    [(each, np.finfo(each).min) for each in (np.float16, np.float32, np.float64)]
    + [(np.float32, -1e9), (wb.bfloat16, -1e4)],
)
@pytest.mark.filterwarnings("error")
def test_a_very_low_number_in_a_mask_shows_as_masked(dtype, low):
    is_seen = np.tri(5, 11, 5, dtype=bool) & (np.arange(11) >= 6)  # query 0 sees nothing
    mask = np.where(is_seen, 0, low).astype(dtype)
    lab = wb.ui.attention_lab(Q, K, V, mask, query=3, block=3)
    scores = lab.figure.axes[0]
    keys, heights = line(scores, "masked")
    assert np.array_equal(keys, np.flatnonzero(~is_seen[3]))
    assert set(reading(scores.yaxis, heights)) == {"masked"}
    assert np.ptp(scores.get_ylim()) < 2 * np.ptp(SCORES[3, is_seen[3]])
    assert np.array_equal(lab.figure.axes[1].images[0].get_array()[..., 0] == 255, is_seen)
    assert np.allclose(outputs(lab)[-1], softmax(SCORES[3, is_seen[3]]) @ V[is_seen[3]])
    assert "a kernel can skip it" in text(lab)
    assert faults(lab.figure) == []
    choose(lab, step=1)
    assert "Every key so far is masked" in text(lab)

    choose(lab, step=4, query=0)
    assert np.allclose(outputs(lab)[-1], softmax(SCORES[0] + mask[0].astype(float)) @ V)
    assert "an average of the masked values" in text(lab)


def test_a_bias_is_not_taken_for_a_mask():
    lab = wb.ui.attention_lab(Q, K, V, -40.0 * np.arange(11))
    assert "masked" not in [each.get_gid() for each in lab.figure.axes[0].lines]


def test_the_map_of_a_long_mask_does_not_miss_its_pattern():
    lab = wb.ui.attention_lab(*arrays((2, 2), (1024, 2), (1024, 2)), np.arange(1024) % 2 == 0)
    assert 0.35 < np.mean(lab.figure.axes[1].images[0].get_array()[..., 0] == 255) < 0.65


def test_rubbish_behind_the_mask_is_left_out_and_a_nan_in_sight_is_shown():
    k, v, is_seen = K.copy(), V.copy(), np.arange(11) != 5
    k[5], v[5] = np.nan, np.inf
    lab = wb.ui.attention_lab(Q, k, v, is_seen, block=4)
    assert np.allclose(outputs(lab)[-1], softmax(SCORES[-1, is_seen]) @ V[is_seen])

    choose(lab, mask="none")
    for axes in (lab.figure.axes[k] for k in (0, 2, 3)):
        assert set(reading(axes.yaxis, line(axes, "NaN or inf")[1])) == {"NaN"}
    assert list(line(lab.figure.axes[0], "NaN or inf")[0]) == [5]
    assert list(line(lab.figure.axes[3], "NaN or inf")[0]) == [8, 11]
    assert "the whole result is NaN" in text(lab)


def test_a_nan_in_a_value_is_told_from_one_in_a_score():
    v = V.copy()
    v[5, 2] = np.nan
    lab = wb.ui.attention_lab(Q, K, v, block=4)
    assert list(line(lab.figure.axes[3], "NaN or inf")[0]) == [8, 11]
    assert "A value that this query sees is NaN or infinite" in text(lab)
    choose(lab, step=1)
    assert "NaN or infinite" not in text(lab)


def test_a_stale_term_keeps_the_maximum_of_its_own_time():
    scores = np.sort(SCORES[0])  # so that each key raises the maximum, and gets a weight of 1
    lab = wb.ui.attention_lab(np.ones((1, 1)), scores[:, None], V, block=1)
    true_weights = np.exp(scores - scores.max())
    choose(lab, bug="sum not rescaled")
    assert np.allclose(outputs(lab)[-1], true_weights @ V / 11)
    assert "by mistake not the sum" in text(lab)
    choose(lab, bug="output not rescaled")
    assert np.allclose(outputs(lab)[-1], V.sum(axis=0) / true_weights.sum())
    assert np.allclose(textbook(lab), softmax(scores) @ V)


def test_the_bugs_show_where_lesson_13_says():
    lab = wb.ui.attention_lab()
    choose(lab, bug="output not rescaled")
    harmless = []
    for name in options(lab, "example"):
        choose(lab, example=name)
        harmless += [name] * np.allclose(outputs(lab)[-1], textbook(lab))
    assert harmless == ["the first key wins"]

    choose(lab, bug="no guard for −inf", mask="padding and causal", block=20)
    assert table(lab)["4"][-1] == "NaN"
    choose(lab, block=21)
    assert np.allclose(outputs(lab)[-1], textbook(lab))


def test_a_new_block_size_keeps_the_place_among_the_keys():
    lab = wb.ui.attention_lab(block=8, step=3)
    step = lab.controls["step"]
    for block, expected in [(2, 12), (16, 2), (64, 1), (1, 64)]:
        choose(lab, block=block)
        assert (step.value, step.handle.value + 1) == (expected, expected)
        assert step.handle.max + 1 == 64 // block

    type_in(lab, "step", "65")
    assert "step must be from 1 to 64" in lab.error


def test_the_longest_head_is_thinned_but_keeps_its_largest_score():
    q, k, v = arrays((3000, 2), (MOST_KEYS, 2), (MOST_KEYS, 1), dtype=np.float32)
    k[12_345] = 50 * q[-1]
    lab = wb.ui.attention_lab(q, k, v, block=256)
    keys, _ = line(lab.figure.axes[0], "earlier blocks")
    assert 12_345 in keys
    assert len(keys) < 512
    assert np.allclose(outputs(lab, 1)[-1], softmax(k.astype(float) @ q[-1] / 2**0.5) @ v)
    assert faults(lab.figure) == []


@pytest.mark.parametrize(
    ("args", "changes"),
    [
        ((), {"example": "scores near 1,000", "mask": "padding and causal"}),
        ((), {"example": "the first key wins", "bug": "output not rescaled", "block": 1}),
        ((), {"mask": "padding and causal", "bug": "no guard for −inf", "query": 3}),
        ((Q[:1], K[:1], V[:1, :1]), {}),
        ((1e150 * Q, 1e150 * K, 1e-300 * V), {}),
        ((Q, K * np.nan, V), {}),
    ],
)
@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_every_text_can_be_read(args, changes):
    lab = wb.ui.attention_lab(*args)
    choose(lab, **changes)
    assert faults(lab.figure) == []


LONG = np.zeros((MOST_KEYS + 1, 4))


@pytest.mark.parametrize(
    ("args", "keywords", "error", "message"),
    [
        ((Q, K), {}, TypeError, "give all of q, k and v"),
        ((Q, K, "v"), {}, TypeError, "attention_lab: v"),
        ((Q.astype(int), K, V), {}, TypeError, "q must hold floats, got int64"),
        ((Q[0], K, V), {}, ValueError, r"q must end in \(tokens, channels\)"),
        ((Q, K[:0], V[:0]), {}, ValueError, "k must .* not be empty"),
        ((Q, V, V), {}, ValueError, "q and k need as many channels"),
        ((Q, K, V[1:]), {}, ValueError, "k and v as many keys"),
        ((Q, LONG, LONG), {}, ValueError, "65,536 keys .* Pass a slice"),
        (arrays((4, 1, 2), (2, 1, 2), (2, 1, 2)), {}, ValueError, "pass enable_gqa=True"),
        (arrays((3, 1, 2), (2, 1, 2), (2, 1, 2)), {"enable_gqa": True}, ValueError, "must divide"),
        ((Q, K, V, np.ones((11, 5), bool)), {}, ValueError, r"\(11, 5\) does not broadcast"),
        ((Q, K, V, np.ones((5, 11), int)), {}, TypeError, "attn_mask must hold bools or floats"),
        ((), {"is_causal": "yes"}, TypeError, "is_causal must be True or False"),
        ((), {"scale": np.nan}, ValueError, "scale"),
        ((), {"head": 1}, ValueError, "head must be from 0 to 0"),
        ((), {"query": 64}, ValueError, "query must be from 0 to 63"),
        ((), {"block": 0}, ValueError, "block must be from 1 to 64"),
        ((), {"block": 2.5}, TypeError, "block must be an int"),
        ((), {"step": 9}, ValueError, "step must be from 1 to 8, the number of blocks"),
    ],
)
def test_a_bad_argument_is_named(args, keywords, error, message):
    with pytest.raises(error, match=message):
        wb.ui.attention_lab(*args, **keywords)
