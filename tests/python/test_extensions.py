"""PyTorch's extensions in CUDA C++. A build takes most of a minute, so each holds several functions."""

from tests.support import assert_ok, needs, statuses

pytestmark = needs("torch", "ninja")

SOURCE = """
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/types.h>

__device__ float factor = 2;

template <class T>
__global__ void scale(const T* x, T* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = factor * x[i];  // the store
}

torch::Tensor twice(const torch::Tensor& x, int missing) {
  TORCH_CHECK(x.is_cuda() && x.device().type() == torch::kCUDA && !x.is_cpu(), "x must be on the GPU");
  const c10::cuda::CUDAGuard guard(x.device());
  auto y = torch::empty({x.numel() - missing}, x.options().device(torch::kCUDA));
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "twice", [&] {
    scale<<<(x.numel() + 255) / 256, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return torch::constant_pad_nd(y, {0, missing});
}
"""


def line_of(path, text):
    return f"{path.name}:{next(at for at, line in enumerate(path.read_text().splitlines(), 1) if text in line)}"


def test_load_inline(project):
    project.python_kernel(f"""
from torch.utils.cpp_extension import load_inline
source = '''{SOURCE}'''
extension = load_inline("twice", "torch::Tensor twice(const torch::Tensor&, int);", source, functions=["twice"])
def right(x, y): return extension.twice(x, 0)
def short(x, y): return extension.twice(x, 1)
def halves(x, y): return extension.twice(x.half(), 0)
def hides(x, y):
    try:
        return short(x, y)
    except Exception:
        return 2 * x
""")
    rows = project.ways("short", "right", "halves", "hides")
    assert statuses(rows) == {"short": "wrong", "right": "ok", "halves": "error", "hides": "wrong"}
    assert line_of(project.root / "conf/kernel/k_steps.py", "the store") in rows["short"].message
    assert rows["right"].watched and [step["name"] for step in rows["right"].steps] == ["by_way", "scale"]
    assert rows["right"].depends_on.tolist() == ["k.py", "k_steps.py"]


def test_a_call_that_takes_and_returns_tensors(anywhere):
    steps = [{"call": "twice", "args": ["x", "max(bug, 0)"]}]
    anywhere.kernel(SOURCE, steps=steps, defines=None)
    row = anywhere.broken()
    assert row.status == "wrong"
    assert anywhere.backend == "cuda" or line_of(anywhere.root / "conf/kernel/k.cu", "the store") in row.message
    assert_ok(anywhere.run(**{"kernel.buffers.x.dtype": "f64", "kernel.buffers.y.dtype": "f64"}))
    anywhere.kernel(SOURCE, steps=[{"call": "twice", "args": ["x"]}], defines=None)
    assert "more numbers than args has" in anywhere.run().message
