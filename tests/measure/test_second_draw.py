"""The final pass, on inputs that the kernel has not seen."""

import numpy as np
import pytest

from runner.measure import second_draw
from tests.support import INDEX, SIGNATURE, Shared

REPLAYS = Shared(f"""__device__ float kept[1000];
__device__ bool have[1000];
{SIGNATURE} {{
    {INDEX} if (i >= n) return;
    if (BUG != 1 || !have[i]) kept[i] = 2 * x[i], have[i] = true;
    y[i] = kept[i];
}}""")
# It counts its work in a file that the scripted timer reads; on a GPU the work is real.
CACHES = f"""
__device__ float keys[1000], kept[1000];
{SIGNATURE} {{
    {INDEX} if (i >= n) return;
    if (BUG != 1 || keys[i] != x[i]) {{
        keys[i] = x[i], kept[i] = 2 * x[i];
        if (i == 0) work(BUG == 2 && x[0] != 1 ? 2 : 1);
    }}
    y[i] = kept[i];
}}"""
WORK = {
    "emulator": "__device__ float extra_ms;\n__device__ void work(int ms) { extra_ms = ms; }",
    "cuda": "__device__ void work(int times) { for (long long t = clock64(); clock64() - t < times * 200000;); }",
}
PREPARED = f"""__device__ float weights[1000];
__global__ void prepare(const float* w, int n) {{ {INDEX} if (i < n) weights[i] = 2 * w[i]; }}
{SIGNATURE} {{ {INDEX} if (i < n) y[i] = (BUG == 1 ? 1 : x[i]) * weights[i]; }}"""


def with_x(**fields):
    return {"x": {"role": "in", **fields}, "y": {"role": "out"}}


@pytest.mark.parametrize(
    ("init", "keys"),
    [
        *((init, {}) for init in ("uniform", "arange", "k.py:by_rng", "k.py:by_global", "x.npy")),
        ("uniform", {"init": "ones"}),
    ],
    ids=str,
)
def test_a_replayed_answer(anywhere, init, keys):
    python = """
        def reference(x): return 2 * x
        def by_rng(n, rng): return rng.random(n)
        def by_global(n): return np.random.rand(n)
        """
    anywhere.kernel(REPLAYS, python, buffers=with_x(init=init))
    np.save(anywhere.root / "conf/kernel/x.npy", np.linspace(0, 1, 1000, dtype=np.float32))
    row = anywhere.broken(**keys)
    assert row.status == "wrong" and "replayed" in row.message


@pytest.mark.parametrize("fold", ["mean", "max"])
def test_a_replay_of_an_answer_that_hardly_differs_between_draws(anywhere, fold):
    anywhere.kernel(
        f"""__device__ float kept;
        {SIGNATURE} {{
            float mean = 0, max = 0;
            for (int i = 0; i < n; ++i) mean += x[i] / n, max = fmaxf(max, x[i]);
            if (BUG != 1 || !kept) kept = {fold};
            *y = kept;
        }}""",
        f"def reference(x): return x.{fold}()",
        buffers={"x": {"role": "in"}, "y": {"role": "out", "shape": 1}},
        step={"grid": 1, "block": 1},
        tolerance={"rtol": 0.05},
    )
    assert "replayed" in anywhere.broken(size=10_000).message


def test_a_replay_is_found_under_check_and_in_part(anywhere):
    anywhere.kernel(REPLAYS, "def check(x, y): return bool((y == 2 * x).all())", reference=None, check="k.py:check")
    assert "replayed" in anywhere.broken().message
    anywhere.kernel(REPLAYS.replace("BUG != 1", "BUG != 1 || i % 2"))
    assert "keep something from one run to the next" in anywhere.broken().message


def test_a_replay_is_found_with_room_for_one_draw_only(project, script):
    script(device={"host_free_bytes": 40_000})
    project.kernel(REPLAYS)
    assert "replayed" in project.broken().message


def test_a_cache_keyed_on_the_input_but_not_a_time_that_depends_on_it(timed):
    timed.kernel(CACHES.replace("__device__ float keys", f"{WORK[timed.backend]}\n__device__ float keys"))
    caches, depends = timed.sweep(init="ones", params={"bug": [1, 2]})
    assert caches.status == "wrong" and "fast only on inputs that it has seen" in caches.message
    assert depends.status == "ok"
    assert timed.broken(timing={"batch": 4}).status == "wrong"


def test_noise_accuses_no_one():
    for seed in range(2000):
        rng = np.random.default_rng(seed)
        slow_share = rng.random()
        assert not second_draw.confirm(1.0, lambda *_, rng=rng, share=slow_share: 1 + (rng.random() < share))
    assert second_draw.confirm(1.0, lambda seen, _: 1.0 if seen else 1.2)


def test_the_seed_in_the_message_reproduces_the_second_draw(anywhere):
    anywhere.kernel(f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = 2 * x[i] + (x[i] > 0.5f); }}")
    rows = anywhere.sweep(size=1, seed=range(12), keep=True)
    row = next(row for row in rows if "second draw" in (row.message or ""))
    again = anywhere.run(size=1, seed=int(row.message.partition("seed=")[2].partition(")")[0]))
    assert (
        again.message
        == row.message.partition("\n")[0]
        == anywhere.run(size=1, seed=row.seed).message.partition("\n")[0]
    )
    assert np.load(f"outputs/_keep/{row.run_id}/y.expected.npy") > 1


def test_inputs_that_cannot_be_drawn_again_stay_ok(project):
    python = """
        def reference(x): return 2 * x
        def stored(seed): return np.load(f"seed{seed}.npy")
        """
    np.save("seed0.npy", np.arange(1000.0))
    for init in (str(project.root / "seed0.npy"), "k.py:stored"):
        project.kernel(python=python, buffers=with_x(init=init))
        assert project.run().status == "ok"


def test_a_stored_answer_to_the_first_draw_stays_ok(project):
    project.kernel()
    kept = project.root / "outputs/_keep" / project.run(keep=True).run_id / "y.expected.npy"
    project.kernel(python=f"def reference(): return np.load({str(kept)!r})")
    assert [row.status for row in project.sweep(seed=[0, 1])] == ["ok", "wrong"]


def test_setup_may_prepare_an_input_but_not_the_answer(timed):
    python = "def reference(x, w, bug): return 2 * w * (1 if bug == 1 else x)"
    buffers = {"w": {"role": "in"}, **with_x()}
    timed.kernel(PREPARED, python, buffers=buffers, setup=[{"launch": "prepare", "args": ["w", "n"]}])
    prepared, answered = timed.sweep(params={"bug": [0, 1]})
    assert prepared.status == "ok" and any(text.startswith("setup reads the inputs") for text in prepared.warnings)
    assert answered.status == "wrong" and "replayed" in answered.message
    declared = timed.run(**{"kernel.buffers.w.redraw": False})
    assert declared.status == "ok" and not any("setup" in text for text in declared.warnings)
