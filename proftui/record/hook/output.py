"""What the hook is told by `proftui record`, and all that it writes."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

FORMAT_VERSION = 1
SCRATCH = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
"""The private folder that this package was copied to. It is removed when the command ends."""


class Settings(NamedTuple):
    folder: str
    skip: int | None
    steps: int | None
    stop: bool
    memory: bool


def read_settings() -> Settings:
    with open(os.path.join(SCRATCH, "settings.json")) as file:
        return Settings(**json.load(file))


def say(text: str) -> None:
    """Write to the real standard error, which a script that replaces `sys.stderr` does not capture."""
    with suppress(OSError):
        os.write(2, f"proftui: {text}\n".encode(errors="replace"))


@contextmanager
def hushed() -> Iterator[None]:
    """Keep the profiler's routine messages out of the script's standard error. All other text is passed on."""
    import tempfile
    import warnings

    with tempfile.TemporaryFile(dir=SCRATCH) as caught, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        real = os.dup(2)
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real, 2)
            os.close(real)
            caught.seek(0)
            with suppress(OSError):
                os.write(2, b"".join(text for text in caught if not text.startswith((b"USDT:", b"STAGE:"))))


def report(fact: str) -> None:
    """Leave a sign from which `proftui record` can tell why nothing was recorded."""
    with suppress(OSError), open(os.path.join(SCRATCH, "facts", fact), "w"):
        pass


def scratch_path(name: str) -> str:
    return os.path.join(SCRATCH, f"{os.getpid()}-{name}")


def claim(folder: str, stem: str, suffix: str) -> str:
    """Create an empty file with a name that no other has, and return its path."""
    os.makedirs(folder, exist_ok=True)
    number = 1
    while True:
        path = os.path.join(folder, f"{stem}{suffix}" if number == 1 else f"{stem}.{number}{suffix}")
        try:
            with open(path, "x"):
                return path
        except FileExistsError:
            number += 1


def publish(raw_path: str, folder: str, stem: str, about: dict[str, Any], what: str) -> None:
    """Compress a profiler's file into the folder, with what we know of it under the key "proftui"."""
    import gzip
    import shutil

    header = json.dumps({"version": FORMAT_VERSION, **about})
    unfinished = os.path.join(folder, f".{os.getpid()}-{stem}")
    with open(raw_path, "rb") as raw, gzip.open(unfinished, "wb", compresslevel=1) as out:
        opening = raw.read(1)
        while opening.isspace():
            opening = raw.read(1)
        is_list = opening == b"["
        out.write(f'{{"proftui": {header},\n'.encode())
        out.write(b'"traceEvents": [' if is_list else b"")
        shutil.copyfileobj(raw, out)
        out.write(b"}\n" if is_list else b"")
    os.replace(unfinished, claim(folder, stem, ".json.gz"))
    os.remove(raw_path)
    say(f"recorded {what}; to open: proftui {shlex.quote(folder)}")
