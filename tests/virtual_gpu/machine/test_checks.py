"""The checkers' finer points, in PTX. Each fault is also planted in each language, elsewhere."""

import numpy as np
import pytest

from tests.virtual_gpu.machine.ptx import on_gpu, run, zeros
from workbench.virtual_gpu import memory
from workbench.virtual_gpu.faults import KernelFault

SHARED = ".shared .align 16 .b32 s[64];\n.shared .align 16 .b32 other[64];"
OWN = "mov.u32 %r9, s; mad.lo.u32 %r9, %t, 4, %r9; mad.wide.u32 %d9, %t, 4, %x;\n"
OUT = "st.global.b32 [%d9], %r0;"


def fault_of(body, blocks=1, threads=64, **arrays):
    """None for a sound kernel. %r9 and %d9 point to the thread's own s[t] and x[t]."""
    try:
        run(OWN + body, blocks, threads, SHARED, **{"x": zeros(64)} | arrays)
    except KernelFault as fault:
        return fault
    return None


def kind_of(body, *sizes, **arrays):
    return getattr(fault_of(body, *sizes, **arrays), "kind", None)


NEIGHBOUR = "xor.b32 %r8, %r9, {}; ld.shared.b32 %r0, [%r8];"
WRITE = "add.u32 %r1, %t, 1; st.shared.b32 [%r9], %r1;"


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (f"{WRITE} bar.sync 0; {NEIGHBOUR.format(128)} {OUT}", None),
        (f"{WRITE} {NEIGHBOUR.format(128)} {OUT}", "race"),  # the reader comes first
        (f"{WRITE} {NEIGHBOUR.format(4)} {OUT}", "race"),  # within a warp
        (f"{WRITE} bar.warp.sync -1; {NEIGHBOUR.format(4)} {OUT}", None),
        (f"{WRITE} bar.warp.sync -1; {NEIGHBOUR.format(128)} {OUT}", "race"),
        (f"{WRITE} bar.sync 0; {NEIGHBOUR.format(4)} st.shared.b32 [%r9], %r0;", "race"),
        (f"{NEIGHBOUR.format(4)} {OUT}", "uninitialised"),
        (f"{NEIGHBOUR.format(4)} add.u32 %r0, %r0, 1;", None),
        ("st.shared.b32 [s], 5; ld.shared.b32 %r0, [s];" + OUT, None),
        ("st.shared.b32 [s], %t;", "race"),
        ("mov.u32 %r1, other; st.shared.b32 [%r9+256], %r1;", "out of bounds"),
        ("st.shared.b32 [%r9+-4], 1;", "out of bounds"),
        ("st.shared.b32 [s+2], 1;", "misaligned"),
        ("mov.u32 %r8, s; add.u32 %r8, %r8, %t; st.shared.b8 [%r8], %t;", None),
    ],
)
def test_shared_memory(body, kind):
    assert kind_of(body) == kind


INCREMENT = "ld.global.b32 %r0, [%x]; add.u32 %r0, %r0, 1; {} st.global.b32 [%x], %r0;"


@pytest.mark.parametrize(("blocks", "threads"), [(1, 2), (1, 64), (2, 1)])
def test_a_lost_update_is_a_race_though_all_store_the_same(blocks, threads):
    assert kind_of(INCREMENT.format(""), blocks, threads) == "race"


def test_one_thread_may_update_what_the_others_load_and_drop():
    assert kind_of("setp.eq.u32 %p0, %t, 0;" + INCREMENT.format("@%p0")) is None
    assert kind_of("setp.eq.u32 %p0, %t, 63;" + INCREMENT.format("@%p0")) == "race"


@pytest.mark.parametrize(("fence", "kind"), [("membar.gl;", None), ("", "race")])
def test_the_last_block_may_read_what_the_others_fenced(fence, kind):
    body = f"""
        mad.wide.u32 %d0, %b, 4, %x; st.global.b32 [%d0], 9; {fence}
        atom.global.add.u32 %r1, [%count], 1; setp.ne.u32 %p0, %r1, 3; @%p0 exit;
        ld.global.b32 %r0, [%x]; st.global.b32 [%x+32], %r0;"""
    assert kind_of(body, 4, 1, count=zeros(1)) == kind


def test_arguments_that_overlap_can_race():
    x = on_gpu(np.arange(65), np.int32)
    body = "mad.wide.u32 %d0, %t, 4, %y; ld.global.b32 %r0, [%d0];" + OUT
    assert kind_of(body, x=x[:64], y=x[:64]) is None
    assert kind_of(body, x=x[:64], y=x[1:]) == "race"


def test_an_overrun_into_the_next_argument_or_a_gap_is_out_of_bounds():
    whole = zeros(128)
    fault = fault_of("st.global.b32 [%d9+8], 1;", x=whole[:64], y=whole[64:])
    assert "thread 62 of block 0 writes 1 element past the end of x, which has 64" in str(fault)
    fault = fault_of(OUT, x=whole.reshape(8, 16)[:, :10])
    assert "thread 10 of block 0 writes in the gap after x[0, 9]" in str(fault)
    assert not whole[64:].any()


def test_a_read_only_array_is_not_written():
    x = zeros(64)
    x.flags.writeable = False
    assert "read-only" in str(fault_of("st.global.b32 [%d9], 1;", x=x))
    assert not x.any()


HALF_WRITTEN = "st.shared.b16 [%r9], 3; ld.shared.b32 %r1, [%r9];"
CHOICE = "mov.u32 %r0, 0; setp.{}.u32 %p0, %r1, 0; @%p0 bra on; mov.u32 %r0, 1; on:"


@pytest.mark.parametrize(
    ("use", "kind"),
    [
        ("mov.b32 %r0, %r1;", "uninitialised"),
        ("and.b32 %r0, %r1, 0xffff;", None),
        ("and.b32 %r0, %r1, 0x1ffff;", "uninitialised"),
        ("shl.b32 %r0, %r1, 16;", None),
        ("prmt.b32 %r0, %r1, %r1, 0x1010;", None),
        ("mov.b32 {%h0, %h1}, %r1; cvt.f32.f16 %r0, %h0;", None),
        ("mov.b32 {%h0, %h1}, %r1; cvt.f32.f16 %r0, %h1;", "uninitialised"),
        ("fma.rn.f16x2 %r2, %r1, %r1, %r1; and.b32 %r0, %r2, 0xffff;", None),
        ("setp.gt.u32 %p0, %t, 99; selp.b32 %r0, %r1, 0, %p0;", None),
        ("setp.gt.u32 %p0, %t, 62; selp.b32 %r0, %r1, 0, %p0;", "uninitialised"),
        ("setp.gt.u32 %p0, %r1, 0; @%p0 exit; mov.u32 %r0, 0;", "uninitialised"),
        (CHOICE.format("ge"), "uninitialised"),
        (CHOICE.format("lt"), "uninitialised"),
        (CHOICE.format("ge") + "mov.u32 %r0, 5;", None),
        ("shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1;", "uninitialised"),
        ("st.shared.b32 [%r9], %r1; ld.shared.b16 %r0, [%r9];", None),
        ("st.shared.b32 [%r9], %r1; ld.shared.b16 %r0, [%r9+2];", "uninitialised"),
    ],
)
def test_an_unwritten_byte_is_a_fault_only_if_it_is_used(use, kind):
    assert kind_of(HALF_WRITTEN + use + OUT) == kind


def test_an_atomic_sum_needs_a_start():
    assert kind_of("red.global.add.u32 [%x], 1;", x=memory.empty(64, np.int32)) == "uninitialised"


def test_what_one_launch_wrote_the_next_may_read_even_if_it_looks_like_the_marker():
    x = memory.empty(64, np.int32)
    assert kind_of(f"st.global.b32 [%d9], {memory.MARKER};", x=x) is None
    assert kind_of("ld.global.b32 %r0, [%d9];" + OUT, x=x) is None


COPY = "cp.async.ca.shared.global [%r9], [%d9], 4; cp.async.commit_group;"


@pytest.mark.parametrize(
    ("wait", "kind"),
    [
        ("cp.async.wait_group 0; bar.sync 0;", None),
        ("cp.async.commit_group; cp.async.wait_group 1; bar.sync 0;", None),
        ("cp.async.wait_group 1; bar.sync 0;", "race"),
        ("bar.sync 0;", "race"),
        ("cp.async.wait_all;", "race"),  # that waits only for the thread's own
    ],
)
def test_a_copy_must_be_waited_for(wait, kind):
    x, y = on_gpu(np.arange(64), np.int32), zeros(64)
    body = f"{COPY} {wait} {NEIGHBOUR.format(128)} mad.wide.u32 %d9, %t, 4, %y; {OUT}"
    assert kind_of(body, x=x, y=y) == kind
    assert kind or (y == np.arange(64) ^ 32).all()


def test_a_short_copy_fills_up_with_zeros_and_reads_no_more():
    x, y = on_gpu(np.arange(1, 7), np.int32), zeros(8)
    body = """
        mov.u32 %r9, s; mad.lo.u32 %r9, %t, 16, %r9; mad.wide.u32 %d9, %t, 16, %x;
        mad.lo.s32 %r1, %t, -8, 16; cp.async.cg.shared.global [%r9], [%d9], 16, %r1;
        cp.async.wait_all; ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%r9];
        mad.wide.u32 %y, %t, 16, %y; st.global.v4.b32 [%y], {%r0, %r1, %r2, %r3};"""
    assert kind_of(body, 1, 2, x=x, y=y) is None
    assert y.tolist() == [1, 2, 3, 4, 5, 6, 0, 0]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("setp.lt.u32 %p0, %t, 40; @%p0 bar.sync 0;", "for 24 threads that never reach it"),
        ("setp.lt.u32 %p0, %t, 32; @%p0 bra a; bar.sync 0; exit;\na: bar.sync 0;", "at another"),
        ("setp.lt.u32 %p0, %t, 9; @%p0 shfl.sync.idx.b32 %r0, %t, 0, 31, -1;" + OUT, "warp-wide"),
        (
            "setp.lt.u32 %p0, %t, 9; @!%p0 exit; shfl.sync.down.b32 %r0, %t, 1, 31, -1;" + OUT,
            "lane 9",
        ),
        ("shfl.sync.idx.b32 %r0, %t, 0, 31, 0xffff;", "leaves it out"),
    ],
)
def test_meetings_that_some_threads_miss(body, words):
    fault = fault_of(body)
    assert fault.kind == "barrier"
    assert words in str(fault)


def test_a_shuffle_needs_no_lanes_that_have_exited():
    body = "setp.lt.u32 %p0, %t, 9; @!%p0 exit; shfl.sync.idx.b32 %r0, %t, 0, 31, -1;"
    assert kind_of(body + OUT) is None


def test_a_race_names_both_accesses():
    fault = fault_of(f"{WRITE}\n{NEIGHBOUR.format(4)}\n{OUT}")
    first, quoted, _, second, other, _ = str(fault).splitlines()
    assert first == "race in k: thread 0 of block 0 reads byte 4 of shared memory."
    assert second == "With no barrier between, thread 1 of block 0 writes it here:"
    assert (quoted[-2:], other[-2:]) == (f"{fault.line}", f"{fault.line - 1}")


@pytest.mark.parametrize(("change", "kind"), [(0, None), (1, "race")])
def test_a_thread_may_store_back_what_it_has_read(change, kind):
    back = f"ld.shared.b32 %r1, [%r9]; add.u32 %r1, %r1, {change}; st.shared.b32 [%r9], %r1;"
    assert kind_of(f"{WRITE} bar.sync 0; {NEIGHBOUR.format(128)} {back} {OUT}") == kind
