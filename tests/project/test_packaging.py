"""The wheel, built from a copy of the tracked files."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import proftui
from tests.conftest import SAMPLES

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")


@pytest.fixture(scope="module")
def tracked():
    names = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    return [name for name in names.split("\0") if name and os.path.lexists(ROOT / name)]


@pytest.fixture(scope="module")
def wheel(tracked, tmp_path_factory):
    copy = tmp_path_factory.mktemp("checkout")
    for name in tracked:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    done = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return next(copy.glob("dist/*.whl"))


def test_the_wheel_is_one_pure_package_with_every_file(wheel, tracked):
    assert wheel.name == f"proftui-{proftui.__version__}-py3-none-any.whl"
    sources = {
        f"proftui/{name.removeprefix('proftui/')}"
        for name in tracked
        if name.startswith(("proftui/", "parsers/", "tui/")) and not (ROOT / name).is_symlink()
    }
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == sources
    assert {Path(name).suffix for name in packed} == {".py", ".typed", ".tcss", ".css"}


def test_the_wheel_runs_outside_the_checkout(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    script = (
        "import importlib.metadata, proftui.parsers, proftui.tui\n"
        "print(proftui.parsers.__file__, proftui.tui.__file__, sep='\\n')\n"
        "importlib.metadata.distribution('proftui').entry_points['proftui'].load()()"
    )
    words = [SAMPLES / "ort132-cnn-optimized.json", "--columns", "op_type", "-l", "1", "-d"]
    done = subprocess.run([sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True, text=True)
    expected = [f"{tmp_path}/proftui/{folder}/__init__.py" for folder in ("parsers", "tui")]
    assert done.stdout.splitlines() == [*expected, "MaxPool"], done.stderr
