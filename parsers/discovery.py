"""Finds the traces among some files and folders, without loading them."""

import math
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from proftui.errors import InputError
from proftui.parsers.io.compression import SUFFIX
from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.source import Source
from proftui.parsers.load import recognise
from proftui.parsers.names import FRONT_END_FILE_NAME, RANK_IN_FILE_NAME
from proftui.parsers.probe import Probe
from proftui.parsers.registry import format_named
from proftui.parsers.snapshot import is_snapshot

_LOOKS_LIKE_A_TRACE = re.compile(rf"(trace|rank|profile|\d).*\.json({SUFFIX})?$", re.I)
SNAPSHOT = "snapshot"
_UNREADABLE = "unreadable"
_ENDING = re.compile(rf"\.(xplane\.pb|trace\.json|nsys-rep|qdrep|sqlite)({SUFFIX})?$")


class TraceFile(NamedTuple):
    path: str
    format: str
    size: int
    modified: float


def discover(paths: Sequence[str], *, latest: bool = False) -> tuple[list[TraceFile], list[str]]:
    """The traces, newest first; and what is wrong with each file that was named, or looks like one.

    For the `latest`, subfolders are searched too, and files older than the newest trace do not count.
    """
    found, unreadable, seen = [], {}, set()
    for path, is_named in _files(paths, recursive=latest):
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        if is_named and os.path.exists(path) and Path(path).is_fifo():  # looking at it would use it up
            raise InputError(f"{path}: a pipe cannot be one of several traces; save it to a file")
        try:
            trace = _identify(path)
            if trace.format != _UNREADABLE or is_named:
                found.append(trace)
        except InputError as error:
            if is_named or _LOOKS_LIKE_A_TRACE.search(Path(path).name):
                unreadable[str(error)] = math.inf if is_named or not os.path.exists(path) else os.path.getmtime(path)
    found = _without_twins(found, named=paths)
    found.sort(key=lambda trace: (trace.modified, trace.path), reverse=True)
    if latest and found:
        found.sort(key=_is_front_end)  # it is written last, and has no kernels
        return found[:1], [problem for problem, modified in unreadable.items() if modified > found[0].modified]
    return found, list(unreadable)


def _without_twins(found: list[TraceFile], named: Sequence[str]) -> list[TraceFile]:
    """Where a profiler left one recording in several files, keep the best.

    An XPlane has all that its JSON files have, without their cap. A report's export needs no nsys, unless it is stale.
    """
    stems = {trace: _ENDING.sub("", trace.path) for trace in found}
    planes = {stems[trace] for trace in found if trace.format == "xplane"}
    planes |= {os.path.join(os.path.dirname(stem), "perfetto_trace.json") for stem in planes}
    exported = {stems[trace]: trace.modified for trace in found if trace.format == "nsys_sqlite"}

    def is_twin(trace: TraceFile) -> bool:
        if trace.format == "nsys_report":
            return exported.get(stems[trace], -math.inf) >= trace.modified
        return trace.format == "jax" and re.sub(f"{SUFFIX}$", "", stems[trace]) in planes

    return [trace for trace in found if trace.path in named or not is_twin(trace)]


def is_recording(path: str) -> bool:
    """Tell whether a profiler wrote this file, even if it is of a kind that proftui cannot read."""
    if not os.path.isfile(path):
        return False
    try:
        trace = _identify(path)
    except InputError:
        return False
    return trace.format != _UNREADABLE or not zipfile.is_zipfile(path)  # a workbook is known, and is no recording


def _identify(path: str) -> TraceFile:
    source = Source.open(path)
    format = SNAPSHOT if is_snapshot(source) else recognise(Probe(LoadContext(source)))
    return TraceFile(path, format, source.size, source.status.st_mtime)


def _files(paths: Sequence[str], recursive: bool) -> Iterator[tuple[str, bool]]:
    for path in paths:
        if not os.path.isdir(path):
            yield path, True
            continue
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = [name for name in subfolders if recursive and not name.startswith(".")]
            files = (os.path.join(folder, name) for name in sorted(names) if not name.startswith("."))
            yield from ((file, False) for file in files if os.path.isfile(file))


def _is_front_end(trace: TraceFile) -> bool:
    return bool(re.search(FRONT_END_FILE_NAME, Path(trace.path).name))


def ranks_of_one_job(found: Sequence[TraceFile], unreadable: Sequence[str]) -> dict[int, str]:
    """Give each rank's path, if the ranks all differ, the world sizes agree, and few traces have no rank.

    Where no trace states its rank, the files' names may.
    """
    workers = [trace for trace in found if not _is_front_end(trace) and trace.format != SNAPSHOT]
    if not workers or len(found) + len(unreadable) < 2:
        return {}
    stated = {trace: _stated_rank(trace) for trace in workers}
    ranks = {trace: rank for trace, (rank, _) in stated.items() if rank is not None}
    if not ranks and len({trace.format for trace in workers}) == 1:
        named = {trace: re.search(RANK_IN_FILE_NAME, Path(trace.path).name) for trace in workers}
        ranks = {trace: int(match[1]) for trace, match in named.items() if match and len(match[1]) < 10}
    if len(workers) == 1 < len(found):
        return {ranks.get(workers[0], 0): workers[0].path}
    sizes = {size for _, size in stated.values()} - {None}
    is_lone = len(ranks) == 1 and sizes <= {1}
    is_job = len(set(ranks.values())) == len(ranks) > len(workers) / 2 and len(sizes) <= 1 and not is_lone
    return dict(sorted((rank, trace.path) for trace, rank in ranks.items())) if is_job else {}


def _stated_rank(trace: TraceFile) -> tuple[int | None, int | None]:
    return format_named(trace.format).rank_of(Source.open(trace.path))
