"""The one model that every format is read into.

Times are integer nanoseconds from the trace's first event. A column named after a table (`op`, `thread`,
`kernel`, `run`) holds row numbers in that table; `parent`, `launch` and `owner` are rows of `spans`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import polars as pl

from proftui.parsers.notices import Notice
from proftui.parsers.source import Source

Columns = Mapping[str, type[pl.DataType]]


class Kind(StrEnum):
    """What a host span is."""

    OPERATOR = "operator"
    ANNOTATION = "annotation"
    RUNTIME = "runtime"
    TIMER = "timer"  # device time measured around an operator, gaps included: not a kernel
    MODULE = "module"
    PYTHON = "python"
    ASYNC = "async"


FRAME_KINDS = [Kind.MODULE.value, Kind.PYTHON.value, Kind.ASYNC.value]
"""These take no part in self time, so they are kept apart, in `Trace.frames`."""

ANY_STEP = "ProfilerStep*"
"""The one name of all the annotations that mark PyTorch's steps, as in its own tables."""

PROVIDER_SUFFIX = "ExecutionProvider"
LAUNCHING_PROVIDERS = f"(?i)^(CUDA|ROCM|Tensorrt|NvTensorRT|MIGraphX|Dml|WebGpu|Js|CANN).*{PROVIDER_SUFFIX}"
"""Providers whose nodes return once their work is launched, not once it is done."""

OPS: Columns = dict.fromkeys(("kind", "name", "op_type", "provider", "shapes", "dtypes", "scalars"), pl.String)
THREADS: Columns = dict.fromkeys(("pid", "tid", "label"), pl.String)
KERNELS: Columns = {"name": pl.String, "is_memory": pl.Boolean}
_TIMED: Columns = {"start_ns": pl.Int64, "dur_ns": pl.Int64}
FRAMES: Columns = {"op": pl.UInt32, "thread": pl.UInt32, **_TIMED, "offset": pl.Int64}
SPANS: Columns = {**FRAMES, "calls": pl.UInt32, "self_ns": pl.Int64, "parent": pl.UInt32, "run": pl.UInt32}
WORK: Columns = {
    "kernel": pl.UInt32,
    "device": pl.Int64,
    "stream": pl.Int64,
    **_TIMED,
    "calls": pl.UInt32,
    "bytes": pl.Int64,
    "offset": pl.Int64,
    "launch": pl.UInt32,
    "owner": pl.UInt32,
    "run": pl.UInt32,
}
RUNS: Columns = {"name": pl.String, "thread": pl.UInt32, **_TIMED}
MEMORY: Columns = {
    "device": pl.Categorical,
    "thread": pl.UInt32,
    "start_ns": pl.Int64,
    "bytes": pl.Int64,
    "allocated": pl.Int64,
}
TIMINGS: Columns = {"owner": pl.UInt32, "dur_ns": pl.Int64}


@dataclass(frozen=True)
class Device:
    id: int
    name: str
    compute_major: int | None = None


@dataclass(frozen=True)
class About:
    profiler: str
    devices: tuple[Device, ...] = ()
    rank: int | None = None
    world_size: int | None = None
    clock_base_ns: int = 0
    """What to add to a time as written to get the wall clock."""
    first_ns: int = 0
    """The first event's time, as written."""
    is_graph: bool = False
    """Whether operators are the named nodes of a graph. Otherwise a node is an operator with its shapes."""
    truncated_to_ns: int = 0
    """The unit to which starts and durations were each cut down, so that a child may seem to end late."""
    size_args: Mapping[str, str] = field(default_factory=dict)
    """Where there are no memory events: the arguments of spans that give `bytes` and `allocated`."""
    first_sheet: str | None = None
    """The view that a workbook opens with, where users of this profiler expect one."""
    advice: Mapping[str, str] = field(default_factory=dict)
    """How this profiler would record what the trace lacks, by `work`, `runs`, `memory`, `shapes` or `times`."""


@dataclass(frozen=True)
class Trace:
    source: Source
    about: About
    notices: tuple[Notice, ...]
    ops: pl.DataFrame
    """What spans and frames are calls of. `shapes` is compact JSON. Rows need not be distinct."""
    threads: pl.DataFrame
    spans: pl.DataFrame
    """Host events by thread and start, parents first.

    In a summary file `start_ns` is null, and `dur_ns` is the sum over `calls` calls. `calls` is 0 for a span
    that was merged into its parent. `offset` is where a JSON event starts in the source.
    """
    frames: pl.DataFrame
    """Python frames and the like, in no order."""
    kernels: pl.DataFrame
    """The distinct names of device work. `is_memory` marks what the file calls a copy or a memset."""
    work: pl.DataFrame
    """Device work. `owner` is the innermost operator around `launch`, or else the launch itself."""
    timings: pl.DataFrame
    """Each operator's own device time, from a profiler that times operators and not kernels."""
    runs: pl.DataFrame
    memory: pl.DataFrame
    """Allocations (positive `bytes`) and releases by time, with the device's total after each if known."""


TABLES: Mapping[str, Columns] = {
    "ops": OPS,
    "threads": THREADS,
    "spans": SPANS,
    "frames": FRAMES,
    "kernels": KERNELS,
    "work": WORK,
    "timings": TIMINGS,
    "runs": RUNS,
    "memory": MEMORY,
}
