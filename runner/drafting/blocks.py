"""Guesses the block that a kernel is written for."""

import math
import re

from runner.backends.emulator.ptx.module import read_module
from runner.spec.hardware.device import Target
from runner.spec.plan import Build
from runner.toolchain.compilers import CompileError
from runner.toolchain.nvcc import compile_build

_BLOCKS = range(32, 1025)


def block_of(body: str) -> str | None:
    """A number or a name: the length of a shared array that each thread writes to, or the step from block to block."""
    thread = "|".join([r"threadIdx\.x", *re.findall(r"(\w+)\s*=\s*threadIdx\.x\s*[,;]", body)])
    for array, length in re.findall(r"\bshared\b[^;\[]*?(\w+)\s*\[[\s(]*(\w+)[\s)]*\]\s*[,;]", body):
        if re.search(rf"\b{array}\s*\[\s*(?:{thread})\s*\]\s*=(?!=)", body):
            return str(length)
    step = re.search(rf"blockIdx\.x\s*\*[\s(]*(\w+)[\s)]*\+\s*(?:{thread})\s*;", body)
    return step[1] if step and "blockDim" not in body else None


def threads_in(block: str, source: str) -> int | None:
    """None unless it is a number, or a constant that is given one."""
    constant = re.search(rf"\b{block}\s*=\s*(\d+)[uU]?\s*[,;]", source)
    digits = constant[1] if constant else block.rstrip("uU")
    return int(digits) if digits.isdecimal() and int(digits) in _BLOCKS else None


def launch_bound(build: Build, target: Target) -> int | None:
    """Of the build's one kernel. It may be any constant expression, so the compiler is asked."""
    try:
        cubin = compile_build(build, target).cubin
    except CompileError:
        # A guessed template argument may break a static_assert, and the draft is still of use.
        return None
    assert cubin
    [entry] = cubin.entries.values()
    bounds = read_module(cubin.ptx).functions[entry.symbol].extents("maxntid")
    return math.prod(bounds) if bounds else None
