"""Runs a group of forms through the runner. As a program, on a GPU, it records the answers that tests compare with."""

import os
import re
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import yaml

import runner
from tests.backends.instructions.forms import GROUPS
from tests.backends.instructions.operands import THREADS, WIDTHS, drawn

ANSWERS = Path(__file__).with_name("h100.npz")
PLACEHOLDER = re.compile(rf"(?<![.\w%])(=?)({'|'.join(WIDTHS)})\b")
FORMS_IN_A_KERNEL = 40
KERNEL = """
extern "C" __global__ void forms_{index}(const unsigned long long* x, unsigned long long* y, ulonglong2* scratch) {{
  __shared__ __align__(1024) uint4 own[2 * {threads}];
  const unsigned t = threadIdx.x, shared = __cvta_generic_to_shared(own);
{statements}
}}"""
STATEMENT = (
    '  asm volatile("{{ {ptx} }}" :: "l"(x + t), "l"(y + t), "l"(scratch + 2 * t), "r"(shared + 32 * t), '
    '"r"(shared + t / 32 * 1024), "r"(shared) : "memory");\n  __syncthreads();'
)


def kinds_of(form, sign):
    return [kind for written, kind in PLACEHOLDER.findall(form) if written == sign]


def key_of(form):
    return f"{zlib.crc32(form.encode()):08x}"


def snippet(form, first_input, first_result):
    before, after, slots = [], [], {"": first_input, "=": first_result}

    def register(match):
        is_result, width, name = match[1], WIDTHS[match[2]], f"r{len(before)}"
        at = f"[%{1 if is_result else 0}+{8 * THREADS * slots[is_result]}]"
        slots[is_result] += 1
        before.append(f".reg .pred {name}; .reg .b32 {name}w" if width == 1 else f".reg .b{width} {name}")
        if is_result and width == 1:
            after.append(f"selp.b32 {name}w, 1, 0, {name}; st.global.b32 {at}, {name}w")
        elif is_result:
            after.append(f"st.global.b{width} {at}, {name}")
        elif width == 1:
            before[-1] += f"; ld.global.b32 {name}w, {at}; setp.ne.b32 {name}, {name}w, 0"
        else:
            before[-1] += f"; ld.global.b{width} {name}, {at}"
        return name

    body = PLACEHOLDER.sub(register, form.replace("%", "%%")).replace("[G", "[%2").replace("[S", "[%3")
    return "; ".join([*before, body.replace("[W", "[%4").replace("BASE", "%5"), *after]) + ";"


def run_forms(forms, folder, backend, seed=""):
    """For each form, its results by register and thread. `folder` is the working directory."""
    inputs, statements, ends = [], [], [0]
    for form in forms:
        statements.append(STATEMENT.format(ptx=snippet(form, len(inputs), ends[-1])))
        inputs += [drawn(kind, f"{seed}{form} {at}") for at, kind in enumerate(kinds_of(form, ""))]
        ends.append(ends[-1] + len(kinds_of(form, "=")))
    batches = ["\n".join(statements[at : at + FORMS_IN_A_KERNEL]) for at in range(0, len(forms), FORMS_IN_A_KERNEL)]
    kernels = [KERNEL.format(index=index, threads=THREADS, statements=batch) for index, batch in enumerate(batches)]
    launches = [{"launch": f"forms_{index}", "args": ["x", "y", "scratch"]} for index in range(len(batches))]
    described = {
        "source": "forms.cu",
        "default": {"size": THREADS, "block": THREADS, "dtype": "uint64"},
        "buffers": {
            "x": {"role": "in", "shape": [len(inputs), THREADS], "init": "x.npy"},
            "y": {"role": "out", "shape": [ends[-1], THREADS]},
            "scratch": {"role": "scratch", "shape": [4 * THREADS]},
        },
        "steps": [{"zero": "y"}, *launches],
    }
    (home := folder / "conf" / "kernel").mkdir(parents=True, exist_ok=True)
    (home / "forms.cu").write_text("\n".join(kernels))
    (home / "forms.yaml").write_text(yaml.safe_dump(described))
    np.save(home / "x.npy", np.array(inputs))
    [row] = runner.run(kernel="forms", backend=backend, keep=True, **{"timing.samples": 1}).itertuples()
    assert row.status == "unverified", row.message
    results = np.load(folder / "outputs" / "_keep" / row.run_id / "y.got.npy")
    return dict(zip(forms, np.split(results, ends[1:-1]), strict=True))


def record(path, seed=""):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        results = run_forms([form for forms in GROUPS.values() for form in forms], Path(folder), "cuda", seed)
    narrowed = {key_of(form): array.astype(np.min_scalar_type(array.max())) for form, array in results.items()}
    np.savez_compressed(path, **narrowed)


if __name__ == "__main__":
    record(Path(sys.argv[1]).absolute() if sys.argv[1:] else ANSWERS, *sys.argv[2:])
