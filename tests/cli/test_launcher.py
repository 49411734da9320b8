"""`tilewright run` and `tilewright env`, judged against plain `python`."""

import os
import re
import shlex
import signal
import sys

import pytest

import tilewright
from tilewright._install import STARTUP_DIRECTORY

TILEWRIGHT = [sys.executable, "-m", "tilewright"]
RUN = [*TILEWRIGHT, "run"]
PACKAGE = os.path.dirname(tilewright.__file__)
WHERE_IS_TORCH_NPU = "import importlib.util; print(importlib.util.find_spec('torch_npu').origin)"


def outcome(result):
    return result.returncode, result.stdout, result.stderr


IDENTITY = "import sys; print(sys.argv, sys.path, __name__, __file__, __spec__ and __spec__.name)"


@pytest.mark.parametrize(
    ("arguments", "script", "status"),
    [
        (["script.py", "--threads", "x", "-m", "--", "-h", "a b", ""], IDENTITY, 0),
        (["-m", "script", "--poison", "--", "--version"], IDENTITY, 0),
        (["script.py"], "raise SystemExit(7)", 7),
        (["script.py"], "def f(): 1 / 0\nf()", 1),
        (["script.py"], "def f(:", 1),
        (["script.py"], "import os; os.kill(os.getpid(), 15)", -signal.SIGTERM),
        (["script.py"], "raise KeyboardInterrupt", -signal.SIGINT),
        (["script.py"], "x = 41\nbreakpoint()\nprint(x)", 0),
        (["missing.py"], "", 2),
        (["-m", "missing"], "", 1),
    ],
)
def test_a_script_behaves_as_under_python(call, arguments, script, status):
    stdin = "p x + 1\nc\n"
    ours = call(*RUN, *arguments, script=script, stdin=stdin)
    assert outcome(ours) == outcome(call(sys.executable, *arguments, script=script, stdin=stdin))
    assert ours.returncode == status


def test_what_a_script_with_torch_leaves_open_is_finalised(call):
    script = """
        import gc, sys
        log = open(sys.stdout.fileno(), "w", closefd=False)
        def note(): log.write(f"collecting: {gc.isenabled()}")
        import torch
        note()
    """
    assert outcome(call(*RUN, "script.py", script=script)) == (0, "collecting: True", "")


def test_the_users_malloc_tunables_win(call):
    script = "import os; print(os.environ['GLIBC_TUNABLES'])"
    result = call("env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=0", *RUN, "script.py", script=script)
    assert re.fullmatch(r"glibc.malloc.hugetlb=1:.*:glibc.malloc.hugetlb=0\n", result.stdout)


def test_options_and_dropins_reach_child_processes(call):
    script = f"""
        import multiprocessing, os, subprocess, sys
        from tilewright import _settings

        def report():
            print(_settings.current().threads, _settings.current().poison, os.environ["TILE_FWK_DEVICE_ID"])
            {WHERE_IS_TORCH_NPU}
            sys.stdout.flush()

        if __name__ == "__main__":
            for method in ("fork", "spawn"):
                child = multiprocessing.get_context(method).Process(target=report)
                child.start()
                child.join()
            subprocess.run([sys.executable, "-c", "import script; script.report()"])
    """
    result = call(*RUN, "--threads", "3", "--no-poison", "script.py", script=script)
    assert result.stdout == f"3 False 0\n{PACKAGE}/_dropins/torch_npu/__init__.py\n" * 3


def test_a_chosen_card_is_kept(call):
    script = "import os; print(os.environ['TILE_FWK_DEVICE_ID'])"
    assert call(*RUN, "script.py", script=script, TILE_FWK_DEVICE_ID="5").stdout == "5\n"


def test_dropins_win_over_a_copy_beside_the_script(call, tmp_path):
    (tmp_path / "torch_npu.py").touch()
    assert call(sys.executable, "script.py", script=WHERE_IS_TORCH_NPU).stdout.startswith(str(tmp_path))
    assert call(*RUN, "script.py", script=WHERE_IS_TORCH_NPU).stdout.startswith(PACKAGE)


def test_install_refuses_once_another_copy_is_imported(call, tmp_path):
    (tmp_path / "torch_npu.py").touch()
    result = call(sys.executable, "script.py", script="import torch_npu, tilewright; tilewright.install()")
    assert "Call tilewright.install() before importing torch_npu" in result.stderr


def test_another_sitecustomize_still_runs(call, tmp_path):
    (tmp_path / "site dir").mkdir()
    (tmp_path / "site dir/sitecustomize.py").write_text("print('theirs'); answer = 42")
    script = f"import sitecustomize; print(sitecustomize.answer); {WHERE_IS_TORCH_NPU}"
    lines = call(*RUN, "script.py", script=script, PYTHONPATH=str(tmp_path / "site dir")).stdout.splitlines()
    assert lines[-3:] == ["theirs", "42", f"{PACKAGE}/_dropins/torch_npu/__init__.py"]


def test_starting_imports_nothing_heavy(call):
    script = "import sys; print(*sys.modules)"
    ours, plain = (set(call(*start, "script.py", script=script).stdout.split()) for start in (RUN, [sys.executable]))
    assert "tilewright" in ours
    assert not (ours - plain) & {"tilewright._core", "torch", "numpy", "rich", "typing", "dataclasses"}


def test_env_makes_plain_python_work(call):
    line = f'eval "$({shlex.join(TILEWRIGHT)} env --threads 5)"'
    script = f"import os; print(os.environ['TILEWRIGHT_THREADS'], os.environ['PYTHONPATH']); {WHERE_IS_TORCH_NPU}"
    awkward = "/a b/$(false)/'c"
    command = f"{line}; {line}; {shlex.quote(sys.executable)} script.py"
    result = call("sh", "-c", command, script=script, PYTHONPATH=awkward)
    assert result.stdout == f"5 {STARTUP_DIRECTORY}:{awkward}\n{PACKAGE}/_dropins/torch_npu/__init__.py\n"


def test_version(call):
    assert call(*TILEWRIGHT, "--version").stdout == f"tilewright {tilewright.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ([], {}, "COMMAND"),
        (["run"], {}, "name a SCRIPT"),
        (["run", "-m"], {}, "name a SCRIPT"),
        (["run", "--threads", "0", "script.py"], {}, "--threads must be a whole number from 1 to 1024, not '0'"),
        (["run", "--fast", "script.py"], {}, "unrecognized arguments: --fast"),
        (["run", "script.py"], {"TILEWRIGHT_THREADS": "many"}, "TILEWRIGHT_THREADS must be a whole number"),
        (["env"], {"TILEWRIGHT_POISON": "maybe"}, "TILEWRIGHT_POISON must be 0 or 1"),
    ],
)
def test_a_wrong_call_exits_with_2(call, arguments, variables, message):
    result = call(*TILEWRIGHT, *arguments, script="print('ran')", **variables)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("start", ["main()", "threading.Thread(target=main).start()"])
def test_an_uncaught_kernel_error_shows_no_frame_of_ours(call, start):
    script = f"""
        import threading, tilewright
        from tilewright._device.capture import Recorder

        def fail():
            raise tilewright.KernelError("shapes differ", "slice one") from ValueError("internal")

        def main():
            ours = Recorder()
            ours.record(fail)
            ours.replay()

        {start}
    """
    errors = call(*RUN, "script.py", script=script).stderr
    assert re.findall(r'script.py", line \d+, in (\w+)', errors) == ["main", "fail"]
    assert errors.endswith("\nerror: shapes differ\nhint: slice one\n")
    assert PACKAGE not in errors
    assert errors.count("Traceback") == 1
