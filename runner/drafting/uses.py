"""Finds what a function does with each pointer that it is given: a kernel from its PTX, a launcher from its calls."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Flag, auto

from runner.backends.emulator.ptx.body import Body, Instruction, PtxScope
from runner.backends.emulator.ptx.declarations import NAME
from runner.backends.emulator.ptx.module import PtxFunction, PtxModule
from runner.backends.host import plain_name
from runner.drafting.declarations import Declaration, calls_in
from runner.spec.language.snippets import bare_name

# A parameter's position, then the offset of each pointer that is loaded on the way. What a table holds has -1.
Origin = tuple[int, ...]
IN_A_TABLE = -1


class Use(Flag):
    NONE = 0
    READS = auto()
    WRITES = auto()
    # By an atomic that needs zeros to start from.
    ACCUMULATES = auto()
    # It is handed to code that cannot be followed.
    ESCAPES = auto()


Uses = defaultdict[Origin, Use]
_ADDRESS = re.compile(rf"\[({NAME})\+?(\d*)")
_FROM_ZERO = re.compile(r"\.(add|inc|or|xor|max)\.")
_PASSING_ON = {"mov", "cvta", "cvt", "add", "sub", "mad", "and", "or", "selp"}
_OF_THE_RUNTIME = {
    "cudaMemset": [Use.WRITES],
    "cudaMemcpy": [Use.WRITES, Use.READS],
    "cudaMemcpyToSymbol": [Use.NONE, Use.READS],
}


def no_uses() -> Uses:
    return defaultdict(lambda: Use.NONE)


def _origins(function: PtxFunction, instructions: Sequence[Instruction]) -> defaultdict[str, set[Origin]]:
    """For each register, and each argument of a call, the parameters that its value may come from."""
    origins, count = defaultdict[str, set[Origin]](set), -1
    origins |= {parameter.name: {(at,)} for at, parameter in enumerate(function.parameters)}
    while count < (count := sum(map(len, origins.values()))):
        for op in (op for op in instructions if len(op.operands) > 1):
            results, address = re.findall(NAME, op.operands[0]), _ADDRESS.match(op.operands[1])
            if op.opcode == "ld" and address and op.spelling.endswith(("b64", "u64")):
                for at, result in enumerate(results):
                    steps = {1: int(address[2] or 0) + 8 * at, 2: IN_A_TABLE}
                    origins[result] |= {(*own, steps[len(own)]) for own in origins[address[1]] if len(own) in steps}
            elif op.opcode in _PASSING_ON and results:
                origins[results[0]] |= {origin for given in op.operands[1:] for origin in origins[given]}
    return origins


def _accesses(op: Instruction) -> Iterator[tuple[str, Use]]:
    """The registers that it takes addresses from, or stores."""
    addresses = [match[1] for operand in op.operands if (match := _ADDRESS.match(operand))]
    if op.opcode in ("atom", "red"):
        yield addresses[0], Use.ACCUMULATES if _FROM_ZERO.search(op.spelling) else Use.READS | Use.WRITES
    elif op.opcode == "cp":
        yield from zip(addresses, [Use.WRITES, Use.READS], strict=False)
    elif op.opcode == "st" or op.spelling.startswith("wmma.store"):
        yield from zip(addresses, [Use.WRITES], strict=False)
        yield from ((value, Use.ESCAPES) for value in re.findall(NAME, op.operands[1]) if ".param" not in op.spelling)
    elif op.opcode in ("ld", "ldu", "wmma"):
        yield from zip(addresses, [Use.READS], strict=False)


def kernel_uses(module: PtxModule, name: str, callers: tuple[str, ...] = ()) -> Uses:
    function, uses = module.functions[name], no_uses()
    instructions = Body(function.body, PtxScope(), lambda _: True).instructions
    origins, arguments = _origins(function, instructions), dict[str, str]()
    for op in instructions:
        found = list(_accesses(op))
        if op.spelling.startswith("st.param") and (slot := _ADDRESS.match(op.operands[0])):
            arguments[slot[1]] = op.operands[1]
        elif op.opcode == "call":
            callee, *listed = (operand for at, operand in enumerate(op.operands) if at or operand[0] != "(")
            is_known = callee in module.functions and callee not in (*callers, name)
            within = kernel_uses(module, callee, (*callers, name)) if is_known else defaultdict(lambda: Use.ESCAPES)
            found += [
                (arguments.get(slot, ""), within[at, 0])
                for at, slot in enumerate(re.findall(NAME, "".join(listed[:1])))
            ]
        for register, use in found:
            for origin in origins[register]:
                uses[origin] |= use
    return uses


def _aliases(pointer: str, body: str) -> str:
    """A pattern for it, and for the local pointers that are made from it."""
    names = [pointer]
    for name, value in re.findall(r"(?:\*|\bauto)\s*(?:const\s+)?(\w+)\s*=([^;]*);", body):
        names += [name] * any(re.search(rf"\b{known}\b", value) for known in names)
    return rf"\b(?:{'|'.join(names)})\b"


def launcher_uses(
    module: PtxModule, launcher: Declaration, functions: Mapping[str, Declaration], callers: tuple[str, ...] = ()
) -> Uses:
    """`functions` are the source's, by their bare names. What one call writes, the later ones may read."""
    uses = no_uses()
    for name, arguments in calls_in(launcher.body):
        callee, within = functions.get(name), no_uses()
        if callee and callee.is_kernel:
            for symbol in (own for own in module.functions if bare_name(plain_name(own)) == name):
                for origin, use in kernel_uses(module, symbol).items():
                    within[origin] |= use
        elif callee and name not in callers:
            within = launcher_uses(module, callee, functions, (*callers, name))
        else:
            known = _OF_THE_RUNTIME.get(name.removesuffix("Async"), [Use.ESCAPES] * len(arguments))
            within |= {(at, 0): use for at, use in enumerate(known)}
        earlier = uses.copy()
        for (position, *path), use in within.items():
            for at, parameter in enumerate(launcher.parameters):
                is_given = re.search(
                    _aliases(parameter.name, launcher.body), "".join(arguments[position : position + 1])
                )
                if parameter.name and is_given and earlier[at, *path] != Use.WRITES:
                    uses[at, *path] |= use
    return uses


def role_of(use: Use, is_const: bool) -> tuple[str, str]:
    """And the reason."""
    if Use.ACCUMULATES in use and Use.WRITES not in use:
        return "out", "it is added to"
    if use & (Use.WRITES | Use.ACCUMULATES):
        return ("out", "it is only written") if use == Use.WRITES else ("inout", "it is read and written")
    if use == Use.READS:
        return "in", "it is only read"
    return ("in", "it is const") if is_const else ("inout" if use & Use.READS else "out", "it is not const")
