"""PyTorch code that says "cuda" runs unchanged without a GPU, and sees what it would see with one."""

import pytest

from tests.python.test_triton import KERNELS
from tests.support import assert_ok, needs

pytestmark = needs("torch", "triton")

WAYS = """
DEVICE = triton.runtime.driver.active.get_active_torch_device()
ONE = torch.ones(1).cuda() * 1
assert torch.cuda.is_available() and ONE.is_cuda and ONE.device == DEVICE

def places(x, y):
    assert x.is_cuda and not x.is_cpu and x.device.type == "cuda" and x.get_device() == 0
    made = [torch.zeros(1, device=where) for where in ("cuda", "cuda:0", 0, x.device)]
    made += [x.new_ones(1), torch.ones_like(x), torch.tensor([1.0]).to(x), torch.ones(1).to("cuda", torch.half), x + 1]
    made += [torch.nn.Linear(2, 2).cuda().weight, torch.nn.Linear(2, 2, device="cuda").bias, torch.arange(3).type_as(x)]
    with torch.device("cuda"):
        made.append(torch.empty(1))
    assert all(tensor.is_cuda for tensor in made)
    assert not any(tensor.is_cuda for tensor in (torch.ones(1), x.cpu(), x.to("cpu"), torch.as_tensor([1])))
    return doubled(torch.from_numpy(x.cpu().numpy()).to(DEVICE) * ONE)

def streams(x, y):
    side, start, end = torch.cuda.Stream(), torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.device(x.device), torch.cuda.stream(side):
        out = doubled(x)
    torch.cuda.current_stream().wait_stream(side)
    end.record()
    torch.cuda.synchronize()
    assert isinstance(side, torch.cuda.Stream) and not start.elapsed_time(end) <= 0
    return out

def properties(x, y):
    own = torch.cuda.get_device_properties(x.device)
    tritons = triton.runtime.driver.active.utils.get_device_properties(DEVICE.index)
    assert own.multi_processor_count == tritons["multiprocessor_count"]
    assert divmod(triton.runtime.driver.active.get_current_target().arch, 10) == torch.cuda.get_device_capability()
    return doubled(x) + 0 * torch.rand(1, device="cuda", generator=torch.Generator("cuda").manual_seed(1))

def autocast(x, y):
    with torch.autocast("cuda"):
        assert (x[None] @ x[:, None]).dtype == torch.half
    return doubled(x)

class Twice(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())

    @staticmethod
    def backward(ctx, gradient):
        assert gradient.is_cuda
        return doubled(gradient + torch.zeros(1, device="cuda"))

def backward(x, y): return torch.autograd.grad(Twice.apply(leaf := x.clone().requires_grad_()), leaf, x)

@torch.library.custom_op("tests::doubled", mutates_args=(), device_types="cuda")
def operator(x: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda
    return doubled(x + torch.zeros(1, device="cuda"))

operator.register_kernel("cpu")(lambda x: 3 * x)
operator.register_fake(lambda x: torch.empty_like(x))

def custom_op(x, y): return torch.ops.tests.doubled(x)
def compiled(x, y): return torch.compile(lambda x: doubled(x * torch.ones(1, device="cuda")), backend="aot_eager")(x)
"""


def test_a_step(anywhere):
    anywhere.python_kernel(KERNELS + WAYS)
    assert_ok(
        *anywhere.ways("places", "streams", "properties", "autocast", "backward", "custom_op", "compiled").values()
    )


SCRIPT = f"""
import torch
import runner
START
{KERNELS}
@torch.library.custom_op("script::doubled", mutates_args=(), device_types="cuda")
def operator(x: torch.Tensor) -> torch.Tensor:
    return doubled(x)

def reference(x):
    assert not x.is_cuda and not (x + x).is_cuda
    return x + x

for function in (operator, lambda x: torch.ops.script.doubled(x * WEIGHT)):
    row = runner.bench(function, lambda: [torch.randn(1000, device="cuda")], reference).iloc[0]
    print(row.status, row.watched, row.message if row.status != "ok" else "")
"""


@pytest.mark.parametrize("start", ["WEIGHT = 1", "runner.emulate_cuda(); WEIGHT = torch.ones(1).cuda()"])
def test_a_script(anywhere, start):
    anywhere.write("script.py", SCRIPT.replace("START", start))
    out, errors = anywhere.spawn("script.py").communicate()
    assert out.split() == ["ok", "True"] * 2, out + errors
