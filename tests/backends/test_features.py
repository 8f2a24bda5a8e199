"""The parts of CUDA that the emulator takes from nvcc's PTX, and from its stand-in for the runtime."""

import pytest

from tests.support import DOUBLE, INDEX, SIGNATURE

SIZE = {"size": 1024}
CALL = [{"call": "run", "args": ["x", "y", "n"]}]
RUN = "void run(const float* x, float* y, int n)"
MIRRORED = "def reference(x): return x[::-1]"


def assert_ok(project, **keys):
    for row in project.sweep(**{**SIZE, **keys}):
        assert row.status == "ok", row.message


def test_cubs_warp_block_and_device_algorithms(anywhere):
    anywhere.kernel(
        f"""#include <cub/block/block_radix_sort.cuh>
        #include <cub/device/device_scan.cuh>
        #include <cub/warp/warp_reduce.cuh>
        __global__ void k(const float* x, float* y) {{
            using Sort = cub::BlockRadixSort<float, 128, 2>; using Sum = cub::WarpReduce<float>;
            __shared__ Sort::TempStorage sorting; __shared__ Sum::TempStorage summing[4];
            {INDEX} float keys[] = {{x[2 * i], x[2 * i + 1]}};
            Sort(sorting).Sort(keys);
            y[2 * i] = keys[0], y[2 * i + 1] = __shfl_sync(~0u, Sum(summing[threadIdx.x / 32]).Sum(keys[1]), 0);
        }}
        {RUN} {{
            void* storage = nullptr; size_t bytes;
            k<<<n / 256, 128>>>(x, y);
            cub::DeviceScan::InclusiveSum(storage, bytes, y, y, n); cudaMalloc(&storage, bytes);
            cub::DeviceScan::InclusiveSum(storage, bytes, y, y, n); cudaFree(storage);
        }}""",
        """
        def reference(x):
            y = np.sort(x.reshape(-1, 256)).reshape(-1, 32, 2).astype("f8")
            y[..., 1] = y[..., 1].sum(1, keepdims=True)
            return y.cumsum()
        """,
        steps=CALL,
    )
    assert_ok(anywhere, size="64K")


def test_libcu_barriers_pipelines_and_atomics(anywhere):
    anywhere.kernel(
        f"""#include <cooperative_groups.h>
        #include <cuda/atomic>
        #include <cuda/pipeline>
        #pragma nv_diag_suppress static_var_with_dynamic_init
        {SIGNATURE} {{
            __shared__ alignas(16) float tiles[3][256]; __shared__ int count;
            __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
            __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
            const auto block = cooperative_groups::this_thread_block();
            {INDEX} const int t = threadIdx.x;
            if (!t) init(&barrier, 256), count = 0;
            auto pipeline = cuda::make_pipeline(block, &state);
            cuda::memcpy_async(block, tiles[2], x + i - t, cuda::aligned_size_t<16>(1024), barrier);
            cuda::atomic_ref<int, cuda::thread_scope_block>(count).fetch_add(1);
            barrier.arrive_and_wait();
            float sum = tiles[2][255 - t] + count;
            for (int round = 0; round < 5; ++round) {{
                pipeline.producer_acquire();
                cuda::memcpy_async(block, tiles[round % 2], x + round % 4 * 256, 1024, pipeline);
                pipeline.producer_commit();
                if (round) pipeline.consumer_wait(), sum += tiles[~round & 1][255 - t], pipeline.consumer_release();
            }}
            pipeline.consumer_wait(), pipeline.consumer_release();
            y[i] = sum;
        }}""",
        "def reference(x): x = x.reshape(4, 256)[:, ::-1]; return x + x.sum(0) + 256",
    )
    assert_ok(anywhere, **({"arch": ["sm_75", "sm_80", "sm_90"]} if anywhere.backend == "emulator" else {}))


def test_groups_of_coalesced_threads_and_of_several_warps(anywhere):
    anywhere.kernel(
        f"""#include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        namespace cg = cooperative_groups;
        {SIGNATURE} {{
            {INDEX} const auto block = cg::this_thread_block();
            const auto odd_or_even = cg::binary_partition(cg::tiled_partition<32>(block), i % 2);
            y[i] = cg::reduce(odd_or_even, x[i], cg::greater<float>());
            y[i] += cg::reduce(cg::tiled_partition<128>(block), x[i], cg::plus<float>());
            if (i % 4 == 0) y[i] += cg::coalesced_threads().size() > 8;
        }}""",
        """
        def reference(x):
            return np.tile(x.reshape(-1, 16, 2).max(1), 16).ravel() + x.reshape(-1, 128).sum(1).repeat(128)
        """,
    )
    assert_ok(anywhere)


def test_wmma_fragments(anywhere):
    anywhere.kernel(
        """#include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void k(const half* x, float* y) {
            fragment<matrix_a, 16, 16, 16, half, row_major> a; fragment<matrix_b, 16, 16, 16, half, row_major> b;
            fragment<accumulator, 16, 16, 16, float> c;
            const int top = threadIdx.x / 64 * 16 * 32, left = threadIdx.x / 32 % 2 * 16;
            fill_fragment(c, 0);
            for (int k = 0; k < 32; k += 16) {
                load_matrix_sync(a, x + top + k, 32), load_matrix_sync(b, x + k * 32 + left, 32), mma_sync(c, a, b, c);
            }
            for (float& each : c.x) each *= 2;
            store_matrix_sync(y + top + left, c, 32, BUG == 1 ? mem_col_major : mem_row_major);
        }""",
        "def reference(x): x = x.reshape(32, 32).astype('f8'); return 2 * x @ x",
        buffers={"x": {"role": "in", "dtype": "float16"}, "y": {"role": "out"}},
        step={"block": 128, "grid": 1, "args": ["x", "y"]},
    )
    assert anywhere.broken(**SIZE).status == "wrong"


def test_host_code_launches_clusters_and_cooperative_grids(anywhere):
    anywhere.kernel(
        f"""#include <cooperative_groups.h>
        namespace cg = cooperative_groups;
        __global__ void swap_blocks(const float* x, float* y) {{
            __shared__ float held[64]; const auto cluster = cg::this_cluster(); {INDEX}
            cluster.sync();
            *cluster.map_shared_rank(held + threadIdx.x, cluster.num_blocks() - 1 - cluster.block_rank()) = x[i];
            cluster.sync();
            y[i] = held[threadIdx.x];
        }}
        __global__ void mirror(float* y, int n) {{
            {INDEX} const float far = y[n - 1 - i];
            cg::this_grid().sync();
            y[i] = far;
        }}
        {RUN} {{
            cudaLaunchAttribute cluster = {{cudaLaunchAttributeClusterDimension}};
            cluster.val.clusterDim = {{4, 1, 1}};
            cudaLaunchConfig_t config = {{n / 64, 64, 0, nullptr, &cluster, 1}};
            cudaLaunchKernelEx(&config, swap_blocks, x, y);
            void* arguments[] = {{&y, &n}};
            cudaLaunchCooperativeKernel((void*)mirror, n / 64, 64, arguments);
        }}""",
        "def reference(x): return x.reshape(-1, 4, 64)[:, ::-1].ravel()[::-1]",
        steps=CALL,
    )
    assert_ok(anywhere, size="8K")


def test_a_block_stores_to_another_that_waits_on_its_mbarrier(anywhere):
    anywhere.kernel(
        f"""#include <cooperative_groups.h>
        #include <cuda/ptx>
        namespace ptx = cuda::ptx;
        __cluster_dims__(2) {SIGNATURE} {{
            __shared__ float held[256]; __shared__ uint64_t full; {INDEX}
            const auto cluster = cooperative_groups::this_cluster(); const int other = cluster.block_rank() ^ 1;
            if (!threadIdx.x) ptx::mbarrier_init(&full, 256);
            cluster.sync();
            ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared, &full, 4);
            float* to = cluster.map_shared_rank(held + threadIdx.x, other);
            ptx::st_async(to, x[i], cluster.map_shared_rank(&full, other));
            while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &full, 0)) {{}}
            y[i ^ 256] = 2 * held[threadIdx.x];
            cluster.sync();
        }}"""
    )
    assert_ok(anywhere)


def test_threads_and_blocks_that_wait_for_each_other_make_progress(anywhere):
    anywhere.kernel(
        f"""__global__ void k(const float* x, float* y, float* all, int* count, int n) {{
            __shared__ volatile int flag; __shared__ float factor;
            {INDEX}
            if (!threadIdx.x) flag = 0;
            __syncthreads();
            if (threadIdx.x == 64) factor = 1, __threadfence_block(), flag = 1;
            while (!flag) {{}}
            __threadfence_block();
            all[i] = factor * x[i];
            __threadfence(); __syncthreads();
            if (!threadIdx.x) for (atomicAdd(count, 1); atomicAdd(count, 0) < gridDim.x;) {{}}
            __syncthreads();
            y[i] = all[n - 1 - i];
        }}""",
        MIRRORED,
        buffers={
            "x": {"role": "in"},
            "y": {"role": "out"},
            "all": {"role": "scratch"},
            "count": {"role": "scratch", "shape": [1], "dtype": "int32"},
        },
        steps=[{"zero": "count"}, {"launch": "k", "args": ["x", "y", "all", "count", "n"]}],
    )
    assert_ok(anywhere, size=[512, 100 * 256])


def test_named_barriers_hand_work_from_one_warp_to_others(anywhere):
    anywhere.kernel(
        f"""{SIGNATURE} {{
            __shared__ float held[32];
            for (int first = 0; first < n; first += 32) {{
                if (threadIdx.x < 32) {{
                    if (first) asm volatile("bar.sync 2, 64;" ::: "memory");
                    held[threadIdx.x] = x[first + threadIdx.x];
                    asm volatile("bar.arrive 1, 64;" ::: "memory");
                }} else if (threadIdx.x < 64) {{
                    asm volatile("bar.sync 1, 64;" ::: "memory");
                    y[n - 64 - first + threadIdx.x] = held[63 - threadIdx.x];
                    if (first + 32 < n) asm volatile("bar.arrive 2, 64;" ::: "memory");
                }}
            }}
        }}""",
        MIRRORED,
        step={"grid": 1},
    )
    assert_ok(anywhere)


def test_calls_pointers_and_memory_of_every_kind(anywhere):
    anywhere.kernel(
        f"""struct Shape {{ __device__ virtual float area(float side) const = 0; }};
        struct Square : Shape {{ __device__ float area(float side) const override {{ return side * side; }} }};
        struct Half : Shape {{ __device__ float area(float side) const override {{ return side * side / 2; }} }};
        struct Three {{ float at[3]; }};
        __device__ __noinline__ Three turned(Three v, int by) {{
            return by ? turned({{v.at[1], v.at[2], v.at[0]}}, by - 1) : v;
        }}
        __device__ float table[] = {{1, 2, 3}}, *second = table + 1;
        __managed__ float offset;
        __global__ void k(const float* x, float* y, const __grid_constant__ Three given, const float* pinned) {{
            {INDEX} const Square square; const Half half; const Shape* shapes[] = {{&square, &half}};
            float* own = new float(turned(given, i % 5).at[i % 3]);
            y[i] = shapes[i % 2]->area(x[i]) + *own + *second + offset + *pinned + (i < 3 ? given.at + i : table)[0];
            delete own;
        }}
        {RUN} {{
            float* pinned; cudaMallocHost(&pinned, 4); cudaDeviceSynchronize();
            *pinned = 100, offset = 1000;
            k<<<n / 64, 64>>>(x, y, {{10, 20, 30}}, pinned);
            cudaDeviceSynchronize(); cudaFreeHost(pinned);
        }}""",
        """
        def reference(x, n):
            i = np.arange(n)
            return x * x / (1 + i % 2) + 10 * ((i % 5 + i % 3) % 3 + 1) + 1102 + np.where(i < 3, 10 * i + 10, 1)
        """,
        steps=CALL,
        tolerance={"rtol": 1e-6},
    )
    assert_ok(anywhere, size=256)


def test_casts_and_shifts_are_a_gpus(anywhere):
    anywhere.kernel(
        f"""__global__ void k(const float* x, unsigned* y, int n) {{
            {INDEX} y[i] = min(unsigned(x[i] * 10), 9u) + (0x100u << i % 64);
        }}""",
        "def reference(x, n): return (x * 10).clip(0, 9).astype('u4') + (0x100 << np.arange(n) % 64).astype('u4')",
        buffers={"x": {"role": "in", "init": "normal"}, "y": {"role": "out", "dtype": "uint32"}},
    )
    assert_ok(anywhere)


@pytest.mark.parametrize(
    "flags",
    [
        ["-std=c++11", "-x", "cu"],
        ["--std", "c++20", "-G"],
        ["-rdc=true", "--use_fast_math", "--default-stream=per-thread"],
    ],
)
def test_flags_mean_what_they_mean_to_nvcc(anywhere, flags):
    source = f"{DOUBLE}\n{RUN} {{ cudaMemsetAsync(y, 0, 4 * n); k<<<n, 1>>>(x, y, n); }}"
    anywhere.kernel(source, flags=flags, steps=[{"launch": "k", "args": ["x", "y", "n"]}, *CALL])
    assert_ok(anywhere)


def test_host_code_cannot_follow_a_device_pointer(anywhere):
    anywhere.kernel(
        f"""#include <vector>
        {RUN} {{
            std::vector<float> copy(n);
            cudaMemcpy(copy.data(), x, 4 * n, cudaMemcpyDeviceToHost);
            for (int i = 0; i < n; ++i) copy[i] = 2 * (BUG == 1 ? x[i] : copy[i]);
            cudaMemcpy(y, copy.data(), 4 * n, cudaMemcpyDefault);
        }}""",
        steps=CALL,
    )
    row = anywhere.broken()
    assert row.status == "crashed"
    assert anywhere.backend == "cuda" or "host code touches byte 0 of x" in row.message


def test_what_the_emulator_lacks_is_skipped_by_name_and_only_if_it_is_reached(project):
    project.kernel(
        f"""extern "C" {{ int cublasSscal_v2(); int cufftExecC2C(); }}
        __global__ void k(const float* x, float* y, int n, int bug) {{
            {INDEX}
            if (bug == 1) y[i] = tex2Dgather<float4>(0, i, i).x;
            if (bug == 2) asm volatile("mov.u32 %0, %%pm0;" : "=r"(i));
            y[i] += 2 * x[i];
        }}
        void run(const float* x, float* y, int n, int bug) {{
            cudaGraph_t graph;
            if (bug > 2) bug == 3 ? cublasSscal_v2() : bug == 4 ? cufftExecC2C() : cudaGraphCreate(&graph, 0);
            k<<<n, 1>>>(x, y, n, bug);
        }}""",
        defines=None,
        link=["cublas", "cufft"],
        steps=[{"zero": "y"}, {"call": "run", "args": ["x", "y", "n", "bug"]}],
    )
    expected = [
        "tld4.r.2d.v4.f32.f32 at conf/kernel/k.cu:4",
        "%pm0 at conf/kernel/k.cu:5",
        "cuBLAS",
        "cuFFT",
        "cudaGraphCreate",
    ]
    for row, words in zip(project.broken(bugs=5), expected, strict=True):
        assert row.status == "skipped" and words in row.message, row.message


@pytest.mark.parametrize("linked", [False, True])
def test_host_code_encodes_a_tensor_map(anywhere, linked):
    source = """#include <cuda.h>
      #define PTX(text, ...) asm volatile(text :: __VA_ARGS__ : "memory")
      __global__ void k(const __grid_constant__ CUtensorMap map, float* y) {
        __shared__ alignas(128) float box[8][32]; __shared__ long long word;
        const unsigned full = __cvta_generic_to_shared(&word), to = __cvta_generic_to_shared(box);
        if (!threadIdx.x) {
          PTX("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;", "r"(full));
          PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 1024;", "r"(full));
          PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, 0}], [%3];",
              "r"(to), "l"(&map), "r"(32 * blockIdx.x), "r"(full));
        }
        __syncthreads();
        PTX("{.reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra L;}", "r"(full));
        for (int row = 0; row < 8; ++row) y[128 * row + 32 * blockIdx.x + threadIdx.x] = 2 * box[row][threadIdx.x];
      }
      cudaError_t run(float* x, float* y, int bug) {
      #if LINKED
        auto encode = cuTensorMapEncodeTiled;
      #else
        decltype(&cuTensorMapEncodeTiled) encode;
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault);
      #endif
        alignas(64) CUtensorMap map;
        const cuuint64_t extents[] = {bug == 1 ? 124u : 128u, 8}, stride = bug == 2 ? 508 : 512;
        const cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
        if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, x, extents, &stride, box, steps, {}, {}, {}, {}))
          return cudaErrorInvalidValue;
        k<<<4, 32>>>(map, y);
        return cudaSuccess;
      }"""
    steps = [{"call": "run", "args": ["x", "y", "bug"]}]
    anywhere.kernel(source, defines={"LINKED": linked}, steps=steps, link=["cuda"] * linked, default={"size": 1024})
    short, refused = anywhere.broken(bugs=2)
    assert short.status == "wrong" and "returned 1" in refused.message
