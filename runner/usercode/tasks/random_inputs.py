"""The values of a workload's `random` inputs. SOL-ExecBench chooses them by an input's name, as a model's would be."""

import math
import re
from typing import Any

import torch

_MASKS = ("x_mask", "text_mask", "aspect_ratio_mask", "drop_mask", "attention_mask")
# The ranges of a state-space model's decays.
_DECAYS = {"A": (-1.0, -0.001), "A_log": (-5.0, -1.0), "g": (-5.0, 0.0), "A_cumsum": (-0.1, 0.0)}


def plain(shape: list[int], dtype: Any) -> Any:
    if dtype is torch.bool:
        return torch.randint(2, shape).bool()
    if not dtype.is_floating_point:
        bound = 128 if dtype is torch.int8 else 1024
        return torch.randint(-bound, bound, shape, dtype=dtype)
    return torch.randn(shape).clamp(-2, 2).to(dtype) if dtype.itemsize == 1 else torch.randn(shape, dtype=dtype)


def by_name(name: str, about: str, shape: list[int], dtype: Any) -> Any:
    if not dtype.is_floating_point or dtype.itemsize == 1:
        return plain(shape, dtype)
    is_square, about = len(shape) > 1 and shape[-1] == shape[-2], about.lower()
    if norm := re.fullmatch(r".*norm\d*_(weight|bias)", name):
        return torch.full(shape, norm[1] == "weight", dtype=dtype)
    if is_square and (name in ("attention_mask", "causal_mask") or ("attention mask" in about and "causal" in about)):
        return torch.full(shape, torch.finfo(dtype).min, dtype=dtype).triu(1)
    if name in _MASKS or (
        name.endswith("_mask") and re.search(r"binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked", about)
    ):
        return torch.randint(2, shape).to(dtype)
    if wave := re.fullmatch(r"rope_(cos|sin)|(cos|sin)(?:_cached)?", name):
        return getattr(torch, wave[1] or wave[2])(torch.randn(shape).clamp(-math.pi, math.pi)).to(dtype)
    if re.fullmatch(r"(.*_)?(rstd|std|var|variance)\d*", name):
        return plain(shape, dtype).abs() + 0.1
    if name in _DECAYS:
        decays = torch.empty(shape, dtype=dtype).uniform_(*_DECAYS[name])
        return decays.cumsum(-1) if name == "A_cumsum" else decays
    if name in ("attn_weights", "attention_weights", "routing_weights") or ("softmax" in about and "output" in about):
        return torch.randn(shape).softmax(-1).to(dtype)
    if len(shape) > 1 and re.fullmatch(r"(weight|.*_(weights?|projs?|weight_matrix))\d*", name):
        return plain(shape, dtype) / math.sqrt(max(shape[-1], 1))
    return plain(shape, dtype)
