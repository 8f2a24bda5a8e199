"""The environment for a tool whose output is parsed: another locale changes its words and its numbers."""

import os


def in_the_c_locale() -> dict[str, str]:
    return os.environ | {"LC_ALL": "C"}
