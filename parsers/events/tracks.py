"""The processes, threads and operators of Chrome-trace events, as the Trace model's tables."""

import polars as pl

from proftui.parsers.events.table import Events
from proftui.parsers.frames import number_rows, number_values, rows_where


def number_threads(kinds: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """Each kind's thread, and the table of threads. Their labels need `args.name` read as `label`."""
    numbers, threads = number_rows(kinds.select("pid", "tid"))
    if "label" in kinds.columns:
        named = kinds.filter((kinds["ph"] == "M") & (kinds["name"] == "thread_name"))
        labels = {(pid, tid): label for pid, tid, label in named.select("pid", "tid", "label").rows()}
        threads = threads.hstack([pl.Series("label", [labels.get(track) for track in threads.rows()], pl.String)])
    return numbers.alias("thread"), threads


def number_ops(rows: pl.DataFrame, events: Events) -> tuple[pl.Series, pl.DataFrame]:
    """Each row's op, and the table of ops: every pairing of a kind with inputs that occurs."""
    kind, inputs = rows["kind"].rechunk(), rows["inputs"].rechunk()
    # Most kinds always have the same inputs, so the kind can stand for the pair. That keeps the numbers small.
    usual = pl.zeros(len(events.kinds), pl.UInt32, eager=True).scatter(kind, inputs)
    others = rows_where(usual[kind] != inputs)
    pairs, _ = number_values(kind[others].cast(pl.UInt64) * len(events.inputs) + inputs[others])
    numbers, firsts = number_values(kind.clone().scatter(others, pairs + len(events.kinds)))
    ops = events.kinds[kind[firsts]]
    if events.inputs.width:
        ops = ops.hstack(events.inputs[inputs[firsts]])
    return numbers.alias("op"), ops


def with_track_names(kinds: pl.DataFrame) -> pl.DataFrame:
    """Add each kind's `process_name` and `thread_name`. They need `args.name` read as `label`."""
    for name, track in (("process_name", ["pid"]), ("thread_name", ["pid", "tid"])):
        names = kinds.filter(pl.col("ph") == "M", pl.col("name") == name).unique(track, keep="last")
        kinds = kinds.join(
            names.select(*track, pl.col("label").alias(name)),
            track,
            "left",
            nulls_equal=True,
            maintain_order="left",
        )
    return kinds


def kinds_in_use(rows: pl.DataFrame, kinds: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """As `number_ops`, for formats that record no inputs."""
    numbers, firsts = number_values(rows["kind"])
    return numbers.alias("op"), kinds[rows["kind"][firsts]]


def integer_in(text: pl.Expr, pattern: str = r"^(-?\d+)$") -> pl.Expr:
    return text.str.extract(pattern).cast(pl.Int64, strict=False)
