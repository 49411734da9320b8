"""`--tilewright=check`: an error in a test's kernels fails it, and a warning becomes one of pytest's."""

import tempfile
import warnings
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

import pytest

from tilewright import _settings
from tilewright._check import sessions


def pytest_configure(config: pytest.Config) -> None:
    """Findings go through a folder, so that those of the processes that a test starts count too."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="tilewright-check-"))
    stack.enter_context(pytest.MonkeyPatch.context()).setenv(_settings.FINDINGS_VARIABLE, directory)
    stack.enter_context(_settings.override(findings_directory=directory))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup() -> Generator[None, None, None]:
    yield from _checked()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    yield from _checked()


def _checked() -> Generator[None, None, None]:
    """One phase of a test. A failure of the test's own stays in the report, as the context of ours."""
    directory = Path(_settings.current().findings_directory)
    try:
        with sessions.check():
            yield
    finally:
        findings, _ = sessions.gather(directory)
        for file in directory.iterdir():
            file.unlink()
        for finding in findings:
            if finding.severity == "warning":
                warnings.warn_explicit(str(finding), UserWarning, finding.file, finding.line)
        if errors := [str(finding) for finding in findings if finding.severity == "error"]:
            pytest.fail("\n\n".join(errors), pytrace=False)
