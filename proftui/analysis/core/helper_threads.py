"""Threads that work for another, and the ranges in which that one waits for them.

PyTorch runs the backward pass of a GPU on threads of its own, while the thread that called `backward()` waits.
"""

import polars as pl

from proftui.parsers.model import Kind, Trace
from proftui.parsers.model.polars_utils import END, nulls, rows_where
from proftui.parsers.model.tree import find_ancestor, innermost_at
from proftui.parsers.names import ANY_STEP, Role
from proftui.parsers.names.operators import PYTORCH_PRIMITIVE


def find_helpers(trace: Trace) -> pl.DataFrame:
    """List the autograd threads, and others that launch work: `thread`, its process's `main`, and `is_autograd`."""
    spans, threads = trace.spans, trace.threads.with_row_index("thread")
    backward = trace.ops["role"].eq_missing(Role.BACKWARD)
    autograd = spans["thread"].filter(backward[spans["op"]]).unique() if backward.any() else nulls(0)
    launching = spans["thread"][trace.device_events["launch"]].drop_nulls().unique()
    is_operator = trace.ops["kind"].is_in([Kind.OPERATOR.value, Kind.ANNOTATION.value])
    threads = threads.with_columns(
        is_autograd=pl.col("thread").is_in(autograd.implode()),
        marks_runs=pl.col("thread").is_in(trace.runs["thread"].implode()),
    )
    helpers = threads.filter(~pl.col("marks_runs"), pl.col("is_autograd") | pl.col("thread").is_in(launching.implode()))
    if helpers.is_empty() or len(threads) == 1:
        return pl.DataFrame(schema={"thread": pl.UInt32, "main": pl.UInt32, "is_autograd": pl.Boolean})
    sizes = spans["thread"].filter(is_operator[spans["op"]]).value_counts()
    ranked = threads.join(sizes, "thread").sort(
        "marks_runs", pl.col("tid") == pl.col("pid"), ~pl.col("is_autograd"), "count", "thread", nulls_last=False
    )
    mains = ranked.group_by("pid").agg(main=pl.last("thread"))
    helpers = helpers.join(mains, "pid", maintain_order="left").filter(pl.col("thread") != pl.col("main"))
    return helpers.select("thread", "main", "is_autograd")


def adopt(events: pl.DataFrame, ops: pl.DataFrame, helpers: pl.DataFrame) -> pl.Series:
    """For each root of a helper thread among the nested `events`, the range of the main thread that takes it in.

    That is the innermost range in which an autograd thread's root starts. Another thread's root goes to a step that
    holds it whole, since the main thread does not wait for it.
    """
    adopters = nulls(len(events))
    is_helper = events["thread"].is_in(helpers["thread"].implode())
    rows = rows_where(is_helper.fill_null(False) & events["parent"].is_null())
    if rows.is_empty():
        return adopters
    roots = events.select("thread", "start_ns", "dur_ns")[rows].join(helpers, "thread", maintain_order="left")
    roots = roots.select("start_ns", END, "is_autograd", thread="main")
    is_step = ops["name"] == ANY_STEP
    # The main thread runs the backward nodes of the CPU meanwhile, and those wait for nothing.
    may_wait = ~ops["kind"].is_in([Kind.RUNTIME.value, Kind.OPERATOR.value])
    may_enclose = (
        (ops["kind"] == Kind.OPERATOR.value) & ops["role"].is_null() & ~ops["name"].str.contains(PYTORCH_PRIMITIVE)
    )

    def takes_in(reached: pl.Series, asked: pl.Series) -> pl.Series:
        root, span = roots[asked], events.select("op", "calls", "start_ns", "dur_ns")[reached].with_columns(END)
        encloses, op = span["end_ns"] >= root["end_ns"], span["op"]
        waits = root["is_autograd"] & (may_wait[op] | (may_enclose[op] & encloses))
        return (span["calls"] > 0) & (waits | (is_step[op] & encloses))

    return adopters.scatter(rows, find_ancestor(events["parent"], innermost_at(events, roots), takes_in))
