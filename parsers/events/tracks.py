"""The processes, threads and operators of Chrome-trace events, as the Trace model's tables."""

import polars as pl

from proftui.parsers.events.table import Events
from proftui.parsers.frames import number_rows, number_values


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
    numbers, firsts = number_values(rows["kind"].cast(pl.UInt64) * max(len(events.inputs), 1) + rows["inputs"])
    ops = events.kinds[rows["kind"][firsts]]
    if events.inputs.width:
        ops = ops.hstack(events.inputs[rows["inputs"][firsts]])
    return numbers.alias("op"), ops
