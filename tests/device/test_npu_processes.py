"""What needs a fresh interpreter: how the device starts, forks, and stays out of the way."""

import os
import subprocess
import sys
import textwrap

import pytest

from tilewright._install import STARTUP_DIRECTORY

pytest.importorskip("torch")


def run(script, *arguments, dropins=True):
    paths = os.environ["PYTHONPATH"].split(os.pathsep)
    kept = os.pathsep.join(entry for entry in paths if dropins or entry != STARTUP_DIRECTORY)
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": kept, "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result


def test_a_script_that_never_touches_the_npu_gets_the_same_results(tmp_path):
    script = """
        import copy, sys, torch, torch.distributed as distributed
        torch.manual_seed(0)
        x = torch.randn(8, 64)
        model = torch.nn.DataParallel(copy.deepcopy(torch.nn.Linear(64, 2)))
        with torch.random.fork_rng():
            model(torch.nn.functional.dropout(x)).sum().backward()
        print(model.module.weight.grad.tolist(), (x.half() @ x.half().T).tolist(), torch.rand(2))
        print(list(torch.utils.data.DataLoader(range(4), shuffle=True, pin_memory=True)))
        if distributed.is_available():
            distributed.init_process_group(init_method=f"file://{sys.argv[1]}", rank=0, world_size=1)
            distributed.barrier()
            distributed.all_reduce(x)
            distributed.destroy_process_group()
        print(x.sum(), torch.accelerator.is_available(), hasattr(torch, "npu"))
    """
    on, off = run(script, tmp_path / "on"), run(script, tmp_path / "off", dropins=False)
    assert on.stdout.endswith("True\n")
    assert on.stdout.removesuffix("True\n") == off.stdout.removesuffix("False\n")


def test_a_forked_child_computes_and_differentiates():
    script = """
        import multiprocessing, sys, torch
        torch.set_num_threads(2)
        torch.set_default_device("npu")

        def work(index):
            torch.npu.set_device(index)
            x = torch.ones(512, 512, requires_grad=True)
            (x @ x).sum().backward()
            print(x.grad.device, x.grad.mean().item(), torch.tensor(1).device, torch.get_num_threads(), flush=True)

        work(0)
        child = multiprocessing.get_context("fork").Process(target=work, args=(1,), daemon=True)
        child.start()
        child.join(120)
        print("torch._dynamo" in sys.modules)
    """
    assert run(script).stdout == "npu:0 1024.0 npu:0 2\nnpu:1 1024.0 npu:1 1\nFalse\n"


def test_install_after_torch_adds_the_device():
    script = """
        import torch, tilewright
        torch.ones(1, requires_grad=True).backward()
        tilewright.install()
        import torch_npu.npu
        start, end = torch_npu.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
        start.record()
        print(torch.ones(1).npu() + 1)
        end.record()
        start.elapsed_time(end), start.elapsed_time(end)
    """
    result = run(script, dropins=False)
    assert result.stdout == "tensor([2.], device='npu:0')\n"
    assert result.stderr.count("tilewright: npu timings are this host's time, not the chip's\n") == 1


def test_a_torch_that_cannot_host_the_device_is_named():
    script = """
        import torch, tilewright
        del torch.utils.backend_registration._setup_privateuseone_for_python_backend
        tilewright.install()
        print(torch.ones(1) + 1)
        try:
            import torch_npu
        except ImportError as error:
            print(error)
    """
    result = run(script, dropins=False)
    value, message = result.stdout.splitlines()
    assert value == "tensor([2.])"
    assert "_setup_privateuseone_for_python_backend" in message
    assert message.endswith("Install torch 2.13 or 2.14.")
    assert f"tilewright: {message}\n" in result.stderr


@pytest.mark.parametrize("module", ["torch_npu", "torchair"])
def test_a_dropin_may_come_before_torch_and_beside_the_vendors_package(tmp_path, monkeypatch, module):
    metadata = tmp_path / "torch_npu-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: torch_npu\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[torch.backends]\ntorch_npu = torch_npu:_autoload\n")
    monkeypatch.setenv("PYTHONPATH", os.environ["PYTHONPATH"] + os.pathsep + str(tmp_path))
    monkeypatch.delenv("TORCH_DEVICE_BACKEND_AUTOLOAD")
    assert run(f"import {module}, torch; print(torch.ones(1).npu().device)").stdout == "npu:0\n"


def test_the_dialects_interface_needs_no_torch():
    script = """
        import sys
        from tilewright import _device
        print(_device.capture.active(), _device.format_of(b"").name, "torch" in sys.modules)
    """
    assert run(script).stdout == "None ND False\n"
