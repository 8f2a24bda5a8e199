"""Counts and shapes as people write them: 128M, 1e6, 2^20, 4096x2048, [32,16,1]."""

import re
from collections.abc import Sequence
from fractions import Fraction

Shape = tuple[int, ...]

MAX_COUNT = 2**63 - 1
_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}
_SCALED = re.compile(r"([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:E[+-]?\d{1,2})?) *(?:([KMGT])I?)?", re.ASCII)
_POWER = re.compile(r"(\d{1,19}) *(?:\*\*|\^) *(\d{1,2})", re.ASCII)
_GROUPED = re.compile(r"(?<![^,])(?:[1-9]\d{0,2}|0)(?:,\d{3}){1,6}(?:[KMGTkmgt]i?)?(?![^,])", re.ASCII)
_SPELLINGS = "write a count such as 1000, 128M (K, M and G are powers of 1024), 1e6 or 2^20"


def parse_integer(value: object) -> int:
    """A whole number of either sign, in any of the spellings of a count."""
    text = str(value).strip().upper().replace("_", "")
    if power := _POWER.fullmatch(text):
        number = Fraction(int(power[1]) ** int(power[2]))
    elif scaled := _SCALED.fullmatch(text):
        number = Fraction(scaled[1]) * _UNITS.get(scaled[2], 1)
    elif re.fullmatch(r"[\d.]+ *[KMGT]?I?B", text):
        raise ValueError("sizes count elements, not bytes: leave out the B")
    else:
        raise ValueError(f"not a number; {_SPELLINGS}")
    if number.denominator != 1:
        raise ValueError(f"not a whole number ({float(number):,})")
    if abs(number) > MAX_COUNT:
        raise ValueError("too large: the limit is 2^63 - 1")
    return int(number)


def parse_count(value: object) -> int:
    count = parse_integer(value)
    if count < 1:
        raise ValueError("must be 1 or more")
    return count


def grouped_number(parts: Sequence[object], round_ones_too: bool = False) -> str | None:
    """The first run of parts that looks like one number with commas in it: 1,024 or, if round ones count, 65,536."""
    for match in _GROUPED.finditer(",".join(str(part).strip() for part in parts)):
        digits = match[0].rstrip("KMGTikmgt").replace(",", "")
        if ",0" in match[0] or (round_ones_too and int(digits).bit_count() == 1):
            return match[0]
    return None


def parse_shape(value: object) -> Shape:
    if isinstance(value, list | tuple):
        parts = list(value)
    else:
        text = str(value).strip()
        if text[:1] + text[-1:] in ("[]", "()"):
            parts = text[1:-1].strip().removesuffix(",").split(",")
        elif text.lower().startswith("0x"):
            raise ValueError("x separates the parts of a shape, so write this in decimal")
        else:
            parts = re.split("[xX\N{MULTIPLICATION SIGN}]", text)
    if not parts:
        raise ValueError(f"is empty; {_SPELLINGS}")
    dotted = (str(part) for part in parts if re.fullmatch(r"\d{1,3}\.000", str(part)))
    if grouped := grouped_number(parts) or next(dotted, None):
        raise ValueError(f"if {grouped} is meant as {re.sub('[,.]', '', grouped)}, write that; or else drop its zeros")
    return tuple(parse_count(part) for part in parts)


def parse_launch_shape(value: object) -> Shape:
    """A block or a grid. Trailing ones are dropped, so that 256 and [256,1,1] are one point."""
    shape = parse_shape(value)
    if len(shape) > 3:
        raise ValueError(f"has {len(shape)} parts; a launch has at most 3")
    return trimmed(shape)


def trimmed(shape: Shape) -> Shape:
    return trimmed(shape[:-1]) if len(shape) > 1 and shape[-1] == 1 else shape


def padded(shape: Shape) -> tuple[int, int, int]:
    x, y, z = (*shape, 1, 1)[:3]
    return x, y, z


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


def format_count(count: int) -> str:
    for unit, scale in reversed(_UNITS.items()):
        if count >= scale and count % scale == 0:
            return f"{count // scale}{unit}"
    return str(count)


def format_size(shape: Shape) -> str:
    return format_count(shape[0]) if len(shape) == 1 else format_shape(shape)


def format_bytes(count: float) -> str:
    for unit, scale in reversed(_UNITS.items()):
        if count >= scale:
            return f"{count / scale:,.1f}".removesuffix(".0") + f" {unit}iB"
    return f"{count:.0f} B"
