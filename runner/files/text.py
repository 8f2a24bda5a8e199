"""How the bytes of a user's file become text."""

from json import detect_encoding

UNREADABLE = "\N{REPLACEMENT CHARACTER}"


def decoded(data: bytes) -> str:
    """UTF-8, -16 or -32, by the rule that YAML shares with JSON. Other bytes, harmless in a comment, are UNREADABLE."""
    return data.decode(detect_encoding(data), errors="replace")
