"""The counts, against cases worked out on paper, and the report that shows them."""

import json

import numpy as np
import pytest

from tests.virtual_gpu.machine.ptx import new_gpu, run, zeros

PROLOGUE = 4  # instructions of tests' own kernels, and one more for each array and for `ret`


@pytest.mark.parametrize(
    ("first", "stride", "kind", "sectors"),
    [
        (0, 4, "b32 %r0", 4),  # 128 bytes in a row
        (4, 4, "b32 %r0", 5),  # the same, across one more boundary
        (0, 8, "b32 %r0", 8),
        (0, 128, "b32 %r0", 32),
        (0, 0, "b32 %r0", 1),
        (124, -4, "b32 %r0", 4),
        (0, 2, "b16 %h0", 2),
        (0, 16, "v4.b32 {%r0, %r1, %r2, %r3}", 16),
    ],
)
def test_sectors(first, stride, kind, sectors):
    body = f"mad.wide.s32 %x, %t, {stride}, %x; ld.global.{kind}, [%x+{first}];"
    launch = run(body, 3, x=zeros(1024))
    size = {"b32": 4, "b16": 2, "v4.": 16}[kind[:3]]
    assert (launch.sectors, launch.bytes_requested) == (3 * sectors, 3 * 32 * size)


def test_scattered_lanes_count_each_sector_once():
    body = "rem.u32 %r1, %t, 5; mad.wide.u32 %x, %r1, 64, %x; ld.global.b32 %r0, [%x];"
    assert run(body, x=zeros(128)).sectors == 5


@pytest.mark.parametrize(
    ("stride", "kind", "conflicts"),
    [
        (4, "b32 %r0", 0),
        (8, "b32 %r0", 1),  # two words in each even bank
        (128, "b32 %r0", 31),  # a column of a 32 × 32 tile
        (132, "b32 %r0", 0),  # and with a column of padding
        (0, "b32 %r0", 0),  # a broadcast
        (2, "b16 %h0", 0),  # two lanes to a word
        (8, "b64 %d0", 0),  # two half warps
        (16, "b64 %d0", 2),
        (16, "v4.b32 {%r0, %r1, %r2, %r3}", 0),  # four quarter warps
        (128, "v4.b32 {%r0, %r1, %r2, %r3}", 28),
    ],
)
def test_bank_conflicts(stride, kind, conflicts):
    body = f"mov.u32 %r9, s; mad.lo.u32 %r9, %t, {stride}, %r9; ld.shared.{kind}, [%r9];"
    launch = run(body, before=".shared .align 16 .b32 s[1056];")
    assert (launch.bank_conflicts, launch.sectors) == (conflicts, 0)


BRANCHING = """
    setp.lt.u32 %p0, %t, 40; @%p0 bra other;
    add.u32 %r0, %t, 1; add.u32 %r0, %r0, 1; bra done;
    other: mul.lo.u32 %r0, %t, 2; // <b> & $x$
    done: bar.sync 0;
    mad.wide.u32 %x, %i, 4, %x; st.global.b32 [%x], %r0;"""


def test_instructions_branches_and_barriers():
    launch = run(BRANCHING, 2, 96, x=zeros(192))
    # Warp 0 takes the second way, warp 2 the first, and warp 1 both.
    assert [line.instructions for line in launch.lines[2:7]] == [12, 12, 4, 6, 12]
    assert launch.instructions == 12 + 12 + 4 + 6 + 12 + 6 * (PROLOGUE + 2)
    assert (launch.divergent_branches, launch.barriers) == (2, 2)
    assert [line.divergent_branches for line in launch.lines[2:4]] == [2, 0]


def test_the_report_shows_the_source_as_text():
    launch = run(BRANCHING, 2, 96, x=zeros(192))
    assert "k ran on the virtual GPU, as 2 blocks of 96 threads." in str(launch)
    assert "// <b> & $x$" in str(launch)
    assert "// &lt;b&gt; &amp; $x$" in launch._repr_html_()
    assert json.loads(json.dumps(launch.to_dict()))["lines"][6]["sectors"] == 24
    figure = launch.plot()
    figure.canvas.draw()
    assert sum(bar.get_width() for bar in figure.axes[0].patches) == launch.instructions


def test_a_trace_has_the_accesses_of_one_block():
    gpu = new_gpu()
    gpu.trace = 1
    launch = run(BRANCHING, 2, 96, gpu=gpu, x=zeros(192))
    line = launch.lines[6].line
    assert launch.trace == [(line, 1, t, "x", 4 * (96 + t), 4, "writes") for t in range(96)]


def test_results_repeat():
    body = "cvt.rn.f32.u32 %r0, %i; ex2.approx.f32 %r0, %r0; rcp.approx.f32 %r0, %r0;"
    sums = [zeros(1, np.float32) for _ in range(2)]
    for x in sums:
        run(body + "red.global.add.f32 [%x], %r0;", 3, 40, x=x)
    assert sums[0] == sums[1] == pytest.approx(2)
