"""The pytest plugin. pytest loads it into every session, so it only adds its options until one of them is given."""

import pytest

from tilewright._install import install


def pytest_addoption(parser: "pytest.Parser") -> None:
    # Two plain switches, since an option with an optional value would swallow the path in `--tilewright tests`.
    for option, mode, text in (
        ("--tilewright", "run", "run Ascend kernels on this CPU"),
        ("--tilewright=check", "check", "also fail each test whose kernels would break on the chip"),
    ):
        parser.getgroup("tilewright").addoption(option, action="store_const", const=mode, dest="tilewright", help=text)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: "pytest.Config") -> None:
    """Runs before any `conftest.py`, which may import a dialect."""
    mode = early_config.known_args_namespace.tilewright
    if mode:
        install()
    if mode == "check":
        early_config.pluginmanager.import_plugin(f"{__name__}.checking")
