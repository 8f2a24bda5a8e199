"""Writes the translation unit: the defines, the user's source as it stands, then probes for its entry points."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from runner.spec.errors import Invalid
from runner.spec.language.snippets import split_overload
from runner.spec.plan import Build

PROBES = Path(__file__).with_name("probes.h")
_HEADERS_OF_TYPES = {"__half": "cuda_fp16.h", "__nv_bfloat16": "cuda_bf16.h", "__nv_fp8": "cuda_fp8.h"}


def include_line(path: Path) -> str:
    if re.search('["\n]', str(path)):
        raise Invalid(f"{str(path)!r} holds a quote or a line break, which #include cannot name")
    return f'#include "{path}"'


def _defines(build: Build) -> list[str]:
    return [f"#define {name} {value}" for name, value in build.defines]


def unit_of(build: Build, before: Sequence[str], probes: Iterable[str]) -> str:
    named = " ".join([*build.kernels, *build.calls, *(value for _, value in build.defines)])
    lines = [
        *before,
        *(f"#include <{header}>" for c_type, header in _HEADERS_OF_TYPES.items() if c_type in named),
        include_line(PROBES),
        *_defines(build),
        *map(include_line, build.sources),
        *probes,
    ]
    return "\n".join(lines) + "\n"


def blame(field: str, name: str) -> str:
    """Makes the compiler report a wrong name at the YAML's field and not at generated code."""
    return f'#line 1 "{field}: {name.replace(chr(34), chr(39))}"\n'


def address_of(entry: str) -> str:
    function, types = split_overload(entry)
    if types is None:
        return f"&{function}"
    return f"static_cast<decltype(runner_probe::Overload<{types}>::of(&{function}))>(&{function})"


def _signature(index: int, entry: str) -> str:
    return f"(void*)&runner_probe::signature<{index}, decltype(runner_probe::parameters_of({address_of(entry)}))>"


def device_unit(build: Build) -> str:
    """For a cubin. Taking an address instantiates a template, and leaves its mangled name in the PTX."""
    probes = [
        blame("launch", entry) + f"__device__ void* runner_entry_{index} = (void*){address_of(entry)}; "
        f"__device__ void* runner_signature_{index} = {_signature(index, entry)};"
        for index, entry in enumerate(build.kernels)
    ]
    probes += [
        blame("symbol", symbol) + f"__device__ void* runner_symbol_{index} = (void*)&{symbol};"
        for index, symbol in enumerate(build.symbols)
    ]
    return unit_of(build, ["#define RUNNER_PROBE_SPACE __global__"], probes)


def library_unit(build: Build) -> str:
    """For a shared library, in which each entry takes an array of pointers to its arguments."""
    probes = [
        blame("call", entry) + f"RUNNER_EXPORT long long runner_entry_{index}(void** runner_arguments) "
        f"{{ return runner_probe::invoke({address_of(entry)}, runner_arguments); }} "
        f"RUNNER_EXPORT void* runner_signature_{index}() {{ return {_signature(index, entry)}; }}"
        for index, entry in enumerate(build.calls)
    ]
    probes += [
        blame("symbol", symbol) + f"RUNNER_EXPORT size_t runner_symbol_{index}(void** runner_address) "
        f"{{ cudaGetSymbolAddress(runner_address, {symbol}); return sizeof({symbol}); }}"
        for index, symbol in enumerate(build.symbols)
    ]
    last_error = (
        "RUNNER_EXPORT const char* runner_last_error() { cudaError_t runner_code = cudaGetLastError(); "
        "return runner_code == cudaSuccess ? nullptr : cudaGetErrorString(runner_code); }"
    )
    return unit_of(build, ["#include <cuda_runtime.h>"], [*probes, last_error])


def layout_unit(build: Build, entries: Sequence[str]) -> str:
    """For its debug information. It instantiates no function."""
    probes = [
        blame("launch", entry) + f"struct runner_layout_{index} "
        f"{{ decltype(runner_probe::chain_of(runner_probe::parameters_of({address_of(entry)}))) rest; }} "
        f"*runner_held_{index};"
        for index, entry in enumerate(entries)
    ]
    return unit_of(build, [], probes)


def further_units(build: Build) -> dict[str, str]:
    """By file name. They are compiled apart from the source, with the same defines."""
    return {
        f"unit_{number}{path.suffix}": "\n".join([*_defines(build), include_line(path), ""])
        for number, path in enumerate(build.units, 1)
    }


def write_unit(folder: Path, name: str, text: str) -> str:
    (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    return name
