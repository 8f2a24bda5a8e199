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
SHAPES = {1: [13], 2: [7, 12], 3: [4, 5, 6]}

# The rank (0 for a fetch), the dtype, the channels, and the fields of the argument.
TEXTURES = [
    *(
        (rank, "float32", 1, {"filter": kind, "address": address, "normalized": normalized})
        for rank, kind, normalized in itertools.product(SHAPES, ("point", "linear"), (False, True))
        for address in ("clamp", "border", "wrap", "mirror")[: 4 if normalized else 2]
    ),
    (2, "float32", 4, {"filter": "linear", "address": ["wrap", "border"], "normalized": True}),
    (3, "float32", 2, {"address": ["mirror", "clamp", "wrap"], "normalized": True}),
    *((rank, dtype, 2, {}) for rank in (0, 2) for dtype in ("int8", "uint16", "int32", "uint32", "float16")),
    (0, "float32", 1, {}),
    (0, "uint8", 4, {"fractions": True}),
    *((2, dtype, 1, {"fractions": True}) for dtype in ("uint8", "int8", "uint16", "int16")),
    *((rank, dtype, 1, {"filter": "linear"}) for rank in (1, 2) for dtype in ("uint8", "int8", "uint16", "float16")),
]

# The dtype, the shape, the box, the corner, the swizzle, and the box's offset in shared memory.
BOXES = [
    ("uint32", [100], [32], [80], 0, 0),
    ("uint8", [99], [64], [48], 64, 0),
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


def texels(case, seed):
    rank, dtype, channels, _ = case
    rng, shape = np.random.default_rng([seed, int(key_of(case), 16)]), [*SHAPES[rank or 1], channels]
    if dtype.startswith("float"):
        return rng.uniform(-1, 1, shape).astype(dtype)
    values = rng.integers(*DType(dtype).bounds, shape, dtype, endpoint=True)
    values.flat[:2] = DType(dtype).bounds
    return values


def places(case, seed):
    """From well before the texture to well after it. Half lie on a texel's edge or centre."""
    rank, _, _, fields = case
    extents = np.array([*SHAPES[rank or 1][::-1], 1, 1, 1][:4])
    rng = np.random.default_rng([seed, int(key_of(case), 16), 1])
    drawn = rng.uniform(-0.2, 1.2, (THREADS, 4)) * extents
    drawn[::4] = rng.uniform(-2.5, 3.5, (THREADS // 4, 4)) * extents
    drawn[THREADS // 2 :] = np.round(2 * drawn[THREADS // 2 :]) / 2
    drawn[-4:, 0] = [np.nan, np.inf, -np.inf, 1e20] if rank else [-1, extents[0], 2**30, -(2**30)]
    return (drawn / (extents if fields.get("normalized") else 1)).astype(np.float32)


def _input(home, name, values, dtype, shape):
    np.save(home / f"{name}.npy", values)
    return {name: {"role": "in", "dtype": dtype, "shape": shape, "init": f"{name}.npy"}}


def _sampling(home, number, case, seed):
    rank, dtype, channels, fields = case
    shape = SHAPES[rank or 1] + [channels] * (channels > 1)
    buffers = _input(home, f"t{number}", texels(case, seed).reshape(shape), dtype, shape)
    buffers |= _input(home, f"at{number}", places(case, seed), "float32", [THREADS, 4])
    texture = {"texture": f"t{number}", "channels": channels, "fetch": not rank, **fields}
    args = [texture, rank, reads_floats(case), f"at{number}", f"y + {number * WORDS}"]
    return buffers, {"launch": "sample", "args": args}


def reads_floats(case):
    return case[1].startswith("float") or "fractions" in case[3] or case[3].get("filter") == "linear"


def _copying(home, number, case, seed):
    how, (dtype, shape, box, corner, swizzle, offset) = case
    itemsize, name = DType(dtype).itemsize, f"t{number}"
    values = np.random.default_rng([seed, number]).integers(1, 250, shape).astype(np.float32)
    buffers = _input(home, name, values, dtype, shape)
    if how == "store":
        buffers[name]["role"] = "inout"
    tensor_map = {"tensor_map": name, "box": box, "swizzle": swizzle}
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
