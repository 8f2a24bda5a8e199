"""The values that fill a form's registers: edges for most threads, and seeded bits for the rest."""

import hashlib

import ml_dtypes
import numpy as np

THREADS = 256
FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
WIDTHS = {
    **{f"{letter}{bits}": bits for letter in "usb" for bits in (16, 32, 64)},
    "u8": 16,
    "s8": 16,
    "f16": 16,
    "bf16": 16,
    "f32": 32,
    "f64": 64,
    "pred": 1,
    "rare": 1,
    "mild_f64": 64,
    **dict.fromkeys(["f16x2", "bf16x2", "b16x2", "count", "byte", "lane", "angle"], 32),
    **dict.fromkeys(["mild_f16x2", "mild_bf16x2", "mild_f32", "mild_8x4"], 32),
}
# Ties, and both sides of each narrower type's limits.
NUMBERS = [0, 1, 0.5, 1.5, 2.5, 3, 1 / 3, 127.5, 255.5, 448, 464, 57344, 65504, 65520, 2.0**31, 2.0**32, 2.0**63]
NUMBERS += [2.0**64, 1 + 2.0**-8, 1 + 2.0**-11, 1 + 2.0**-24, 2.0**-10, 2.0**-25, 2.0**-150, 2.0**127, np.inf]


def seeded_words(seed):
    """From a hash, which no release of NumPy can change."""
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(8 * THREADS), "<u8")


def bits_of(values, kind):
    # Some releases of ml_dtypes go by way of float32 and some do not, which now and then rounds differently.
    with np.errstate(over="ignore"):
        cast = np.asarray(values, np.float32 if kind == "bf16" else np.float64).astype(FLOATS[kind])
    return cast.view(f"u{cast.itemsize}").astype(np.uint64)


def edges(kind):
    if kind not in FLOATS:
        powers = [2**bit for bit in (1, 7, 8, 15, 16, 23, 24, 31, 32, 53, 63) if bit < WIDTHS[kind]]
        values = [0, 0, 1, -1, -1, *powers, *(power - 1 for power in powers), *(-power for power in powers)]
        return np.array([value % 2**64 for value in values], np.uint64)
    limits = ml_dtypes.finfo(FLOATS[kind])
    least, normal = float(limits.smallest_subnormal), float(limits.smallest_normal)
    positive = np.array([*NUMBERS, 0, np.inf, least, normal - least, normal, float(limits.max)])
    return bits_of([*positive, *-positive, np.nan, np.nan], kind)


def drawn(kind, seed):
    words, choice = seeded_words(seed), seeded_words(f"{seed} choice")
    signed_share = words.view(np.int64) / 2.0**63
    if kind.endswith("x2"):
        half = kind.removesuffix("x2")
        return drawn(half, f"{seed} low") | drawn(half, f"{seed} high") << 16
    if kind in ("angle", "mild_f16", "mild_bf16", "mild_f32", "mild_f64"):
        return bits_of(np.pi * signed_share, "f32") if kind == "angle" else bits_of(signed_share, kind[5:])
    special = {
        "pred": words % 2,
        "rare": words % 40 == 0,
        "count": np.where(choice % 8 == 0, words % 2**32, words % 70),
        "byte": np.where(choice % 8 == 0, words % 256, words % 70),
        "lane": words % 32,
        # Below 1 in either 8-bit format.
        "mild_8x4": words & 0xB7B7B7B7,
    }
    if kind in special:
        return special[kind].astype(np.uint64)
    ordinary = bits_of(signed_share * 2.0 ** (choice % 11), kind) if kind in FLOATS else words >> choice % 61
    table = edges(kind)
    values = np.concatenate([table[choice[:160] % len(table)], ordinary[160:224], words[224:]])
    return values & np.uint64(2 ** WIDTHS[kind] - 1)
