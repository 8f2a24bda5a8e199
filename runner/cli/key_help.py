"""The keys, for --help and for the manual."""

import re
import textwrap

from runner.spec.settings import DOCUMENTED_KEYS, Key

_MARKUP = re.compile(r"[`]|\[(?=[^\]]*\]\()|\]\([^)]*\)")
_COLUMN, _WIDTH = 29, 100


def _default(key: Key) -> str:
    return "" if key.default is None else str(key.default).lower()


def as_text() -> str:
    return "".join(
        textwrap.fill(
            _MARKUP.sub("", key.help) + (f" (default: {key.if_null})" if key.if_null else ""),
            _WIDTH,
            initial_indent=f"  {name}={_default(key)}".ljust(_COLUMN),
            subsequent_indent=" " * _COLUMN,
        )
        + "\n"
        for name, key in DOCUMENTED_KEYS.items()
    )


def as_markdown() -> str:
    rows = (
        f"| `{name}` | {key.if_null if key.default is None else f'`{_default(key)}`'} | {key.help} |\n"
        for name, key in DOCUMENTED_KEYS.items()
    )
    return "| Key | Default | Values |\n|---|---|---|\n" + "".join(rows)
