"""`tilewright doctor`, on this machine and on made-up ones with cards."""

import json
import sys

import pytest

from tilewright._doctor import card

DOCTOR = [sys.executable, "-m", "tilewright", "doctor"]
TOOLKIT = "usr/local/Ascend/cann"
MOUNT = "30 20 8:1 /x {} ro - ext4 /dev/sda1 ro\n"
HEALTHY = {
    ".dockerenv": "",
    "dev/davinci0": "",
    "dev/davinci1": "",
    "dev/davinci_manager": "",
    "proc/2/comm": "kthreadd\n",
    "proc/self/mountinfo": MOUNT.format("/") + MOUNT.format("/usr/local/Ascend/driver"),
    "usr/local/bin/npu-smi": "",
    "usr/local/Ascend/driver/lib64/driver/libascend_hal.so": "",
    f"{TOOLKIT}/set_env.sh": "",
    f"{TOOLKIT}/bin/bisheng": "",
}
ENVIRONMENT = {"PATH": "/usr/local/bin:/bin", "ASCEND_HOME_PATH": f"/{TOOLKIT}"}


def problems(root, files, variables):
    for name, text in (HEALTHY | files).items():
        if text is not None:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
            (root / name).chmod(0o755)
    return {each.name: each.remedy for each in card.examine(root, ENVIRONMENT | variables) if each.status != "ok"}


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"dev/davinci1": None, "proc/2/comm": None},
        {".dockerenv": None, "proc/2/comm": "init", "proc/self/mountinfo": MOUNT.format("/usr/local")},
        {"dev/davinci0": None, "dev/davinci1": None, "usr/local/bin/npu-smi": None},
    ],
    ids=["two cards", "one card needs no host ids", "no container", "no card"],
)
def test_a_sound_machine_has_no_problem(tmp_path, files):
    assert problems(tmp_path, files, {}) == {}


@pytest.mark.parametrize(
    ("files", "variables", "name", "remedy"),
    [
        ({"usr/local/bin/npu-smi": None}, {}, "npu-smi", "-v /usr/local/bin/npu-smi"),
        ({"usr/local/Ascend/driver/lib64/driver/libascend_hal.so": None}, {}, "driver", "-v /usr/local/Ascend/driver"),
        ({"bin/ccec": ""}, {"ASCEND_HOME_PATH": ""}, "ASCEND_HOME_PATH", f"source /{TOOLKIT}/set_env.sh"),
        ({"bin/ccec": ""}, {"ASCEND_HOME_PATH": "/gone"}, "ASCEND_HOME_PATH", "source"),
        ({f"{TOOLKIT}/bin/bisheng": None}, {}, "device compiler", "full CANN toolkit"),
        ({"proc/self/mountinfo": MOUNT.format("/usr/local/Ascend")}, {}, "toolkit mount", "driver alone"),
        ({"proc/2/comm": "bash"}, {}, "process ids", "--pid=host"),
        ({"proc/2/comm": None}, {}, "process ids", "--pid=host"),
    ],
)
def test_each_trap_is_named_with_its_remedy(tmp_path, files, variables, name, remedy):
    found = problems(tmp_path, files, variables)
    assert list(found) == [name]
    assert remedy in found[name]


def test_it_runs_each_dialect_and_names_what_is_shadowed(call, tmp_path):
    (tmp_path / "pypto").mkdir()
    (tmp_path / "pypto" / "__init__.py").write_text("raise ImportError('the real one was imported')")
    result = call(*DOCTOR, "--json", TILEWRIGHT_THREADS="3")
    report = json.loads(result.stdout)
    checks = {each["name"]: each for each in report["checks"]}
    assert (result.returncode, report["version"], checks["threads"]["detail"]) == (0, 1, "3")
    assert {checks[name]["status"] for name in ("pypto.language", "pypto.frontend", "tilelang", "torch")} == {"ok"}
    assert str(tmp_path / "pypto") in checks["vendor modules"]["detail"]


def test_a_problem_gives_status_1_and_a_remedy(call):
    result = call(*DOCTOR, TILEWRIGHT_ISA="mmx")
    assert result.returncode == 1
    assert "remedy: unset TILEWRIGHT_ISA" in result.stdout
