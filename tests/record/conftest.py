import os
import subprocess
import sys
from pathlib import Path

import pytest

PYTHON = os.environ.get("PROFTUI_TEST_PYTHON") or str(Path(__file__).parents[2] / ".venv-record" / "bin" / "python")
RECORD = [sys.executable, "-m", "proftui", "record", "-o", "out"]
needs_torch = pytest.mark.skipif(not os.path.exists(PYTHON), reason="no torch; run `make .venv-record/installed`")

MODEL = """\
import sys, time, torch
from torch import nn
torch.manual_seed(0)
torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(32, 64), nn.Dropout(0.1), nn.ReLU(), nn.Linear(64, 4))
"""
OPTIMIZER = "optimizer = torch.optim.SGD(model.parameters(), 0.1)\n"


class Bench:
    """A folder in which a script is run, bare or recorded."""

    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "out"

    def run(self, *command, **options):
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300, **options)

    def write(self, script):
        (self.folder / "script.py").write_text(script)

    def record(self, script, *flags, command=(PYTHON, "script.py"), **options):
        self.write(script)
        return self.run(*RECORD, *flags, "--", *command, **options)

    def record_like_bare(self, script, *flags, command=(PYTHON, "script.py"), **options):
        """Record a script, and check that its output and its exit status are those of the bare one."""
        recorded = self.record(script, *flags, command=command, **options)
        bare = self.run(*command, **options)
        assert bare.stdout, bare.stderr
        assert (recorded.returncode, recorded.stdout) == (bare.returncode, bare.stdout), recorded.stderr
        return recorded


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
