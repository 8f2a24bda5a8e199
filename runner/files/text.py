"""Text: how a user's file becomes it, and how a tool is made to print it in a form that can be parsed."""

import os
from json import detect_encoding

UNREADABLE = "\N{REPLACEMENT CHARACTER}"


def decoded(data: bytes) -> str:
    """UTF-8, -16 or -32, by the rule that YAML shares with JSON. Other bytes, harmless in a comment, are UNREADABLE."""
    return data.decode(detect_encoding(data), errors="replace")


def in_the_c_locale() -> dict[str, str]:
    return os.environ | {"LC_ALL": "C"}
