"""The one model that every format is read into.

Times are integer nanoseconds from the trace's first event. A column named after a table (`op`, `thread`,
`kernel`, `run`) holds row numbers in that table; `parent`, `launch`, `holder` and `owner` are rows of `spans`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum

import polars as pl

from proftui.parsers.io.source import Source
from proftui.parsers.io.warnings import ParseWarning
from proftui.parsers.model.metadata import EventArgs, TraceMetadata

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


STAND_IN = "kernel"
"""The kind of an op that stands for work with no launch. No host span has it."""
FRAME_KINDS = [Kind.MODULE.value, Kind.PYTHON.value, Kind.ASYNC.value]
"""These take no part in self time, so they are kept apart, in `Trace.stack_frames`."""

RAW_OPS: Columns = {
    "kind": pl.String,  # a Kind, or STAND_IN
    "name": pl.String,
    "op_type": pl.String,  # the name again, where the profiler has no types
    "provider": pl.String,  # ONNX Runtime's execution provider
    "shapes": pl.String,  # of the inputs, as compact JSON
    "dtypes": pl.String,  # of the inputs, joined by ", "
    "scalars": pl.String,  # the arguments that are no tensors, where counting FLOPs needs them
    "only_launches": pl.Boolean,  # a node that returns before its work is done
    "is_users_line": pl.Boolean,  # a frame that the file says is one line of the user's own code
    "written_as_operator": pl.Boolean,  # an annotation that an older profiler did not tell from an operator
}
OPS: Columns = {
    **RAW_OPS,
    "role": pl.String,  # a names.Role, or null
    "is_offloaded": pl.Boolean,  # a node whose time is that of its provider's own engine or device
    "scope": pl.String,  # a graph node's name up to its last slash
    "module": pl.String,  # a module frame's own name
    "in_module": pl.String,  # the module around an operator that another trace supplied
    "source": pl.String,  # for a frame of the user's own code: "train.py:41 in collate"
}
THREADS: Columns = {
    "pid": pl.String,
    "tid": pl.String,
    "label": pl.String,  # the name that the file gives the thread
}
FRAMES: Columns = {
    "op": pl.UInt32,
    "thread": pl.UInt32,
    "start_ns": pl.Int64,
    "dur_ns": pl.Int64,
    "offset": pl.Int64,  # where the format finds the event again
}
SPANS: Columns = {
    "op": pl.UInt32,
    "thread": pl.UInt32,
    "start_ns": pl.Int64,  # null in a file of totals
    "dur_ns": pl.Int64,  # in a file of totals, the sum over all calls
    "offset": pl.Int64,  # where the format finds the event again
    "calls": pl.UInt32,  # 0 for a span that was merged into its parent
    "self_ns": pl.Int64,  # the time outside its children
    "parent": pl.UInt32,
    "run": pl.UInt32,  # the run in which it starts
    "sequence": pl.UInt32,  # shared by a forward operator and the backward node that it made
}
KERNELS: Columns = {
    "name": pl.String,
    "is_memory": pl.Boolean,  # the file calls it a copy or a memset
}
WORK: Columns = {
    "kernel": pl.UInt32,
    "start_ns": pl.Int64,  # null in a file of totals
    "dur_ns": pl.Int64,  # in a file of totals, the sum over all calls
    "device": pl.Int64,
    "stream": pl.Int64,
    "bytes": pl.Int64,  # what a copy or a memset moved
    "offset": pl.Int64,  # where the format finds the event again
    "calls": pl.UInt32,
    "launch": pl.UInt32,  # the call that started it
    "holder": pl.UInt32,  # the span that it hangs under: its launch, or an operator on whose edge that lies
    "owner": pl.UInt32,  # the innermost operator at or around the holder, or else the launch
    "run": pl.UInt32,  # the run that launched it
    "op": pl.UInt32,  # the operation that it names itself, or a stand-in; this counts where no operator owns it
    "issued_ns": pl.Int64,  # when the host asked for it: -1 if before the recording, and null if unknown
    "is_pageable": pl.Boolean,  # a copy from or to host memory that is not pinned
}
TIMINGS: Columns = {
    "owner": pl.UInt32,  # the operator that was timed
    "dur_ns": pl.Int64,
}
RUNS: Columns = {
    "name": pl.String,
    "thread": pl.UInt32,
    "start_ns": pl.Int64,
    "dur_ns": pl.Int64,  # by the host's clock
    "held_ns": pl.Int64,  # how long it waited at its start for earlier work, if the file says so in place of that work
    "marked_ns": pl.Int64,  # the part inside the mark, where a server marks only its forward pass
    "stage": pl.String,  # of a server's step: prefill, decode, mixed or draft
    "batch_size": pl.Int64,  # the requests in a server's step
    "tokens": pl.Int64,  # the tokens in a server's step
}
STAGE = ("stage", "batch_size", "tokens")
MEMORY: Columns = {
    "device": pl.Categorical,  # such as "cuda:0"
    "thread": pl.UInt32,
    "start_ns": pl.Int64,
    "bytes": pl.Int64,  # positive for an allocation, and negative for a release
    "allocated": pl.Int64,  # the device's total afterwards, if known
    "reserved": pl.Int64,  # what its allocator held afterwards, if known
    "address": pl.Int64,
}
FAILED_ALLOCATIONS: Columns = MEMORY
"""Requests that could not be met. `bytes` is the size that was asked for."""
SYNCS: Columns = {
    "call": pl.UInt32,  # the span that waited
    "recording_call": pl.UInt32,  # the span that recorded the event which it waited for
    "device": pl.Int64,
    "stream": pl.Int64,  # the stream that was waited for, or that was made to wait
    "recorded_stream": pl.Int64,  # the stream on which the event was recorded
}


@dataclass(frozen=True)
class Trace:
    source: Source
    metadata: TraceMetadata
    warnings: tuple[ParseWarning, ...]
    ops: pl.DataFrame
    """What spans and frames are calls of. Rows need not be distinct."""
    threads: pl.DataFrame
    spans: pl.DataFrame
    """Host events by thread and start, parents first."""
    stack_frames: pl.DataFrame
    """Python frames and the like, in no order."""
    kernels: pl.DataFrame
    """The distinct names of device work."""
    device_events: pl.DataFrame
    """The work: kernels, copies and memsets."""
    op_device_times: pl.DataFrame
    """Each operator's own device time, from a profiler that times operators and not kernels."""
    runs: pl.DataFrame
    """Iterations by start."""
    memory: pl.DataFrame
    """Allocations and releases by time."""
    failed_allocations: pl.DataFrame
    syncs: pl.DataFrame
    """What waiting calls waited for, where the file says: a stream, or an event that another call recorded on one."""
    read_args: Callable[[Source, int], EventArgs] | None = None
    read_memory: "Callable[[Trace], pl.DataFrame] | None" = None
    """Reads `memory`, with each event's `owner`, where `metadata.has_output_sizes`."""

    def args(self, offset: int | None) -> EventArgs:
        """Read the arguments of the event at `offset` from the file. Few are ever wanted, so loading skips them."""
        return self.read_args(self.source, offset) if self.read_args and offset is not None else EventArgs()


TABLES = tuple(field.name for field in fields(Trace) if field.type is pl.DataFrame)
