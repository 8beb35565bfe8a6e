"""Divergence, barriers, warp-wide instructions, atomics, calls, and refused launches."""

import _thread
import pickle
import threading
import time

import numpy as np
import pytest

from tests.virtual_gpu.machine.ptx import module, new_gpu, on_gpu, run, zeros
from workbench.virtual_gpu import memory
from workbench.virtual_gpu.faults import KernelFault
from workbench.virtual_gpu.machine import host
from workbench.virtual_gpu.program import load

STORE = "mad.wide.u32 %out, %i, 4, %out; st.global.b32 [%out], %r0;"
LANES = np.arange(32)


def results(body, blocks=1, threads=32, **options):
    """What each thread leaves in %r0."""
    out = zeros(blocks * threads)
    run(f"{body}\n{STORE}", blocks, threads, out=out, **options)
    return out


def collatz_steps(n):
    return 0 if n == 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


def test_each_lane_takes_its_own_way_through_a_loop():
    body = """
        add.u32 %r1, %i, 1; mov.u32 %r0, 0;
        top: setp.eq.u32 %p0, %r1, 1; @%p0 bra done;
        add.u32 %r0, %r0, 1; and.b32 %r2, %r1, 1; setp.eq.u32 %p1, %r2, 1; @%p1 bra odd;
        shr.u32 %r1, %r1, 1; bra top;
        odd: mad.lo.u32 %r1, %r1, 3, 1; bra top;
        done:"""
    assert results(body, 2, 45).tolist() == [collatz_steps(n + 1) for n in range(90)]


def test_lanes_come_together_again_wherever_the_compiler_put_their_paths():
    body = """
        setp.lt.u32 %p0, %t, 5; @%p0 bra cold;
        back: activemask.b32 %r0; bra done;
        cold: add.u32 %r1, %t, 1; bra back;
        done:"""
    assert (results(body) == -1).all()


def test_a_table_of_branches():
    body = """
        rem.u32 %r1, %t, 3; table: .branchtargets a, b, c; brx.idx %r1, table;
        a: mov.u32 %r0, 10; bra done;
        b: mov.u32 %r0, 20; bra done;
        c: mov.u32 %r0, 30;
        done:"""
    assert (results(body) == 10 + LANES % 3 * 10).all()


@pytest.mark.parametrize(
    ("mode", "clamp", "expected"),
    [
        ("up", 0, np.where(LANES >= 3, LANES - 3, LANES)),
        ("down", 31, np.where(LANES < 29, LANES + 3, LANES)),
        ("down", 0x181F, np.where(LANES % 8 < 5, LANES + 3, LANES)),
        ("bfly", 31, LANES ^ 3),
        ("idx", 0x101F, LANES // 16 * 16 + 3),
    ],
)
def test_shuffles(mode, clamp, expected):
    assert (results(f"shfl.sync.{mode}.b32 %r0, %t, 3, {clamp}, -1;") == expected).all()


def test_a_shuffle_waits_for_the_lanes_of_its_mask_and_no_others():
    body = """
        mov.u32 %r0, 99; setp.ge.u32 %p0, %t, 8; @%p0 bra done;
        shfl.sync.bfly.b32 %r0, %t, 7, 31, 0xff;
        done:"""
    assert (results(body) == np.where(LANES < 8, 7 - LANES, 99)).all()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("setp.lt.u32 %p0, %t, 5; vote.sync.ballot.b32 %r0, !%p0, -1;", -32),
        ("setp.eq.u32 %p0, %t, 5; vote.sync.any.pred %p1, %p0, -1; selp.b32 %r0, 1, 0, %p1;", 1),
        ("sub.s32 %r1, %t, 9; redux.sync.min.s32 %r0, %r1, -1;", -9),
        ("redux.sync.add.u32 %r0, %t, -1;", 496),
        ("shr.u32 %r1, %t, 3; match.any.sync.b32 %r0, %r1, -1;", np.int32(255 << LANES // 8 * 8)),
    ],
)
def test_votes_and_reductions(body, expected):
    assert (results(body) == expected).all()


def test_a_barrier_counts_votes_across_warps():
    assert (results("setp.lt.u32 %p0, %t, 41; bar.red.popc.u32 %r0, 0, %p0;", 2, 70) == 41).all()


def test_a_named_barrier_takes_only_so_many_threads():
    body = """
        mov.u32 %r0, 0; mov.u32 %r1, box; setp.ge.u32 %p0, %t, 64; @%p0 bra done;
        setp.lt.u32 %p1, %t, 32; @%p1 bra consumer;
        st.shared.b32 [%r1], 7; bar.arrive 1, 64; bra done;
        consumer: bar.sync 1, 64; ld.shared.b32 %r0, [%r1];
        done:"""
    out = results(body, 1, 96, before=".shared .b32 box;")
    assert out.tolist() == [7] * 32 + [0] * 64


@pytest.mark.parametrize(
    ("instruction", "start", "end"),
    [
        ("add.u32 %r0, [%x], %i", 5, 5 + 127 * 64),
        ("max.s32 %r0, [%x], %i", -4, 127),
        ("inc.u32 %r0, [%x], 9", 0, 128 % 10),
        ("dec.u32 %r0, [%x], 9", 0, -128 % 10),
        ("cas.b32 %r0, [%x], 0, 77", 0, 77),
    ],
)
def test_atomics(instruction, start, end):
    x = on_gpu([start], np.int32)
    olds = results(f"atom.global.{instruction};", 2, 64, x=x)
    assert (olds[0], x[0]) == (start, end)


def test_a_float32_atomic_flushes_subnormals_in_global_memory():
    x = on_gpu([0, 0], np.float32)
    run("red.global.add.f32 [%x], 0f00000001; red.global.add.f32 [%x+4], 0f3f000000;", x=x)
    assert x.tolist() == [0, 16]


def test_the_lanes_of_a_warp_can_share_a_lock():
    body = """
        take: atom.acquire.gpu.global.cas.b32 %r1, [%lock], 0, 1; setp.ne.u32 %p0, %r1, 0;
        @%p0 bra take;
        ld.global.b32 %r2, [%x]; add.u32 %r2, %r2, 1; st.global.b32 [%x], %r2;
        atom.release.gpu.global.exch.b32 %r1, [%lock], 0;"""
    run(body, 3, 40, x=(x := zeros(1)), lock=zeros(1))
    assert x[0] == 120


GRID_BARRIER = """
    mad.wide.u32 %d0, %b, 4, %x; st.global.b32 [%d0], %b;
    membar.gl; red.global.add.u32 [%count], 1; mov.u32 %r3, %nctaid.x;
    wait: ld.acquire.gpu.global.b32 %r1, [%count]; setp.lt.u32 %p0, %r1, %r3; @%p0 bra wait;
    sub.u32 %r2, %r3, %b; mad.wide.u32 %d0, %r2, 4, %x; ld.global.b32 %r0, [%d0+-4];"""


def test_a_block_can_wait_for_later_ones():
    assert results(GRID_BARRIER, 20, 1, x=zeros(20), count=zeros(1)).tolist() == [*range(20)][::-1]


def test_but_not_for_more_than_a_real_gpu_holds_at_once():
    body = f"setp.ne.u32 %p1, %t, 0; @%p1 exit;\n{GRID_BARRIER}"
    with pytest.raises(KernelFault, match="can never end"):
        results(body, 143, 1024, x=zeros(143), count=zeros(1))


FIBONACCI = """
.func (.param .b32 result) fibonacci(.param .b32 n) {
  .reg .b32 %r<4>; .reg .pred %p;
  ld.param.b32 %r0, [n]; setp.lt.u32 %p, %r0, 2; @%p bra done;
  { .param .b32 a; .param .b32 b; sub.u32 %r1, %r0, 1; st.param.b32 [a], %r1;
    call (b), fibonacci, (a); ld.param.b32 %r2, [b]; }
  { .param .b32 a; .param .b32 b; sub.u32 %r1, %r0, 2; st.param.b32 [a], %r1;
    call (b), fibonacci, (a); ld.param.b32 %r3, [b]; }
  add.u32 %r0, %r2, %r3;
  done: st.param.b32 [result], %r0; ret;
}
.func (.param .b32 result) twice(.param .b32 n) {
  .reg .b32 %r; ld.param.b32 %r, [n]; add.u32 %r, %r, %r; st.param.b32 [result], %r; ret;
}
.global .u64 functions[2] = {fibonacci, twice};
"""


def test_recursion_and_calls_through_pointers():
    body = """
        and.b32 %r1, %t, 1; mov.u64 %d0, functions; mad.wide.u32 %d0, %r1, 8, %d0;
        ld.global.u64 %d1, [%d0];
        { .param .b32 a; .param .b32 b; st.param.b32 [a], %t;
          kind: .callprototype (.param .b32 _) _ (.param .b32 _);
          call (b), %d1, (a), kind; ld.param.b32 %r0, [b]; }"""
    out = results(body, 1, 12, before=FIBONACCI)
    assert out.tolist() == [0, 2, 1, 6, 3, 10, 8, 14, 21, 18, 55, 22]


def test_a_pointer_kept_in_memory_can_be_followed_but_not_past_its_array():
    target = on_gpu(np.arange(32), np.int32)
    body = "ld.global.u64 %d0, [%table]; mad.wide.u32 %d0, %t, 4, %d0; ld.b32 %r0, [%d0];"
    table = on_gpu([target.ctypes.data], np.int64)
    assert (results(body, table=table) == LANES).all()
    with pytest.raises(KernelFault, match="4 bytes past the end"):
        results(body, threads=33, table=table)


@pytest.mark.parametrize(
    "instruction",
    [
        "wgmma.fence.sync.aligned;",
        "mbarrier.init.b64 [%d0], 4;",
        "add.carefully.f32 %r0, %r1, %r2;",
        "mov.u32 %r0, %clock;",
    ],
)
def test_what_it_lacks_is_named(instruction):
    name = "%clock" if "clock" in instruction else instruction.split()[0].rstrip(";")
    with pytest.raises(NotImplementedError, match=name):
        run(instruction)


@pytest.mark.parametrize("text", ["", "def kernel(): pass", ".entry k() { add.u32 %r1, 1, 1; }"])
def test_text_that_is_not_a_kernel_is_refused(text):
    with pytest.raises(ValueError, match="PTX"):
        load(text).kernel()


@pytest.mark.parametrize(
    ("grid", "block", "shared", "why"),
    [
        (1, 1025, 0, "block is"),
        (1, (32, 32, 2), 0, "2,048 threads"),
        (1, (1, 1, 65), 0, "block is"),
        (0, 1, 0, "grid is"),
        ((1, 65536), 1, 0, "grid is"),
        (2**30, 1, 0, "A real GPU takes that"),
        (1, 1, 48 * 1024 + 1, "49,153 bytes of shared memory"),
        (1.5, 1, 0, "must be an int"),
    ],
)
def test_a_launch_that_a_device_would_refuse_is_refused(grid, block, shared, why):
    with pytest.raises(ValueError, match=why):
        new_gpu().launch(load(module("", [])).kernel(), grid, block, [], shared)


def test_an_endless_loop_that_keeps_changing_runs_into_the_limit():
    gpu = new_gpu()
    gpu.instruction_limit = 10**6
    with pytest.raises(KernelFault, match="has not ended after 1,000,000 instructions") as caught:
        run("top: add.u32 %r0, %r0, 1; bra top;", gpu=gpu)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.kind, copy.line, str(copy)) == ("hang", caught.value.line, str(caught.value))


def test_ctrl_c_stops_a_launch_and_the_next_one_works():
    gpu, endless = new_gpu(), "top: add.u32 %r0, %r0, 1; setp.ne.u32 %p0, %r0, %r1; @%p0 bra top;"
    run(f"mov.u32 %r1, 5; {endless}")
    gpu.instruction_limit, started = 1 << 60, time.thread_time()
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        run(f"mov.u32 %r1, 0; {endless}", 100, gpu=gpu)
    assert time.thread_time() - started < 30  # uninterrupted, it would take over an hour
    assert (results("mov.u32 %r0, %laneid;") == LANES).all()


def test_what_the_host_writes_counts_as_written_and_the_rest_does_not():
    x = memory.empty(32, np.int32)
    x[:31] = 4
    body = "mad.wide.u32 %x, %t, 4, %x; ld.global.b32 %r0, [%x];"
    assert (results(body, threads=31, x=x) == 4).all()
    with pytest.raises(KernelFault, match=r"reads x\[31\], which nothing has written"):
        results(body, x=x)


def test_a_long_loop_that_waits_for_another_block_is_no_hang():
    padding = "mov.u32 %r5, 0;" * 3000
    body = GRID_BARRIER.replace("wait:", f"wait: {padding}")
    assert results(body, 2, 1, x=zeros(2), count=zeros(1)).tolist() == [1, 0]


@pytest.mark.parametrize(("quiet", "messages"), [("", 1), ("1", 0)])
def test_a_long_compile_is_announced_once(quiet, messages, monkeypatch, capsys):
    run("")
    monkeypatch.setenv("WORKBENCH_QUIET", quiet)
    monkeypatch.setattr(host, "PATIENCE", -1)
    monkeypatch.setattr(host._Wait, "is_announced", False)
    capsys.readouterr()
    run("cnot.b16 %h0, %h1; cnot.b64 %d0, %d1;" if quiet else "sad.s16 %h0, %h1, %h1, %h1;")
    assert capsys.readouterr().err.count("The virtual GPU is compiling") == messages
