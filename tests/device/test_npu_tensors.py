"""Tensors on the simulated device give the CPU's values, and keep their device."""

import copy
import io
import pickle

import numpy as np
import pytest

torch = pytest.importorskip("torch")
torch_npu = pytest.importorskip("torch_npu")
functional = torch.nn.functional


def assigned(x):
    y = x.clone()
    y[1] = 2.0
    y[y > 1] = -1
    y[[0, 2], 1:3] += x[:2, :2]
    return y


EXPRESSIONS = {
    "arithmetic": lambda x: (x * 2 + x.exp()).sum(0) / torch.tensor(3.0),
    "numbers": lambda x: (x % 0.3).copysign(-1) + (x.int() & 1) + (x.long() << 2) + torch.xlogy(2, x.abs()),
    "views": lambda x: x.T[1:, ::2].unfold(0, 2, 1).reshape(-1).view(torch.int32),
    "assignment": assigned,
    "several results": lambda x: torch.cat([part.float() for part in x.topk(2)]),
    "value-dependent shape": lambda x: x.nonzero(),
    "empty out": lambda x: torch.add(x, 1, out=x.new_empty(0)),
    "no elements": lambda x: x[:0] @ x,
    "growing": lambda x: x.clone().resize_(40)[:16],
    "conjugate": lambda x: torch.complex(x, x).conj() * 2j,
    "factories": lambda x: x.new_tensor([1.0]) + x.new([2.0]) + torch.arange(4, device=x.device),
    "random": lambda x: torch.randn_like(x)[torch.randperm(4, device=x.device)],
    "convolution": lambda x: functional.conv2d(x[None, None], x[None, None, :2, :2]),
    "attention": lambda x: functional.scaled_dot_product_attention(x[None], x[None], x[None], is_causal=True),
    "deep copy": copy.deepcopy,
    "pickle": lambda x: pickle.loads(pickle.dumps(x)),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
@pytest.mark.parametrize("device", ["npu:0", "npu:3"])
def test_operators_match_the_cpu(name, device):
    results = []
    for where in ("cpu", device):
        torch.manual_seed(0)
        results.append(EXPRESSIONS[name](torch.randn(4, 4, device=where)))
    assert results[1].device == torch.device(device)
    torch.testing.assert_close(results[1].cpu(), results[0])


def test_moving_copies_and_views_share():
    host = torch.zeros(4)
    device = host.npu()
    device[1:3].fill_(1)
    device.cpu().fill_(2)
    assert (host.tolist(), device.tolist()) == ([0, 0, 0, 0], [0, 1, 1, 0])
    assert device.npu() is device
    assert repr(device) == "tensor([0., 1., 1., 0.], device='npu:0')"


@pytest.mark.parametrize(
    "cut",
    [
        lambda x: x.view(-1, 2),
        lambda x: x[0, 1].view(()),
        lambda x: x[1:, 1:].as_strided((2,), (3,)),
        lambda x: x.as_strided((2, 1), (1, 7), 5),
        lambda x: x[:, :2].reshape(3, 2, 1),
        lambda x: x.t().view(12),
        lambda x: x.view(5),
        lambda x: x.as_strided((13,), (1,)),
        lambda x: x.as_strided((2,), (-1,), 3),
    ],
)
def test_a_view_or_its_refusal_is_that_of_the_cpu(cut):
    def outcome(device):
        whole = torch.arange(12.0).reshape(3, 4).to(device)
        try:
            view = cut(whole)
        except RuntimeError as error:
            return str(error)
        assert view.device == whole.device
        view.neg_()
        return view.shape, view.stride(), view.storage_offset(), whole.tolist()

    assert outcome("npu") == outcome("cpu")


def test_views_do_not_keep_memory_after_they_have_gone():
    before = torch.npu.memory_allocated()
    x = torch.zeros(4, 256, device="npu")
    view = x.view(-1)[3:]
    with pytest.raises(RuntimeError):
        x.view(5)
    del x
    assert torch.npu.memory_allocated() == before + 4096
    del view
    assert torch.npu.memory_allocated() == before


def test_an_input_that_the_output_overlaps_is_read_first():
    x = torch.arange(1000, device="npu")
    x[1:] = x[:-1]
    assert x.tolist() == [0, *range(999)]


@pytest.mark.parametrize("other", ["cpu", "npu:1"])
def test_mixing_devices_is_refused(other):
    with pytest.raises(RuntimeError, match=f"add got npu:0 and {other}"):
        torch.ones(2, device="npu") + torch.ones(2, device=other)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "product",
    [
        torch.mm,
        lambda a, b: torch.einsum("mk,kn->mn", a, b),
        lambda a, b: torch.bmm(a[None], b[None])[0],
        lambda a, b: functional.linear(a, b.T, a.new_zeros(8)),
        lambda a, b: torch.mm(a, b, out=a.new_empty(0)),
        lambda a, b: a.new_zeros(8, 8).addmm_(a, b),
    ],
)
def test_half_products_round_once_from_fp32(dtype, product):
    random = np.random.default_rng(0)
    a, b = random.integers(0, 4, (8, 4096)), random.integers(0, 4, (4096, 8))
    result = product(torch.tensor(a).to("npu", dtype), torch.tensor(b).to("npu", dtype))
    assert result.dtype == dtype
    assert torch.equal(result.cpu(), torch.tensor(a @ b).to(dtype))


@pytest.mark.parametrize("device", ["npu", "npu:5"])
def test_training_matches_the_cpu(device):
    torch.manual_seed(0)
    on_cpu = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.LayerNorm(4), torch.nn.GELU())
    on_npu = copy.deepcopy(on_cpu).to(device)
    x = torch.randn(3, 4)
    for model, inputs in ((on_cpu, x), (on_npu, x.to(device))):
        model(inputs).square().sum().backward()
        torch.optim.SGD(model.parameters(), lr=0.1).step()
    assert on_npu[0].weight.grad.device.type == "npu"
    torch.testing.assert_close(on_npu.cpu().state_dict(), on_cpu.state_dict())


def test_autocast_follows_its_own_device():
    x = torch.ones(2, 2, device="npu")
    with torch.autocast("npu", torch.bfloat16):
        assert [(x @ x).dtype, (x @ x).softmax(0).dtype, (x + x).dtype] == [torch.bfloat16, x.dtype, x.dtype]
    with torch.autocast("cpu"):
        assert (x @ x).dtype == torch.float32


def test_saving_keeps_devices_and_sharing():
    x = torch.arange(4, device="npu:2")
    file = io.BytesIO()
    torch.save([x, x[2:]], file)
    whole, tail = torch.load(io.BytesIO(file.getvalue()))
    tail += 10
    assert (whole.device, whole.tolist()) == (x.device, [0, 1, 12, 13])


def test_storages_can_be_made():
    storage = torch.UntypedStorage([1, 2, 3], device="npu:1")
    assert (storage.clone().device, storage.clone().tolist()) == (torch.device("npu:1"), [1, 2, 3])
    assert storage.new().nbytes() == 0


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize(
    "unsupported",
    [
        lambda x: torch.cat([x, x], out=x.new_empty(1)),
        lambda x: torch.empty(2, pin_memory=True),
        lambda x: x.to_sparse(),
    ],
)
def test_what_the_device_lacks_raises(unsupported):
    with pytest.raises(RuntimeError):
        unsupported(torch.ones(4, device="npu"))


def test_the_format_tag_follows_the_storage():
    from tilewright._device import Format, format_of

    plain = torch.randn(16, 32, device="npu")
    tagged = torch_npu.npu_format_cast(plain, torch_npu.Format.FRACTAL_NZ)
    assert torch.equal(tagged, plain)
    for kept in (tagged, tagged.npu(), tagged.to("npu:1"), tagged.reshape(16, 32), tagged.clone()):
        assert torch_npu.get_npu_format(kept) == 29
    for untagged in (plain, tagged.cpu(), tagged + 1, torch_npu.npu_format_cast(tagged, 2), np.ones(2)):
        assert format_of(untagged) is Format.ND


def test_topk_is_always_sorted_with_ties_in_order():
    values, positions = torch.tensor([1.0, 3, 2, 3, 0, 3]).npu().topk(4, sorted=False)
    assert (values.tolist(), positions.tolist()) == ([3, 3, 3, 2], [1, 3, 5, 2])


def test_rand_accepts_integers():
    assert torch.rand(3, dtype=torch.int32, device="npu").tolist() == [0, 0, 0]
