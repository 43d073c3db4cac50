"""Node time by execution provider."""

from collections.abc import Sequence

import polars as pl

from proftui.analysis.core import Profile, percent, total, us
from proftui.analysis.metrics.events import Events, span_events
from proftui.analysis.metrics.providers import has_fallback, nodes_by_provider
from proftui.analysis.query import Clause, Request, Selection, equals
from proftui.analysis.tables.column import Column, time_column
from proftui.analysis.tables.view import BY_MEASURE, MEASURE_COLUMNS, Additive, Drill, OverRanks, Row, Rows, TraceView
from proftui.analysis.views import columns as c
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.names import CPU_PROVIDER, short_provider


def _providers(selection: Selection) -> pl.DataFrame:
    profile, is_memcpy = selection.profile, pl.col("is_memcpy")
    nodes = nodes_by_provider(selection)
    table = nodes.group_by("provider").agg(
        pl.sum("is_node").alias("nodes"),
        pl.col("count", "self_ns", "device_ns").sum(),
        memcpy_nodes=is_memcpy.sum(),
        memcpy_ns=pl.col("self_ns").filter(is_memcpy).sum(),
    )
    fallback = pl.when((pl.col("provider") == CPU_PROVIDER) & has_fallback(profile)).then(pl.lit("CPU fallback"))
    note = fallback.when(pl.col("memcpy_nodes") > 0).then(pl.format("{} inserted Memcpy", "memcpy_nodes"))
    in_scope = nodes if selection.scope is selection else nodes_by_provider(selection.scope)
    return table.sort("self_ns", "provider", descending=[True, False]).select(
        "provider",
        "nodes",
        percent("nodes", total(in_scope["is_node"])).alias("node_percent"),
        "count",
        us("self_ns").alias("self_us"),
        percent("device_ns" if selection.measure == "device" else "self_ns", selection.host_total_ns),
        pl.when(profile.has_device_time).then(us("device_ns")).alias("device_us"),
        "memcpy_nodes",
        us("memcpy_ns").alias("memcpy_us"),
        note.alias("note"),
    )


def _lacks_providers(profile: Profile) -> str | None:
    if has_values(profile.ops["provider"]):
        return None
    return "this trace names no execution providers; ONNX Runtime's profiles do (enable_profiling)"


def _events(selection: Selection, keys: Sequence[str]) -> Events:
    """Total times overlap, so a provider's total time is its self time."""
    measure = "self" if selection.measure == "total" else selection.measure
    return span_events(Selection(selection.profile, Request(selection.query, measure)), keys)


def _select(row: Row) -> Clause:
    return equals("p", short_provider(row["provider"]))


_COVERED = Column("coverage_percent", "Coverage %")
COVERAGE = (Column("absorbed_nodes"), Column("baseline_nodes", details_only=True), _COVERED)
PROVIDER = TraceView(
    "provider",
    "execution providers, with inserted copies",
    (
        *(c.PROVIDER, Column("nodes", additive=True), Column("node_percent", "% nodes", additive=True)),
        *(c.COUNT, c.SELF, c.PERCENT, c.DEVICE_TIME, Column("memcpy_nodes", additive=True, details_only=True)),
        *(time_column("memcpy_us", additive=True), c.NOTE, *c.CHANGE, *COVERAGE),
    ),
    screen=("provider", BY_MEASURE, "percent", "self_us", "note", "nodes", "node_percent", "device_us"),
    order="percent",
    measures=MEASURE_COLUMNS | {"total": "self_us"},
    rows_are=Rows.SPANS,
    build=_providers,
    unavailable=_lacks_providers,
    drill=lambda _, row: Drill("node", _select(row), short_provider(row["provider"])),
    additive=Additive(("provider",), _events, _select, over_ranks=OverRanks.NEVER),
)
