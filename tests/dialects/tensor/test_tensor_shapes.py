"""Views, movement, creation, reductions and indexed operations."""

import math

import pypto
import pytest
import torch
import torch.nn.functional as F


@pytest.mark.parametrize(
    "expression",
    [
        lambda x: x[1:3, 2:, :4],
        lambda x: x[-1],
        lambda x: x[..., -3:-1],
        lambda x: x[1, :, 2],
        lambda x: x.reshape([-1, 6]),
        lambda x: x[:, 1:3].reshape([8, 6]),
        lambda x: x.transpose(0, -1),
        lambda x: x.permute([1, 2, 0]),
        lambda x: x.unsqueeze(-2).clone(),
        lambda x: (x.sum(1), x.amax(0, True), x.amin(-1)),
        lambda x: x[0, 0].sum(0),
        lambda x: (x.cumsum(1), x.cumprod(-1)),
        lambda x: (x.var(), x.var([0, 2], correction=0, keepdim=True), x.var(1)),
        lambda x: (x.tril(1), x.triu(-2), x.clone().tril_(), x.clone().fill_(3.0)),
        lambda x: (x.softmax(1), x.softmax(-1)),
    ],
)
def test_as_torch(agrees, expression):
    agrees(expression, expression, torch.randn(4, 5, 6))


def test_positions_and_products(agrees):
    x = torch.randint(0, 5, (3, 40)).float()
    agrees(lambda x: (x.argmax(0), x.argmin(1)), lambda x: (x.argmax(0).int(), x.argmin(1).int()), x)
    agrees(lambda x: pypto.prod(x, 0), lambda x: x.prod(0), x)
    agrees(lambda x: pypto.cumsum(x, 1), lambda x: x.cumsum(1), x.short())
    for descending in (False, True):
        values, order = x.sort(dim=-1, descending=descending, stable=True)
        agrees(lambda x, descending=descending: pypto.argsort(x, -1, descending), order.int(), x)
        agrees(lambda x, descending=descending: x.topk(7, -1, descending), (values[:, :7], order[:, :7].int()), x)


def test_sort_records(agrees):
    def records(x, first):
        values, order = x.sort(descending=True)
        return torch.stack([values.view(torch.int32), order.int() + first], -1).flatten(1)

    def bits(x):
        return pypto.view(x, dtype=pypto.DT_INT32)

    x = torch.randn(3, 40)
    agrees(lambda x: bits(x.sort32(100)), torch.cat([records(x[:, :32], 100), records(x[:, 32:], 132)], 1), x)
    agrees(lambda x: bits(x.sort32().mrgsort(32)), records(x, 0), x)


def test_hifloat8_travels_as_uint8():
    @pypto.jit
    def widen(x: pypto.Tensor([], pypto.DT_HF8), out: pypto.Tensor()):
        out[:] = pypto.cast(x, pypto.DT_FP32)

    out = torch.empty(3, device="npu")
    widen(torch.tensor([0x00, 0x08, 0x88], dtype=torch.uint8).npu(), out)
    assert out.tolist() == [0, 1, -1]


def test_reductions_skip_padding(agrees):
    def ragged(x):
        part = pypto.view(x, [4, 16], [0, 2], valid_shape=[4, 3])
        return part.sum(1), part.amax(1), part.var(1), part.softmax(1)[:, :3], part.topk(2)[0]

    def oracle(x):
        part = x[:, 2:5]
        return part.sum(1), part.amax(1), part.var(1), part.softmax(1), part.topk(2)[0]

    agrees(ragged, oracle, -torch.rand(4, 8))


def test_valid_shapes(agrees):
    x = torch.randn(5, 6)

    def filled(operation):
        return lambda *inputs: pypto.fillpad(operation(*inputs), "constant", -math.inf)

    def narrow(x):
        return pypto.view(x, [4, 4], [0, 0], valid_shape=[1, 2])

    def padded(part, rows, columns):
        return F.pad(part, (0, columns - part.shape[1], 0, rows - part.shape[0]), value=-math.inf)

    agrees(filled(lambda x: pypto.view(x, [4, 4], [3, 3]) + 1), padded(x[3:, 3:] + 1, 4, 4), x)
    agrees(filled(lambda x: pypto.view(narrow(x), [4, 4], [0, 0], valid_shape=[3, 3])), padded(x[:3, :3], 4, 4), x)
    agrees(filled(lambda x: pypto.reshape(x, [3, 10], valid_shape=[2, 4])), padded(x.view(3, 10)[:2, :4], 3, 10), x)
    agrees(filled(lambda x: x[:, :1].expand_clone([5, 4], valid_shape=[5, 2])), padded(x[:, [0, 0]], 5, 4), x)
    agrees(filled(lambda: pypto.full([2, 2], 1, pypto.DT_FP32, valid_shape=[1, 2])), padded(torch.ones(1, 2), 2, 2))


def test_rearranging(agrees):
    x, y = torch.randn(3, 8), torch.randn(3, 8)
    stream = torch.stack([x, y], -1).flatten(1)
    agrees(lambda x, y: pypto.concat([x, y[:, :3], x], -1), torch.cat([x, y[:, :3], x], -1), x, y)
    agrees(lambda x: pypto.pad(x, (0, 2, 0, 1), value=7), F.pad(x, (0, 2, 0, 1), value=7), x)
    agrees(pypto.interleave, stream.chunk(2, -1), x, y)
    agrees(pypto.deinterleave, (x, y), stream)
    agrees(pypto.deinterleave, (x, y), *(half.contiguous() for half in stream.chunk(2, -1)))
    agrees(lambda x: (x.gathermask(2), x.gathermask(5), x.gathermask(7)), (x[:, 1::2], x[:, 2::4], x), x)
    agrees(pypto.pack, x.view(torch.uint8).flatten(), x)
    agrees(lambda x: pypto.unpack(x, pypto.DT_FP32), x.flatten(), x.view(torch.uint8).flatten())
    agrees(lambda x: pypto.view(x.transpose(0, 1), dtype=pypto.DT_INT16), x.T.contiguous().view(torch.int16), x)


def test_creation(agrees):
    agrees(lambda: pypto.arange(5), torch.arange(5).int())
    agrees(lambda: pypto.arange(4.0, 1, -0.75), torch.arange(4.0, 1, -0.75))
    agrees(
        lambda: (pypto.zeros(2, 3), pypto.ones([4], dtype=pypto.DT_INT16)), (torch.zeros(2, 3), torch.ones(4).short())
    )
    agrees(lambda n: pypto.full([3], n[1], pypto.DT_FP16), torch.full((3,), 9).half(), torch.tensor([4, 9]).int())
    agrees(lambda x: pypto.one_hot(x, 6), lambda x: F.one_hot(x, 6), torch.randint(0, 6, (3, 4)))


def test_random_numbers(agrees):
    # The published first block of Philox 4x32-10 for a key and a counter of zero.
    words = torch.tensor([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])
    fractions = (words % 2**23) / 2**23
    agrees(lambda: pypto.uniform([2, 2], [0], [0, 0], [1], pypto.DT_FP32), fractions.view(2, 2), rtol=0, atol=0)
    agrees(lambda: pypto.uniform([3], [0], [0, 0], [1], pypto.DT_FP16), (words[:3] % 1024 / 1024).half())
    radius, angle = (-2 * fractions[::2].log()).sqrt(), 2 * math.pi * fractions[1::2]
    expected = torch.stack([radius * angle.sin(), radius * angle.cos()], 1).flatten()[:3]
    agrees(lambda: pypto.normal([3], [0], [0, 0], [3], pypto.DT_FP32), expected)

    def moments():
        numbers = pypto.normal([40_000], [2**40 + 7], [0, 2**63 + 1], [1], pypto.DT_FP32)
        return numbers.sum(0) / 40_000, numbers.var()

    agrees(moments, (torch.zeros(1), torch.ones(1)), atol=0.03, rtol=0)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_gather_and_scatter(agrees, dim):
    x, source = torch.randn(4, 5, 6), torch.randn(4, 5, 6)
    index = torch.rand(4, 4, 4).argsort(dim)[:3, :1, :2].contiguous()
    agrees(lambda x, i: x.gather(dim, i), lambda x, i: x.gather(dim, i), x, index)
    agrees(lambda x, i: x[dim:i], x.gather(dim, index), x, index.int())
    agrees(lambda x, i, s: x.scatter(dim, i, s), x.scatter(dim, index, source), x, index, source)
    agrees(lambda x, i, s: x.scatter(dim, i, s, reduce="add"), x.scatter_add(dim, index, source), x, index, source)
    tripled = x.scatter(dim, index, 3.0, reduce="multiply")
    agrees(lambda x, i: x.clone().scatter_(dim, i, 3.0, reduce="multiply"), tripled, x, index)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_whole_slices_by_index(agrees, dim):
    x, index = torch.randn(4, 5, 6), torch.tensor([3, 0, 3, 1, 2, 2])
    source = x.index_select(dim, index)
    agrees(lambda x, i: pypto.index_select(x, dim, i), source, x, index)
    agrees(lambda x, i: pypto.index_select(x, dim, i), source.unflatten(dim, (2, 3)), x, index.view(2, 3))
    expected = x.index_add(dim, index, source, alpha=2)
    for add in (pypto.index_add_ub, pypto.index_add__ub, pypto.index_add_):
        given = x.clone()
        agrees(lambda x, i, s, add=add: add(x, dim, i, s, alpha=2), expected, given, index, source)
        torch.testing.assert_close(given, x if add is pypto.index_add_ub else expected)


@pytest.mark.parametrize("accumulate", [False, True])
def test_index_put(agrees, accumulate):
    def put(x, i, j, values):
        pypto.index_put_(x, (i, j), values, accumulate)
        return x

    arguments = torch.randn(4, 5, 6), torch.tensor([3, 0, 1]), torch.tensor([4, 4, 0]), torch.randn(3, 6)
    agrees(put, lambda x, i, j, values: x.index_put_((i, j), values, accumulate), *arguments)
    with pytest.raises(RuntimeError, match="scatter index"):
        agrees(put, arguments[0], arguments[0], arguments[1], torch.tensor([4, 5, 0]), arguments[3])


@pytest.mark.parametrize("index", [[[1, 8], [4, 10]], [[7], [2], [0], [11]]])
@pytest.mark.parametrize("rank", [2, 4])
def test_scatter_update_writes_the_cache(agrees, rank, index):
    cache, rows, index = torch.randn(12, 3), torch.randn(4, 3), torch.tensor(index)
    expected = cache.index_copy(0, index.flatten(), rows)
    if rank == 4:
        cache, expected, rows = cache.view(2, 6, 1, 3), expected.view(2, 6, 1, 3), rows.view(*index.shape, 1, 3)
    agrees(lambda c, i, r: pypto.scatter_update(c, -2, i, r), expected, cache, index, rows)
    assert torch.equal(cache, expected)


def test_paged_gathers(agrees):
    inputs = torch.randn(6, 4), torch.tensor([[0, 4, 3]]).int(), torch.tensor([[0, 2, 1]]).int()
    expected = inputs[0][[0, 2, 5]]
    agrees(lambda *each: pypto.experimental.gather_in_ub(*each, 2, -2), expected, *inputs)
    agrees(lambda *each: pypto.experimental.gather_in_l1(*each, 2, 3, True, False), expected[:, :3], *inputs)

    def from_a_short_view(cache, *tables):
        return pypto.experimental.gather_in_ub(pypto.view(cache, [2, 3], [0, 1]), *tables, 2, -2)

    agrees(from_a_short_view, expected[:, 1:], *inputs)


def test_stores(agrees):
    def build(x):
        out = pypto.zeros(4, 6)
        pypto.assemble([(x, [0, 0]), (x, [2, 3])], out)
        pypto.atomic_add(x, [1, 1], out)
        out[3, 0:] = x[0]
        out[0, 5] = 7
        return out

    x, expected = torch.randn(2, 3), torch.zeros(4, 6)
    expected[:2, :3] = expected[2:, 3:] = x
    expected[1:3, 1:4] += x
    expected[3, :3], expected[0, 5] = x[0], 7
    agrees(build, expected, x)
