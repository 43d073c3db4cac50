"""The user's source files. A trace can name any path, so only regular Python files are read or edited."""

import os
import shlex
import subprocess
import tokenize
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from proftui.errors import UsageError

_LARGEST_BYTES = 4 << 20


def find_source(file: str, folders: Sequence[str]) -> Path | None:
    """Return the file's real path on this machine, if it is here."""
    for folder in folders if file.isprintable() else ():
        path = Path(os.path.realpath(os.path.join(folder, file)))
        if path.suffix == ".py" and os.path.isfile(path) and path.stat().st_size <= _LARGEST_BYTES:
            return path
    return None


def read_source(path: Path) -> list[str]:
    """Return the file's lines, or none if it cannot be read as Python's source."""
    try:
        return _read(path, path.stat().st_mtime_ns)
    except (OSError, SyntaxError, UnicodeError):
        return []


@lru_cache(16)
def _read(path: Path, version: int) -> list[str]:
    with tokenize.open(path) as file:
        return [text.rstrip().expandtabs(4) for text in file]


def edit(path: Path, line: int) -> None:
    """Run the user's editor at a line, and wait for it. The path is absolute, so it cannot pass for an option."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        words = shlex.split(editor)
        takes_colon = Path(words[0]).name in ("code", "codium", "cursor")
        subprocess.run([*words, "--goto", f"{path}:{line}"] if takes_colon else [*words, f"+{line}", str(path)])
    except (OSError, ValueError, IndexError):
        raise UsageError(f"cannot run the editor {editor!r}; name yours in $EDITOR") from None
