"""Sets up the hook and the folder for one recording, and says why if it stays empty."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from proftui.errors import InputError, UsageError
from proftui.record.child import run_as_if_bare
from proftui.record.hook.output import Settings

_HOOK = Path(__file__).parent / "hook"
_RUN_MODEL = "import json, sys, _proftui_hook.run_model as script; script.main(**json.loads(sys.argv[1]))"

# By a fact that the hook reported. The first that holds gives the cause.
_WHY_EMPTY = {
    "failed": "the hook failed, as it said above; docs/recording.md shows how to use the framework's own profiler",
    "own-profiler": "the script runs a profiler of its own; open that one's trace, or turn it off",
    "stepped": "the script stopped before its steps could be saved; let it run longer, or give --skip 0",
    "jax": "it does not know JAX; put jax.profiler.trace(FOLDER) around some steps, and open that with --latest",
    "tensorflow": "it does not know TensorFlow; use tf.profiler.experimental.Profile(FOLDER), and open that",
    "torch": "no steps were found: outside compiled code, the script called no optimizer and no nn.Module with "
    "weights. Call the model as model(x), or use torch.profiler",
    "onnxruntime": "no InferenceSession was run; check that the script gets that far",
    "loaded": "the command imported neither torch nor onnxruntime; for another program, use `nsys profile`",
}
_NOT_LOADED = "no Python loaded the hook; it needs PYTHONPATH, which `python -I`, -E, -S, sudo and containers drop"


class Outcome(NamedTuple):
    status: int
    """The command's exit status; or, negated, the signal that ended it."""
    why_empty: str | None
    """Why nothing was recorded, if that is so."""


def new_folder(named: str | None) -> Path:
    """Create the folder for a recording. It is never one that holds anything."""
    if named is None:
        stamp = f"proftui-{datetime.now():%Y%m%d-%H%M%S}"
        named = f"{stamp}-{os.getpid()}" if os.path.exists(stamp) else stamp
    folder = Path(named)
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"-o {named}: that exists, and a recording replaces nothing; name a new folder")
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{named}: cannot create the folder: {error.strerror}; name another with -o") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"{named}: cannot write in this folder; name another with -o")
    return folder


def record(command: Sequence[str], settings: Settings) -> Outcome:
    """Run a command with the hook on its PYTHONPATH. Nothing else in its environment changes."""
    with _hook_folder(settings) as scratch:
        python_path = os.pathsep.join(filter(None, (str(scratch), os.environ.get("PYTHONPATH"))))
        status = run_as_if_bare(command, {**os.environ, "PYTHONPATH": python_path})
        facts = {path.name for path in (scratch / "facts").iterdir()}
    if any(not path.name.startswith(".") for path in Path(settings.folder).iterdir()):
        return Outcome(status, None)
    return Outcome(status, next((why for fact, why in _WHY_EMPTY.items() if fact in facts), _NOT_LOADED))


def model_command(
    model: str, python: str | None, shapes: dict[str, list[int]], inputs: str | None, providers: list[str]
) -> list[str]:
    """Write the command that runs an ONNX model, in the user's Python, which has their providers."""
    if not os.path.isfile(model):
        raise InputError(f"{model}: no such file")
    arguments = {"model": model, "shapes": shapes, "inputs": inputs, "providers": providers}
    python = python or shutil.which("python") or shutil.which("python3") or sys.executable
    return [python, "-c", _RUN_MODEL, json.dumps(arguments)]


@contextmanager
def _hook_folder(settings: Settings) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="proftui-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        shutil.copytree(_HOOK, scratch / "_proftui_hook", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(_HOOK / "sitecustomize.py", scratch)
        (scratch / "settings.json").write_text(json.dumps(settings._asdict()))
        (scratch / "facts").mkdir()
        yield scratch
