"""PyTorch's own kernels are right, by the default tolerance against their float64 selves. Their twins are not."""

import pytest

import runner

torch = pytest.importorskip("torch")
F = torch.nn.functional

DTYPES = ["float32", "float16", "bfloat16"]


def attention(q, k, v, fault=None):
    if fault == "mask":
        mask = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device).tril(1)
        return F.scaled_dot_product_attention(q, k, v, mask)
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=q.shape[-1] ** -0.5 * (1.03 if fault else 1))


def full_attention(q, k, v, fault=None):
    keys = slice(None, -8 if fault else None)
    return F.scaled_dot_product_attention(q, k[..., keys, :], v[..., keys, :])


def layer_norm(x, weight, bias, fault=None):
    return F.layer_norm(x, x.shape[-1:], weight * (1.03 if fault else 1), bias)


def rms_norm(x, weight, fault=None):
    return F.rms_norm(x, x.shape[-1:], weight * (1.03 if fault else 1), 1e-6)


def group_norm(x, weight, bias, fault=None):
    return F.group_norm(x, 4, weight * (1.03 if fault else 1), bias)


def batch_norm(x, weight, bias, fault=None):
    return F.batch_norm(x, None, None, weight * (1.03 if fault else 1), bias, training=True)


def softmax(x, fault=None):
    return (x * (1.03 if fault else 1)).softmax(-1)


def cross_entropy(x, fault=None):
    labels = torch.arange(len(x), device=x.device) * 7 % x.shape[1]
    return F.cross_entropy(x, labels, reduction="none") * (1.03 if fault else 1)


def convolution(x, weight, fault=None):
    channels = slice(None, -1 if fault else None)
    return F.conv2d(x[:, channels], weight[:, channels], padding=1)


def product(a, b, fault=None):
    depth = slice(None, -8 if fault else None)
    return a[:, depth] @ b[depth]


# Each with its inputs' shapes, on a GPU and without one, and its faults.
OPERATORS = {
    attention: ([(2, 4, 1024, 64)] * 3, [(1, 2, 256, 32)] * 3, ["scale", "mask"]),
    full_attention: ([(1, 4, 512, 128)] * 3, [(1, 2, 128, 32)] * 3, ["tail"]),
    layer_norm: ([(512, 1024), (1024,), (1024,)], [(16, 256), (256,), (256,)], ["scale"]),
    rms_norm: ([(512, 1024), (1024,)], None, ["scale"]),
    group_norm: ([(8, 32, 16, 16), (32,), (32,)], None, ["scale"]),
    batch_norm: ([(8, 32, 16, 16), (32,), (32,)], None, ["scale"]),
    softmax: ([(256, 4000)], [(32, 400)], ["scale"]),
    cross_entropy: ([(256, 32000)], [(32, 4000)], ["scale"]),
    convolution: ([(4, 64, 28, 28), (32, 64, 3, 3)], None, ["tail"]),
    product: ([(256, 4096), (4096, 256)], [(32, 256), (256, 32)], ["tail"]),
}


def verdict(backend, operator, shapes, dtype, backward, fault):
    def call(arguments, fault):
        if not backward:
            return operator(*arguments, fault=fault)
        *leaves, incoming = arguments
        with torch.enable_grad():
            leaves = [leaf.detach().requires_grad_() for leaf in leaves]
            return torch.autograd.grad(operator(*leaves, fault=fault), leaves, incoming)

    def inputs():
        arguments = [torch.randn(shape) for shape in shapes]
        return [*arguments, torch.randn_like(operator(*arguments))] if backward else arguments

    return runner.bench(
        lambda *arguments: call(arguments, fault),
        inputs=inputs,
        reference=lambda *arguments: call([argument.double() for argument in arguments], None),
        dtype=dtype,
        backend=backend,
        reference_on="gpu",
        **{"timing.samples": 3},
    ).iloc[0]


@pytest.mark.parametrize("backward", [False, True], ids=["forward", "backward"])
@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.__name__)
def test_an_operator_is_ok_and_its_faulty_twins_are_wrong(anywhere, operator, backward):
    on_gpu, on_cpu, faults = OPERATORS[operator]
    if not (shapes := on_gpu if anywhere.backend == "cuda" else on_cpu):
        pytest.skip("on the CPU, PyTorch rounds its sums to 16 bits")
    rows = {
        (dtype, fault): verdict(anywhere.backend, operator, shapes, dtype, backward, fault)
        for dtype in DTYPES
        for fault in [None, *faults]
    }
    misjudged = {
        key: (row.status, row.message) for key, row in rows.items() if row.status != ("wrong" if key[1] else "ok")
    }
    assert not misjudged


def bench(project, function, shapes, reference, **keys):
    def inputs():
        return [torch.randn(shape) for shape in shapes]

    return runner.bench(function, inputs=inputs, reference=reference, backend=project.backend, **keys).iloc[0]


def test_a_references_own_rounding_is_not_the_kernels_fault(project):
    def running_sum(x):
        total = torch.zeros_like(x[0])
        for row in x:
            total = total + row
        return total

    rows = [
        bench(project, lambda x, rows=rows: x[:rows].sum(0), [(1024, 64)], running_sum, dtype="bfloat16")
        for rows in (1024, 1000)
    ]
    assert [row.status for row in rows] == ["ok", "wrong"]


def test_a_reference_that_is_only_noise_leaves_a_row_unverified(project):
    def centred_mean(x):
        return F.layer_norm(x, (256,)).mean(1)

    noise, offset = (
        bench(project, lambda x, by=by: centred_mean(x) + by, [(64, 256)], lambda x: centred_mean(x.double()))
        for by in (0, 0.1)
    )
    assert noise.status == "unverified" and "rounding noise" in noise.message and offset.status == "wrong"


@pytest.mark.parametrize(("rows", "init"), [(1, None), (31, None), (300, "large"), (300, "equal")])
def test_so_do_terms_that_cancel_whatever_the_inputs(project, rows, init):
    # The slope of x / |x|, which is nearly all rounding in float32.
    def slope(x):
        return (scale := (x * x + 1e-6).rsqrt()) - x * x * scale**3

    def regrouped(x, by):
        return (scale := (x * x + 1e-6).rsqrt()) * (1 - (x * scale) ** 2 * by)

    right, off = (
        bench(project, lambda x, by=by: regrouped(x, by), [(rows,)], slope, init=init).status for by in (1, 0.97)
    )
    assert right in ("ok", "unverified") and off == "wrong"


def test_a_few_values_at_a_jump_do_not_excuse_the_rest(project):
    def steps(x):
        return (x * 50).floor().remainder(2)

    assert bench(project, lambda x: 0.97 * steps(x), [(2**18,)], steps).status == "wrong"


def test_a_random_reference_leaves_a_row_unverified(project):
    row = bench(project, lambda x: F.dropout(x, 0.5), [(1000,)], lambda x: F.dropout(x, 0.5))
    assert row.status == "unverified" and "random" in row.message
