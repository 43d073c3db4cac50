"""Big traces, kept as Arrow in the user's cache folder. Any failure here costs only speed.

An entry is one file: a CRC-32 of the rest, the length of a JSON header, that header, and an Arrow IPC
file per table.
"""

import hashlib
import io
import os
import struct
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import orjson
import platformdirs
import polars as pl
from isal.isal_zlib import crc32

from proftui import parsers
from proftui.parsers.io import resources
from proftui.parsers.io.source import Source
from proftui.parsers.io.warnings import ParseWarning
from proftui.parsers.model import TABLES, Device, Recorded, Trace, TraceMetadata

_PREFIX = struct.Struct("<II")
_DEFAULT_LIMIT_MB = 4096
_EXPANSION = 8  # an entry's size to the memory that using it takes
_ABANDONED_SECONDS = 3600


def folder() -> Path:
    return Path(os.environ.get("PROFTUI_CACHE_DIR") or platformdirs.user_cache_dir("proftui"))


def fetch(source: Source) -> Trace | None:
    with suppress(OSError, ValueError, KeyError, TypeError, struct.error, pl.exceptions.PolarsError):
        path = _entry(source)
        status = path.stat()
        if status.st_uid != os.getuid() or status.st_size * _EXPANSION > (resources.free_memory() or 1 << 62):
            return None
        data = memoryview(path.read_bytes())
        checksum, length = _PREFIX.unpack_from(data)
        if crc32(data[_PREFIX.size :]) != checksum:
            return None
        position = _PREFIX.size + length
        header = orjson.loads(data[_PREFIX.size : position])
        tables: dict[str, Any] = {}
        for name, size in zip(TABLES, header["sizes"], strict=True):
            tables[name] = pl.read_ipc(bytes(data[position : position + size])).rechunk()
            position += size
        with suppress(OSError):
            path.touch()  # eviction goes by the time of last use
        metadata = header["metadata"] | {"devices": tuple(Device(**device) for device in header["metadata"]["devices"])}
        if recorded := metadata["recorded"]:
            metadata["recorded"] = Recorded(**recorded | {"unprofiled_ns": tuple(recorded["unprofiled_ns"])})
        warnings = tuple(ParseWarning(**warning) for warning in header["warnings"])
        return Trace(source, TraceMetadata(**metadata), warnings, **tables)
    return None


def store(trace: Trace) -> None:
    if trace.source.has_changed():
        return
    parts = []
    for name in TABLES:
        getattr(trace, name).write_ipc(buffer := io.BytesIO(), compression="lz4")
        parts.append(buffer.getbuffer())
    warnings = [asdict(warning) for warning in trace.warnings]
    header = orjson.dumps({"metadata": asdict(trace.metadata), "warnings": warnings, "sizes": [len(p) for p in parts]})
    checksum, size = crc32(header), sum(map(len, parts))
    for part in parts:
        checksum = crc32(part, checksum)
    if size > _limit():
        return
    with suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        _evict(_limit() - size)
        descriptor, partial = tempfile.mkstemp(".proftui-partial", dir=folder())  # readable by this user only
        try:
            with open(descriptor, "wb") as file:
                file.writelines([_PREFIX.pack(checksum, len(header)), header, *parts])
            os.replace(partial, _entry(trace.source))
        finally:
            Path(partial).unlink(missing_ok=True)


def clear() -> int:
    """Remove every entry. Return the bytes freed."""
    freed = 0
    for path, status in _files("*.proftui-*"):
        path.unlink(missing_ok=True)
        freed += status.st_size
    return freed


def _entry(source: Source) -> Path:
    """Name a file's entry. The name changes with the file, with polars, and with any edit to the parsers."""
    status, digest = source.status, hashlib.sha256(source.head)
    identity = os.path.realpath(source.path or ""), status.st_ino, status.st_size
    digest.update(repr((identity, status.st_mtime_ns, status.st_ctime_ns, pl.__version__)).encode())
    for module in sorted(Path(parsers.__file__).parent.rglob("*.py")):
        digest.update(module.read_bytes())
    return folder() / f"{digest.hexdigest()[:32]}.proftui-cache"


def _limit() -> int:
    megabytes = os.environ.get("PROFTUI_CACHE_MB", "")
    return (int(megabytes) if megabytes.isdecimal() else _DEFAULT_LIMIT_MB) << 20


def _evict(room: int) -> None:
    for path, status in _files("*.proftui-partial"):
        if status.st_mtime < time.time() - _ABANDONED_SECONDS:
            path.unlink(missing_ok=True)
    for path, status in sorted(_files("*.proftui-cache"), key=lambda entry: -entry[1].st_mtime_ns):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)


def _files(pattern: str) -> list[tuple[Path, os.stat_result]]:
    found = []
    for path in folder().glob(pattern):
        with suppress(FileNotFoundError):  # another proftui may be evicting too
            found.append((path, path.stat()))
    return found
