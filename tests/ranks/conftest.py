import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def start():
    """Starts `tilewright run` on a script, which is relative to this folder. Whatever is left running is killed."""
    started = []

    def start(script, *arguments, verb="run", multi_host=False, prefix=(), **variables):
        command = [*prefix, sys.executable, "-m", "tilewright", verb, *["--multi-host"] * multi_host]
        process = subprocess.Popen(
            [*command, Path(__file__).parent / script, *map(str, arguments)],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()
