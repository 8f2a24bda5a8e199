"""Writes points as an experiment file."""

import itertools
import re
from collections import ChainMap
from collections.abc import Sequence
from pathlib import Path

from runner.config.kernel_fields import as_key
from runner.spec.errors import ConfigError, abbreviated
from runner.spec.settings import Reach, Settings, nested
from runner.sweep.provenance import chosen_keys, to_yaml

_FOLDER = Path("experiments")


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w-]{0,99}", name):
        raise ConfigError(f"'{abbreviated(name)}' cannot name an experiment: use letters, digits, _ and -")


def save_experiment(name: str, about: str, points: Sequence[Settings]) -> Path:
    """Overwrites nothing: a name that is taken gets a number."""
    keys = [chosen_keys(point, Reach.POINT) for point in points]
    fields = [dict(ChainMap(*map(as_key, reversed(point.overrides)))) for point in points]
    blocks = [own | {key: [value] for key, value in edited.items()} for own, edited in zip(keys, fields, strict=True)]
    text = to_yaml({"about": about} | (nested(keys[0]) | fields[0] if len(points) == 1 else {"sweep": blocks}))
    stems = (name if number == 1 else f"{name}_{number}" for number in itertools.count(1))
    try:
        _FOLDER.mkdir(exist_ok=True)
        taken = {path.stem for path in _FOLDER.iterdir()}
        path = _FOLDER / f"{next(stem for stem in stems if stem not in taken)}.yaml"
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(f"cannot write to {_FOLDER}/ ({error.strerror}); the experiment is:\n{text}") from None
    return path
