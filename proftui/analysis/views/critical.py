"""What the runs were waiting for."""

from collections.abc import Sequence

import polars as pl

from proftui.analysis.core import Profile, percent, total, us
from proftui.analysis.core.path.causes import cause_names
from proftui.analysis.core.path.parts import Part
from proftui.analysis.metrics.events import Events, factorize_keys
from proftui.analysis.metrics.path import names_of, selected_path
from proftui.analysis.query import Query, Selection, equals
from proftui.analysis.tables import IS_KERNEL, Additive, Drill, OverRanks, Row, Rows, TraceView, label_column
from proftui.analysis.views import columns as c
from proftui.analysis.views.operators import lacks_times
from proftui.parsers.model import Kind

_GLOSSARY = {
    "untraced": "untraced: the host, outside any operator",
    "launch delay": "launch delay: from the launch to this kernel's start",
    "queue gap": "queue gap: from the work before to this kernel's start",
    "unexplained": "unexplained: waiting for something that the trace lacks",
}
BY_CAUSE = ("cause",)
_CHANGE = [column for column in c.CHANGE if not column.name.endswith("_count")]
_KINDS = pl.Series([part.label for part in Part])


def _sums(selection: Selection, *more: str) -> pl.DataFrame:
    """Sum the selected path by the view's keys, and by any more of its columns. `_owner` is the kind of the op."""
    sums = names_of(selection.profile, selected_path(selection), "cause", *more).rename({"kind": "_owner"})
    return sums.with_columns(kind=_KINDS[sums["part"]], cause=cause_names(selection.profile)[sums["cause"]])


def _critical(selection: Selection) -> pl.DataFrame:
    return _sums(selection).select(
        "name",
        "kind",
        "cause",
        "_owner",
        percent("dur_ns", total(selected_path(selection.scope)["dur_ns"])),
        pl.col("is_work").alias(IS_KERNEL),
        total_us=us("dur_ns"),
        _measure=pl.when("is_work").then(pl.lit("device")).otherwise(pl.lit("self")),
    )


def _events(selection: Selection, keys: Sequence[str]) -> Events:
    sums = _sums(selection, "run")
    key, distinct = factorize_keys(sums, keys)
    return Events(sums.select("run", calls=1, key=key, value_ns="dur_ns"), distinct)


def _to_rows(profile: Profile, row: Row) -> Drill:
    name = row["name"]
    if row[IS_KERNEL]:
        is_gap = row["kind"] == Part.UNEXPLAINED.label
        return Drill("gap" if is_gap else "kernel", equals("k", name), name)
    if row["_owner"] is None:
        return Drill(None, None, name, selects_events=False)
    if row["_owner"] == Kind.PYTHON:
        return Drill("tree", equals("n", name), name, measure="total", focus=name)
    return Drill("step", Query.of(equals("n", name)), name, measure="self")


CRITICAL = TraceView(
    "critical",
    "what each moment of a step waited for",
    (label_column("kind", glossary=_GLOSSARY), c.NAME, c.TOTAL, c.PERCENT, *_CHANGE, label_column("cause")),
    screen=("name", "total_us", "percent", "cause", "kind"),
    order="total_us",
    rows_are=Rows.SPANS,
    build=_critical,
    unavailable=lacks_times,
    drill=_to_rows,
    additive=Additive(
        ("name", "kind", "cause"),
        _events,
        over_ranks=OverRanks.MEAN,
        other_groupings=((), BY_CAUSE, (*BY_CAUSE, "name")),
    ),
)
