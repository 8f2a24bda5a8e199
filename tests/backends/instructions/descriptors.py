"""Textures and tensor copies, run through the runner. As a program, on a GPU, it records their answers."""

import itertools
import math
import os
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import yaml

import runner
from runner.spec.dtypes import DType

ANSWERS = Path(__file__).with_name("h100_descriptors.npz")
THREADS, WORDS = 256, 1024
LINE, PLANE, VOLUME = SHAPES = [13], [7, 12], [4, 5, 6]

# The shape, the dtype, the channels, and the fields of the argument.
TEXTURES = [
    *(
        (shape, "float32", 1, {"filter": kind, "address": address, "normalized": normalized})
        for shape, kind, normalized in itertools.product(SHAPES, ("point", "linear"), (False, True))
        for address in ("clamp", "border", "wrap", "mirror")[: 4 if normalized else 2]
    ),
    *(
        (shape, "float32", 1, {"filter": kind, "normalized": True})
        for shape in ([5001], [12001], [20001], [40001], [100001], [3, 20001], [20001, 3], [3001, 2, 3])
        for kind in ("point", "linear")
    ),
    ([100001], "float32", 1, {"filter": "linear"}),
    (PLANE, "float32", 4, {"filter": "linear", "address": ["wrap", "border"], "normalized": True}),
    (VOLUME, "float32", 2, {"address": ["mirror", "clamp", "wrap"], "normalized": True}),
    *(
        (shape, dtype, 2, {"fetch": shape is LINE})
        for shape in (LINE, PLANE)
        for dtype in ("int8", "uint16", "int32", "uint32", "float16")
    ),
    (LINE, "float32", 1, {"fetch": True}),
    (LINE, "uint8", 4, {"fetch": True, "fractions": True}),
    *((PLANE, dtype, 1, {"fractions": True}) for dtype in ("uint8", "int8", "uint16", "int16")),
    *(
        (shape, dtype, 1, {"filter": "linear"})
        for shape in SHAPES
        for dtype in ("uint8", "int8", "uint16", "int16", "float16")
    ),
]

# The dtype, the shape, the box, the corner, the swizzle, and the box's offset in shared memory.
BOXES = [
    ("uint32", [100], [32], [80], 0, 0),
    ("uint8", [99], [64], [48], 64, 0),
    ("uint16", [5, 21], [4, 16], [2, 8], 0, 0),
    ("float64", [9, 10], [4, 6], [7, 6], 0, 128),
    *(("uint16", [20, 72], [16, swizzle // 2], [8, 24], swizzle, 0) for swizzle in (32, 64, 128)),
    *(("uint32", [20, 36], [12, swizzle // 4], [0, 4], swizzle, 384) for swizzle in (32, 64, 128)),
    *(("uint32", [20, 36], [10, width], [1, 8], swizzle, 0) for width, swizzle in ((4, 32), (8, 128), (12, 64))),
    ("bfloat16", [5, 6, 40], [3, 4, 32], [3, 4, 16], 64, 0),
    ("uint8", [3, 4, 5, 32], [2, 2, 3, 32], [2, 1, 3, 0], 32, 0),
    ("uint32", [3, 2, 4, 3, 8], [2, 2, 3, 2, 4], [1, 0, 2, 2, 4], 0, 0),
    ("uint32", [6, 8], [4, 8], [-2, -4], 0, 0),
    ("uint32", [6, 8], [4, 8], [9, 0], 32, 0),
]
# How, and the box. Nothing is stored at a negative coordinate.
COPIES = [
    *(("load", box) for box in BOXES),
    *(("store", box) for box in BOXES if min(box[3]) >= 0),
    ("multicast", BOXES[5]),
]


def key_of(case):
    return f"{zlib.crc32(repr(case).encode()):08x}"


def _rng(case, *seeds):
    return np.random.default_rng([int(key_of(case), 16), *seeds])


def texels(case, seed):
    shape, dtype, channels, _ = case
    rng, shape = _rng(case, seed), shape + [channels] * (channels > 1)
    if dtype.startswith("float"):
        return rng.uniform(-1, 1, shape).astype(dtype)
    values = rng.integers(*DType(dtype).bounds, shape, dtype, endpoint=True)
    values.flat[:2] = DType(dtype).bounds
    return values


def places(case, seed):
    """From well before the texture to well after it. Half lie on a texel's edge or centre."""
    shape, _, _, fields = case
    rng, extents = _rng(case, seed, 1), np.array([*shape[::-1], 1, 1, 1][:4])
    drawn = rng.uniform(-0.2, 1.2, (THREADS, 4)) * extents
    drawn[::4] = rng.uniform(-2.5, 3.5, (THREADS // 4, 4)) * extents
    drawn[THREADS // 2 :] = np.round(2 * drawn[THREADS // 2 :]) / 2
    drawn[-4:, 0] = [-1, extents[0], 2**30, -(2**30)] if fields.get("fetch") else [np.nan, np.inf, -np.inf, 1e20]
    return (drawn / (extents if fields.get("normalized") else 1)).astype(np.float32)


def _input(home, name, values, dtype):
    np.save(home / f"{name}.npy", values)
    return {name: {"role": "in", "dtype": dtype, "shape": list(values.shape), "init": f"{name}.npy"}}


def _sampling(home, number, case, seed):
    shape, dtype, channels, fields = case
    buffers = _input(home, f"t{number}", texels(case, seed), dtype)
    buffers |= _input(home, f"at{number}", places(case, seed), "float32")
    texture = {"texture": f"t{number}", "channels": channels, "fetch": False, **fields}
    rank = 0 if texture["fetch"] else len(shape)
    args = [texture, rank, reads_floats(case), f"at{number}", f"y + {number * WORDS}"]
    return buffers, {"launch": "sample", "args": args}


def reads_floats(case):
    return case[1].startswith("float") or "fractions" in case[3] or case[3].get("filter") == "linear"


def _copying(home, number, case, seed):
    how, (dtype, shape, box, corner, swizzle, offset) = case
    itemsize, name = DType(dtype).itemsize, f"t{number}"
    # With room after each row, which shows how far a store reaches.
    padded = [*shape[:-1], (shape[-1] // 16 + 2) * 16]
    buffers = _input(home, name, _rng(case, seed).integers(1, 250, padded).astype(np.float32), dtype)
    if how == "store":
        buffers[name]["role"] = "inout"
    strides = [math.prod(padded[dim + 1 :]) for dim in range(len(shape))]
    tensor_map = {"tensor_map": name, "box": box, "swizzle": swizzle, "shape": shape, "strides": strides}
    at = {"rank": len(shape), "at": [*corner[::-1], 0, 0, 0, 0][:5]}
    args = [tensor_map, at, offset, 0 if how == "store" else math.prod(box) * itemsize, f"y + {number * WORDS}"]
    blocks = 2 if how == "multicast" else 1
    return buffers, {"launch": "copy_box", "args": args, "grid": blocks, "cluster": blocks}


def run_cases(cases, folder, backend, seed=0):
    """By its key, the words that each case leaves. `folder` is the working directory."""
    (home := folder / "conf" / "kernel").mkdir(parents=True, exist_ok=True)
    buffers, steps = {"y": {"role": "out", "dtype": "uint32", "shape": [len(cases), WORDS]}}, [{"zero": "y"}]
    for number, case in enumerate(cases):
        own, step = (_sampling if case in TEXTURES else _copying)(home, number, case, seed)
        buffers |= own
        steps.append(step)
    source = str(Path(__file__).with_suffix(".cu"))
    described = {"source": source, "default": {"size": THREADS}, "buffers": buffers, "steps": steps}
    (home / "cases.yaml").write_text(yaml.safe_dump(described))
    [row] = runner.run(kernel="cases", backend=backend, keep=True, **{"timing.samples": 1}).itertuples()
    assert row.status == "unverified", row.message
    kept = folder / "outputs" / "_keep" / row.run_id
    return {
        key_of(case): np.load(kept / f"t{number}.got.npy") if case[0] == "store" else words
        for number, (case, words) in enumerate(zip(cases, np.load(kept / "y.got.npy"), strict=True))
    }


def record(path, seed="0"):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        np.savez_compressed(path, **run_cases([*TEXTURES, *COPIES], Path(folder), "cuda", int(seed)))


if __name__ == "__main__":
    record(Path(sys.argv[1]).absolute() if sys.argv[1:] else ANSWERS, *sys.argv[2:])
