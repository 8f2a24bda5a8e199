"""One instruction as its translator sees it: modifiers to take, and operands to read and write in C."""

import re
from collections.abc import Iterable
from typing import Protocol

from runner.backends.emulator.ptx.body import Instruction, Local, PtxScope
from runner.backends.emulator.ptx.declarations import NAME, WIDTHS, Untranslated, is_integer_expression, literal_bits
from runner.backends.emulator.ptx.flow import Flow

_DISPLACED = re.compile(rf"({NAME})(?:\[(\d+)\])?([-+].+)?")
_SPACES = {"global": "GLOBAL", "const": "GLOBAL", "local": "LOCAL", "param": "PARAM"}
_SPACES |= {"shared": "SHARED", "shared::cta": "SHARED", "shared::cluster": "SHARED"}
_SPACES |= {"param::entry": "PARAM", "param::func": "PARAM"}


class Surroundings(Protocol):
    """What an instruction needs of its function and its kernel."""

    flow: Flow
    # What comes before a return.
    epilogue: str
    may_sync_grid: bool

    def site(self, instruction: Instruction) -> int: ...

    def address_of(self, name: str, scope: PtxScope) -> str:
        """Of a variable or a function, in its own state space."""

    def space_of(self, name: str, scope: PtxScope) -> str: ...

    def callee(self, name: str) -> str | None:
        """None if the module does not define it."""


def c_type(kind: str) -> str:
    """What a value of a PTX type is in C. One that C lacks stays as its bits."""
    return kind if re.fullmatch(r"[us]\d+|f32|f64", kind) else f"u{WIDTHS[kind]}"


def register_type(kind: str) -> str:
    return kind if kind in ("f32", "f64") else f"u{WIDTHS[kind]}"


def _as(kind: str, bits: str) -> str:
    return f"{kind}_of({bits})" if kind in ("f32", "f64") else f"({c_type(kind)})({bits})"


def bits_of(kind: str, value: str) -> str:
    return f"bits_of_{kind}({value})" if kind in ("f32", "f64") else f"({c_type(kind)})({value})"


class Op:
    """An operand is given by its position, or by its text. A modifier that nobody takes is never ignored."""

    def __init__(self, instruction: Instruction, around: Surroundings) -> None:
        self.instruction, self.around = instruction, around
        self.name, *self.untaken = instruction.spelling.split(".")
        self.operands = instruction.operands

    @property
    def site(self) -> int:
        return self.around.site(self.instruction)

    def take(self, choices: str | Iterable[str]) -> str:
        """The first modifier that is one of the words, or an empty string."""
        words = choices.split() if isinstance(choices, str) else choices
        if found := next((word for word in self.untaken if word in words), ""):
            self.untaken.remove(found)
        return found

    def need(self, choices: str | Iterable[str]) -> str:
        if found := self.take(choices):
            return found
        raise Untranslated

    def ignore(self, pattern: str) -> None:
        """For hints, which change no result."""
        self.untaken = [word for word in self.untaken if not re.fullmatch(pattern, word)]

    @property
    def kind(self) -> str:
        """The type that the spelling ends with."""
        return self.instruction.spelling.rpartition(".")[2]

    def take_space(self) -> str:
        return _SPACES.get(self.take(_SPACES), "GENERIC")

    def _text(self, operand: int | str) -> str:
        if isinstance(operand, int) and operand >= len(self.operands):
            raise Untranslated
        return operand if isinstance(operand, str) else self.operands[operand]

    def parts(self, operand: int | str) -> list[str]:
        """Of a vector, a list or a pair a|b. Anything else is its own only part."""
        return list(filter(None, re.split("[,|]", self._text(operand).strip("{}()"))))

    def with_coordinates(self, operand: int) -> tuple[str, list[str]]:
        """Of [a, {x, y}]."""
        first, *coordinates = re.sub(r"[][{}]", "", self._text(operand)).split(",")
        return first, coordinates

    def register(self, operand: int | str) -> Local | None:
        local = self.instruction.scope.find(self._text(operand))
        if local and local.variable.space == "reg" and not local.variable.kind:
            raise Untranslated
        return local if local and local.variable.space == "reg" else None

    def is_in(self, registers: set[str], operand: int | str) -> bool:
        return any((local := self.register(part)) and local.c_name in registers for part in self.parts(operand))

    def constant(self, operand: int) -> int:
        if (bits := literal_bits(self._text(operand), "u64")) is None:
            raise Untranslated
        return bits

    def read(self, operand: int | str, kind: str) -> str:
        text = self._text(operand)
        if text[0] == "!":
            return f"!{self.read(text[1:], kind)}"
        if local := self.register(text):
            held = register_type(local.variable.kind)
            if held == c_type(kind):
                return local.c_name
            return _as(kind, bits_of(held, local.c_name) if held[0] == "f" else local.c_name)
        if (bits := literal_bits(text, kind)) is not None:
            return str(int(bits != 0)) if kind == "pred" else _as(kind, f"{bits:#x}ull")
        if is_integer_expression(text):
            return _as(kind, re.sub(r"\b(0[xX][\da-fA-F]+|\d+)(U?)", r"\1\2ll", text))
        return _as(kind, special_register(text) or self._displaced(text))

    def sources(self, kind: str, count: int) -> list[str]:
        """The operands that follow the result, which must be just so many."""
        if len(self.operands) != count + 1:
            raise Untranslated
        return [self.read(at, kind) for at in range(1, count + 1)]

    def write(self, operand: int | str, kind: str, value: str) -> str:
        """A register that is wider than `kind` gets the value extended."""
        if self._text(operand) == "_":
            return f"(void)({value});"
        if not (local := self.register(operand)):
            raise Untranslated
        held = register_type(local.variable.kind)
        if held == c_type(kind):
            return f"{local.c_name} = {value};"
        bits = bits_of(kind, value)
        return f"{local.c_name} = {_as(held, bits) if held[0] == 'f' else bits};"

    def _displaced(self, text: str) -> str:
        if not (match := _DISPLACED.fullmatch(text)) or match[2] or not is_integer_expression(match[3] or "0"):
            raise Untranslated
        name, offset = match[1], match[3] or ""
        if self.register(name) or name[0].isdigit():
            return f"{self.read(name, 'u64')}{offset}"
        return f"{self.around.address_of(name, self.instruction.scope)}{offset}"

    def address(self, operand: int | str, space: str) -> str:
        """Of an operand in brackets. A generic instruction may name a shared variable."""
        text = self._text(operand).strip("[]")
        name = re.split("[-+]", text)[0]
        if space == "GENERIC" and self.around.space_of(name, self.instruction.scope) == "shared":
            return f"SHARED_WINDOW + {self._displaced(text)}"
        return self._displaced(text)

    def generic_address(self, operand: int, space: str) -> str:
        address = self.address(operand, space)
        return f"SHARED_WINDOW + (u32)({address})" if space == "SHARED" else address

    def access(self, *parts: object) -> str:
        """As kernel.h describes one."""
        return " | ".join([f"{self.site}u << SITE_SHIFT", *map(str, filter(None, parts))])


_AXES = "xyz"
_LANE = "emu_special(THREAD_RANK) % 32"


def _along(axis: int) -> dict[str, str]:
    tid, ntid, ctaid, nctaid, width = (
        f"emu_special({name} + {axis})" for name in ("TID", "NTID", "CTAID", "NCTAID", "CLUSTER_NCTAID")
    )
    in_clusters = {"clusterid": f"{ctaid} / {width}", "nclusterid": f"{nctaid} / {width}"}
    in_a_cluster = {"cluster_ctaid": f"{ctaid} % {width}", "cluster_nctaid": width}
    named = {"tid": tid, "ntid": ntid, "ctaid": ctaid, "nctaid": nctaid} | in_clusters | in_a_cluster
    return {f"%{name}.{_AXES[axis]}": value for name, value in named.items()}


_CLUSTER_SIZE = " * ".join(_along(axis)[f"%cluster_nctaid.{letter}"] for axis, letter in enumerate(_AXES))
_SPECIALS = {
    **_along(0),
    **_along(1),
    **_along(2),
    "WARP_SZ": "32",
    "%laneid": _LANE,
    "%warpid": "emu_special(THREAD_RANK) / 32",
    "%nwarpid": "64",
    "%smid": "emu_special(SM_ID)",
    "%nsmid": "emu_special(SM_COUNT)",
    "%lanemask_eq": f"1u << {_LANE}",
    "%lanemask_lt": f"(1u << {_LANE}) - 1",
    "%lanemask_le": f"(2u << {_LANE}) - 1",
    "%lanemask_gt": f"~1u << {_LANE}",
    "%lanemask_ge": f"~0u << {_LANE}",
    "%cluster_ctarank": "emu_special(CLUSTER_RANK)",
    "%cluster_nctarank": _CLUSTER_SIZE,
    "%is_explicit_cluster": f"{_CLUSTER_SIZE} > 1",
    "%dynamic_smem_size": "emu_special(DYNAMIC_SHARED_BYTES)",
    # Where the driver tells cooperative groups of their workspace.
    "%envreg1": "emu_special(GRID_WORKSPACE) >> 32",
    "%envreg2": "emu_special(GRID_WORKSPACE)",
    **dict.fromkeys(["%clock", "%clock64", "%globaltimer", "%globaltimer_lo"], "emu_special(CLOCK)"),
    **dict.fromkeys(["%clock_hi", "%globaltimer_hi"], "emu_special(CLOCK) >> 32"),
}


def special_register(name: str) -> str | None:
    return _SPECIALS.get(name)
