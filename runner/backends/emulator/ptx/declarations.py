"""PTX's types, literals and variables."""

import math
import re
import struct
from dataclasses import dataclass

WIDTHS = {
    **{f"{letter}{bits}": bits for letter in "usb" for bits in (8, 16, 32, 64)},
    **dict.fromkeys(["f16", "bf16", "e4m3x2", "e5m2x2"], 16),
    **dict.fromkeys(["f32", "tf32", "f16x2", "bf16x2", "u16x2", "s16x2", "pred"], 32),
    "f64": 64,
    "b128": 128,
}
NAME = r"[\w$%]+"
_VARIABLE = re.compile(rf"(?P<head>(?:\.[\w:]+(?:\(.*?\)| +\d+)?\s*)+)(?P<rest>{NAME}.*)", re.DOTALL)
_DECLARATOR = re.compile(rf"({NAME})\s*((?:\[\s*\d*\s*\])*)(?:<(\d+)>)?")
_POINTER = re.compile(rf"(?:(0[xX]\w+)\()?(?:generic\()?({NAME})\)?(?:\+(-?\d+))?\)?")
_INTEGER_EXPRESSION = re.compile(r"(?:0[xX][\da-fA-F]+|[-+*/%()<>|&^~\d\s]|(?<=[\da-fA-F])U)+")


class Untranslated(Exception):
    """PTX that the emulator does not know."""


def float_literal(text: str) -> float | None:
    if re.fullmatch(r"0[fF][\da-fA-F]{8}|0[dD][\da-fA-F]{16}", text):
        return float(struct.unpack(">f" if len(text) == 10 else ">d", bytes.fromhex(text[2:]))[0])
    return float(text) if re.fullmatch(r"-?(\d*\.\d*|\d+(?=[eE]))([eE][-+]?\d+)?", text) else None


def literal_bits(text: str, kind: str) -> int | None:
    """None unless it is a single number."""
    if (value := float_literal(text)) is None:
        if not re.fullmatch(r"-?(0[xX][\da-fA-F]+|0[bB][01]+|\d+)U?", text):
            return None
        text = text.removesuffix("U")
        return int(text, 8 if re.fullmatch(r"-?0\d+", text) else 0) % (1 << WIDTHS[kind])
    # A NaN keeps its bits.
    if text[:2].lower() == ("0d" if WIDTHS[kind] == 64 else "0f"):
        return int(text[2:], 16)
    return int.from_bytes(struct.pack(">d" if WIDTHS[kind] == 64 else ">f", value))


def is_integer_expression(text: str) -> bool:
    return bool(_INTEGER_EXPRESSION.fullmatch(text))


@dataclass(frozen=True)
class Relocation:
    """Where an initial value holds an address: all of it, or the byte of it that `mask` picks."""

    offset: int
    symbol: str
    addend: int
    mask: int | None


@dataclass(frozen=True)
class Variable:
    """`nbytes` is 0 for dynamic shared memory. `count` is how many registers a range such as %r<9> has."""

    name: str
    space: str
    kind: str
    nbytes: int
    alignment: int
    initial: str
    count: int | None

    def initial_value(self) -> tuple[bytes, list[Relocation]]:
        contents, relocations, width = bytearray(), [], WIDTHS.get(self.kind, 64) // 8
        for item in filter(None, re.sub(r"[\s{}]", "", self.initial).split(",")):
            if (bits := literal_bits(item, self.kind)) is None:
                if not (pointer := _POINTER.fullmatch(item)):
                    raise Untranslated(f"the initial value {item} of {self.name}")
                mask, symbol, addend = pointer.groups()
                relocations.append(Relocation(len(contents), symbol, int(addend or 0), int(mask, 16) if mask else None))
            contents += (bits or 0).to_bytes(width, "little")
        return bytes(contents.ljust(self.nbytes, b"\0")), relocations


def variables_of(statement: str) -> list[Variable]:
    declared, _, initial = statement.partition("=")
    if not (match := _VARIABLE.fullmatch(declared.strip())):
        return []
    words = re.findall(r"\.(\w+)", match["head"])
    space = next((word for word in words if word in ("reg", "param", "local", "shared", "global", "const")), "")
    kind = next((word for word in words if word in WIDTHS), "")
    lanes = next((int(word[1:]) for word in words if word in ("v2", "v4")), 1)
    width = lanes * WIDTHS.get(kind, 128) // 8
    # After .ptr, an alignment is that of what a parameter points at.
    alignment = re.search(r"\.align\s+(\d+)", match["head"].partition(".ptr")[0])
    return [
        Variable(
            name,
            space,
            kind if lanes == 1 else "",
            width * math.prod(int(extent or 0) for extent in re.findall(r"\[\s*(\d*)", extents)),
            int(alignment[1]) if alignment else width,
            initial,
            int(count) if count else None,
        )
        for name, extents, count in _DECLARATOR.findall(match["rest"])
    ]


def readable(name: str) -> str:
    """The last identifier of a mangled name."""
    parts = re.finditer(r"(?=(\d+)([A-Za-z_]\w*))", name) if name.startswith("_Z") else ()
    tails = ((part[2][: int(part[1])], part[2][int(part[1]) :]) for part in parts if len(part[2]) >= int(part[1]))
    return next((word for word, rest in tails if re.fullmatch(r"E?(_+\d+_?)?", rest)), name)
