"""What `proftui record` does with any command. These need no framework."""

import json
import signal
import sys

import pytest

from tests.record.conftest import RECORD

SCRIPT = (sys.executable, "script.py")


def test_only_pythonpath_changes_in_the_environment(bench):
    script = "import json, os; print(json.dumps(dict(os.environ)))"
    recorded = json.loads(bench.record(script, command=SCRIPT).stdout)
    bare = json.loads(bench.run(*SCRIPT).stdout)
    assert {name for name in {*recorded, *bare} if recorded.get(name) != bare.get(name)} == {"PYTHONPATH"}


def test_another_sitecustomize_still_runs(bench, monkeypatch):
    (bench.folder / "site").mkdir()
    (bench.folder / "site" / "sitecustomize.py").write_text("MARK = 'theirs'")
    monkeypatch.setenv("PYTHONPATH", str(bench.folder / "site"))
    assert bench.record("import sitecustomize; print(sitecustomize.MARK)", command=SCRIPT).stdout == "theirs\n"


@pytest.mark.parametrize(
    ("script", "flags", "cause"),
    [("pass", [], "neither torch nor"), ("pass", ["-I"], "python -I"), ("import jax", [], "does not know JAX")],
)
def test_it_says_why_nothing_was_recorded(bench, script, flags, cause):
    (bench.folder / "jax.py").touch()
    recorded = bench.record(script, command=(sys.executable, *flags, "script.py"))
    assert recorded.returncode == 0 and cause in recorded.stderr
    assert not bench.out.exists()


def test_a_command_that_a_signal_ends(bench):
    assert bench.record("import os; os.kill(os.getpid(), 9)", command=SCRIPT).returncode == -signal.SIGKILL


def test_it_replaces_no_recording(bench):
    bench.out.mkdir()
    (bench.out / "trace.json.gz").write_text("mine")
    refused = bench.record("print('ran')", command=SCRIPT)
    assert (refused.returncode, refused.stdout) == (2, "") and "name a new folder" in refused.stderr
    assert (bench.out / "trace.json.gz").read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "status", "remedy"),
    [
        (["train.py"], 2, "proftui record -- python train.py"),
        (["python", "train.py", "--lr", "1"], 2, "put -- before"),
        ([], 2, "either a command"),
        (["--steps", "0", "--", "true"], 2, "from 1"),
        (["m.onnx", "--shape", "1x3"], 2, "image=1x3x224x224"),
        (["m.onnx"], 1, "no such file"),
        (["--", "no-such-program"], 1, "check the command"),
    ],
)
def test_bad_usage(bench, words, status, remedy):
    refused = bench.run(*RECORD, *words)
    assert refused.returncode == status and remedy in refused.stderr
    assert not bench.out.exists()


def test_a_script_or_a_model_given_as_a_trace_points_to_record(cli, tmp_path):
    (tmp_path / "train.py").write_text("import torch\n")
    (tmp_path / "m.onnx").write_bytes(b"\x08\x09\x12\x00")
    assert "proftui record -- python" in cli(tmp_path / "train.py").err
    assert "proftui record FILE" in cli(tmp_path / "m.onnx").err
