"""What a parser hands over: events as the file has them, before they are checked, nested and linked."""

from dataclasses import dataclass

import polars as pl

from proftui.parsers.model.metadata import TraceMetadata


@dataclass
class RawTrace:
    """Tables with the columns of `Trace`, and times as written. Any column that is unknown is left out.

    A parser may leave out `ops`, `threads` or `kernels`, and put that table's columns on every row of
    `spans` or `work` instead. `op_type` defaults to the name, and `kind` to an operator.

    `work` becomes `Trace.device_events`, and is linked to the span with the same `correlation`; so is a span of
    kind TIMER. Work with no launch may give its `run`. A summary file gives `calls` and no `start_ns`.
    """

    metadata: TraceMetadata
    spans: pl.DataFrame | None = None
    ops: pl.DataFrame | None = None
    threads: pl.DataFrame | None = None
    work: pl.DataFrame | None = None
    kernels: pl.DataFrame | None = None
    runs: pl.DataFrame | None = None
    memory: pl.DataFrame | None = None
    failed_allocations: pl.DataFrame | None = None
    syncs: pl.DataFrame | None = None
    """With the correlations of its two calls in place of their rows."""
    first_ns: int | None = None
    """The time of an event that comes before all of these."""
