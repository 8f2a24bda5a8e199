"""Finds the kinds of step in this folder, and reads a step as the kind that it is."""

import pkgutil
from dataclasses import fields
from functools import cache
from importlib import import_module
from typing import Annotated

from pydantic import PlainValidator, TypeAdapter

from runner.spec import steps
from runner.spec.language.fields import given_fields
from runner.spec.steps.base import StepSpec


@cache
def kinds() -> dict[str, type[StepSpec]]:
    for module in pkgutil.iter_modules(steps.__path__):
        import_module(f"{steps.__name__}.{module.name}")
    found = {spec.__module__.rpartition(".")[2]: spec for spec in StepSpec.__subclasses__()}
    return dict(sorted(found.items()))


@cache
def _validator(kind: str) -> TypeAdapter[StepSpec]:
    return TypeAdapter(kinds()[kind])


def _step(written: object) -> StepSpec:
    fields_of = {kind: {field.name for field in fields(spec)} for kind, spec in kinds().items()}
    given = given_fields(written, set().union(*fields_of.values()))
    if len(marked := [kind for kind in fields_of if kind in given]) != 1:
        raise ValueError(f"a step is exactly one of {', '.join(fields_of)}")
    [kind] = marked
    if stray := set(given) - fields_of[kind]:
        raise ValueError(f"a {kind} step takes no {', '.join(sorted(stray))}")
    return _validator(kind).validate_python(given)


AnyStep = Annotated[StepSpec, PlainValidator(_step)]
