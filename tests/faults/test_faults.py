"""A short round of the fault test. `make faults` runs a long one."""

import subprocess
import sys

from tests.support import ROOT


def test_nothing_is_lost_or_doubled(warehouse):
    command = [
        sys.executable,
        "-m",
        "tests.faults.run",
        "--faults",
        "40",
        "--warehouse",
        warehouse.name,
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
