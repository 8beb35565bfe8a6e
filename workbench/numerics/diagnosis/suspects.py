"""The common faults that a program could have, each as a sentence and a change to replay."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench.ir import formats
from workbench.ir.dtypes import FLOATS, HALVES, Array
from workbench.ir.formats import Format
from workbench.ir.graph import Node, Step
from workbench.ir.kinds import PRODUCT
from workbench.ir.number_format import Mode
from workbench.numerics.quantization.tensor_cores import tensor_core_matmul
from workbench.numerics.replay import faults
from workbench.numerics.replay.emulation import Change, instead_of
from workbench.numerics.replay.noise import is_inexact
from workbench.numerics.replay.pieces import terms_of
from workbench.numerics.replay.program import Program
from workbench.virtual_gpu.machine.tensor_cores import RULES, Rule

BLOCKS = (4, 8, 16, 32, 64, 128, 256, 512, 1024)
MASKED = -1e4  # what is added to a score to mask it is this, or less
SHORT: list[tuple[Format, Mode, str]] = [
    (formats.tf32, "nearest", "rounded"),
    (formats.tf32, "toward_zero", "cut"),
    (formats.bfloat16, "nearest", "rounded"),
]


class Suspect(NamedTuple):
    text: str
    change: Change
    # It is shown if it leaves less than this share of the error. A fault that rounds may leave
    # more: its pattern is a fingerprint, which nothing else shares even in part.
    leaves: float = 0.1


def halves(program: Program) -> list[Format]:
    used = [formats.get(node.dtype) for node in program.nodes if node.dtype in HALVES]
    return list(dict.fromkeys(used)) or [formats.float16, formats.bfloat16]


def short_factors(program: Program) -> Iterator[Suspect]:
    for format_, mode, how in SHORT if any(map(faults.multiplies_matrices, program.steps)) else ():
        bits = format_.fraction_bits
        text = f"the products have {format_.name} operands, {how} to {bits} fraction bits"
        yield Suspect(text, faults.with_short_factors(format_, mode), 0.8)


def other_options(program: Program) -> Iterator[Suspect]:
    """Such as the erf form of GELU for the tanh form."""
    for step in filter(is_inexact, program.steps):
        for name, attribute in step.op.attributes.items():
            choices = attribute.choices if attribute.kind is str else ()
            choices = (False, True) if name == "is_causal" else choices
            for choice in (each for each in choices if each != step.call.attributes[name]):
                text = f"they are what {program.label(step)} gives with {name}={choice!r}"
                yield Suspect(text, instead_of(step, faults.rebound(step, **{name: choice}).exact))


def shifted_masks(program: Program) -> Iterator[Suspect]:
    steps = [step for step in program.steps if step.typed and step.dtype in FLOATS]
    for step, shift in itertools.product(steps, (1, -1)):
        text = f"the mask of {program.label(step)} is off by one"
        if faults.multiplies_matrices(step) and step.call.attributes.get("is_causal"):
            seen = "the next key too" if shift > 0 else "only the keys before its own"
            change = faults.with_keys(step, functools.partial(_is_seen, shift), is_causal=False)
            yield Suspect(f"{text}: a query sees {seen}", change)
        for k in (k for k, arg in enumerate(step.args) if _is_a_mask(arg)):
            yield Suspect(text, faults.with_argument(step, k, functools.partial(_shifted, shift)))


def _is_seen(shift: int, query: Array, key: Array) -> Array:
    return key <= query + shift


def _is_a_mask(node: Node) -> bool:
    if node.shape[-1:] < (2,) or node.dtype not in FLOATS:
        return node.dtype == np.bool_ and node.shape[-1:] > (1,)
    own = Program([node])
    return not any(map(is_inexact, own.steps)) and bool((own.run() <= MASKED).any())


def _shifted(by: int, mask: Array) -> Array:
    return mask[..., np.clip(np.arange(mask.shape[-1]) - by, 0, mask.shape[-1] - 1)]


def dropped_tails(program: Program) -> Iterator[Suspect]:
    for step in reversed(program.steps):
        n = faults.length_of_sums(step)
        for count in sorted({1, *(n % block or block for block in BLOCKS)}):
            text = (
                f"a sum in {program.label(step)} drops its tail, the last {count:,} of {n:,} terms"
            )
            changes = faults.without_last_terms(step, count) if count < n else ()
            yield from (Suspect(text, each) for each in changes)


def accumulators(program: Program) -> Iterator[Suspect]:
    longest = max((terms_of(step) for step in program.steps if faults.has_sums(step)), default=0)
    blocks = [block for block in (1, *BLOCKS) if block < longest]
    for half, block, rounds_blocks in itertools.product(halves(program), blocks, (True, False)):
        text = f"the sums are kept in {half.name}, a 16-bit accumulator"
        text += f" that takes {block} terms at a time" if block > 1 else ""
        yield Suspect(text, faults.with_running_sums(half.dtype, block, rounds_blocks), 0.5)


def tensor_cores(program: Program) -> Iterator[Suspect]:
    """Each rule once, for the formats that the first product's factors fit in."""
    step = next((s for s in program.steps if s.op.kind is PRODUCT and s.dtype in FLOATS), None)
    if step is None or step.size * terms_of(step) > 1 << 28:
        return
    factors = [Program([arg]).run() for arg in step.args[:2]]
    names = dict.fromkeys(name for rules in RULES.values() for name in rules)
    fits = [name for name in names if all((formats.get(name).round(x) == x).all() for x in factors)]
    alike: dict[tuple[str, Rule], list[str]] = {}
    for name, gpu in itertools.product(dict.fromkeys([*fits, "tf32"]), RULES):
        if name in RULES[gpu]:
            alike.setdefault((name, RULES[gpu][name]), []).append(gpu)
    for (name, _), gpus in alike.items():
        which = " or ".join(gpus)
        text = (
            f"the errors are those of a tensor core's truncation, with {name} operands on {which}"
        )
        yield Suspect(text, instead_of(step, functools.partial(_on, step, gpus[0], name)), 0.2)


def _on(step: Step, gpu: str, format_: str, args: list[Array]) -> Array:
    product = tensor_core_matmul(args[0], args[1], gpu=gpu, format=format_)
    return faults.with_product(step, args, product)
