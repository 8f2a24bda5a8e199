"""What a host function can do to a GPU's context: use streams of its own, and change its settings."""

import pytest

from tests.support import DOUBLE, INDEX

pytestmark = pytest.mark.gpu

# A lower bound on a time is no judgement of speed: the kernel waits that long by the GPU's own clock.
SPIN_MS = 0.3
STREAMS = f"""
__global__ void slow(const float* x, float* y, int n) {{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < {int(SPIN_MS * 1e6)});
    {INDEX} if (i < n) y[i] = 2 * x[i];
}}
enum {{ OURS, SIDE, ONLY_FORKED, ONLY_JOINED, FORKED_AND_JOINED, NEW, PER_THREAD, DEFAULT, SYNCHRONISED }};
void run(cudaStream_t ours, const float* x, float* y, int n, int way) {{
    static cudaStream_t side;
    static cudaEvent_t event;
    if (!side || way == NEW) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    if (!event) cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    if (way == ONLY_FORKED || way == FORKED_AND_JOINED) cudaEventRecord(event, ours), cudaStreamWaitEvent(side, event);
    cudaStream_t chosen = way == OURS ? ours : way == PER_THREAD ? cudaStreamPerThread : way == DEFAULT ? 0 : side;
    slow<<<4, 256, 0, chosen>>>(x, y, n);
    if (way == ONLY_JOINED || way == FORKED_AND_JOINED) cudaEventRecord(event, side), cudaStreamWaitEvent(ours, event);
    if (way == SYNCHRONISED) cudaStreamSynchronize(side);
    if (way == NEW) cudaStreamDestroy(side);
}}
void streamless(const float* x, float* y, int n, int way) {{ run(0, x, y, n, way); }}
"""
SETTINGS = f"""
__global__ void k(const float* x, float* y, int n) {{ {INDEX} if (i < n) y[i] = 2 * x[i]; free(malloc(8)); }}
static int calls;
int look(cudaStream_t stream, int what) {{
    size_t heap, stack, persisting;
    cudaFuncCache cache;
    cudaStreamAttrValue attribute;
    cudaDeviceGetLimit(&heap, cudaLimitMallocHeapSize), cudaDeviceGetLimit(&stack, cudaLimitStackSize);
    cudaDeviceGetLimit(&persisting, cudaLimitPersistingL2CacheSize), cudaDeviceGetCacheConfig(&cache);
    cudaStreamGetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &attribute);
    size_t window = attribute.accessPolicyWindow.num_bytes;
    FILE* log = fopen("settings", "a");
    fprintf(log, "%d: %zu %zu %zu %d %zu %d\\n", what, heap, stack, persisting, cache, window, calls++);
    return fclose(log);
}}
int change(cudaStream_t stream, float* x, int what) {{
    cudaStreamAttrValue attribute{{}};
    attribute.accessPolicyWindow = {{x, 1024, 1.f, cudaAccessPropertyPersisting, cudaAccessPropertyStreaming}};
    if (what == 1) return cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20);
    if (what == 2) return cudaDeviceSetLimit(cudaLimitStackSize, 4096);
    if (what == 3) return cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 1 << 20);
    if (what == 4) return cudaDeviceSetCacheConfig(cudaFuncCachePreferL1);
    return what == 5 ? cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &attribute) : 0;
}}
"""


@pytest.mark.parametrize("call", ["run", "streamless"])
@pytest.mark.parametrize("stream", [False, True])
def test_work_on_any_stream_is_timed_in_full_and_held_unless_it_synchronises(on_gpu, call, stream):
    steps = [{"call": call, "args": ["x", "y", "n", "way"]}]
    on_gpu.kernel(STREAMS, steps=steps, params={"way": 0}, defines=None)
    rows = on_gpu.sweep(stream=stream, params={"way": range(9)})
    assert [(row.status, row.message) for row in rows] == [("ok", None)] * 9
    assert [row.param_way for row in rows if min(row.samples_ms) < 0.99 * SPIN_MS] == []
    assert [row.timing_method == "events, held" for row in rows] == [True] * 8 + [False]


@pytest.mark.parametrize("stream", [False, True])
def test_no_point_inherits_a_setting_or_a_static_variable(on_gpu, stream):
    setup = [{"call": "look", "args": ["what"]}, {"call": "change", "args": ["x", "what"]}]
    on_gpu.kernel("#include <stdio.h>\n" + SETTINGS, setup=setup, params={"what": 0}, defines=None)
    rows = on_gpu.sweep(stream=stream, params={"what": range(1, 7)})
    assert [(row.status, row.message) for row in rows] == [("ok", None)] * 6
    first, *later = [line.split() for line in (on_gpu.root / "settings").read_text().splitlines()]
    # The first point, if it is loaded again, still has its own heap, which the driver does not take back.
    later = [line for line in later if line != ["1:", str(64 << 20), *first[2:]]]
    assert len({line[0] for line in [first, *later]}) == 6 and first[-1] == "0"
    assert all(line[1:] == first[1:] for line in later)


def test_memory_that_calls_never_free_does_not_run_out(on_gpu):
    leak = (
        "int leak() { size_t free, all; void* lost; cudaMemGetInfo(&free, &all); return cudaMalloc(&lost, all / 3); }"
    )
    on_gpu.kernel(f"{DOUBLE}\n{leak}", setup=[{"call": "leak"}])
    assert [row.status for row in on_gpu.sweep(size=[1, 2, 3, 4])] == ["ok"] * 4
