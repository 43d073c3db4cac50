"""The four tables of `onnxconverter_common.perfstats`, as presets over the ordinary selection."""

from dataclasses import replace

import polars as pl

from proftui.analysis.core import percent, total
from proftui.analysis.metrics.statistics import COUNT
from proftui.analysis.query import Request, Selection
from proftui.analysis.tables import Column, TraceView, Unit
from proftui.analysis.views import columns as c
from proftui.analysis.views.operators import lacks_times
from proftui.parsers.model import STAND_IN, Kind

_RAW_ARGS = ("graph_index", "parameter_size", "activation_size", "output_size")
_DURATION = ((pl.col("dur_ns") + 500) // 1000).alias("duration")


def _nodes(selection: Selection) -> pl.DataFrame:
    """The selected operators' executions, in the file's order."""
    ops, calls = selection.profile.ops, selection.calls("op", "dur_ns", "calls", "offset", "parent")
    is_node = ops["kind"].is_in([Kind.OPERATOR.value, STAND_IN])[calls["op"]]
    calls = calls.filter(is_node, pl.col("dur_ns").is_not_null()).sort("offset", maintain_order=True)
    return calls.hstack(ops.select("name", "op_type", "provider")[calls["op"]])


def _with_share(selection: Selection) -> tuple[pl.DataFrame, pl.Expr]:
    nodes = _nodes(selection)
    whole = total((nodes if selection.scope is selection else _nodes(selection.scope))["dur_ns"])
    return nodes, percent("dur_ns", whole)


def _types(selection: Selection) -> pl.DataFrame:
    nodes, share = _with_share(selection)
    table = nodes.group_by("op_type", maintain_order=True).agg(pl.col("dur_ns").sum(), COUNT)
    return table.select("op_type", _DURATION, share, "count")


def _names(selection: Selection) -> pl.DataFrame:
    nodes, share = _with_share(selection)
    table = nodes.group_by("name", "op_type", "provider", maintain_order=True).agg(pl.col("dur_ns").sum(), COUNT)
    return table.select("name", _DURATION, "op_type", "provider", share, "count")


def _steps(selection: Selection) -> pl.DataFrame:
    nodes, share = _with_share(selection)
    return nodes.select("name", _DURATION, "op_type", "provider", share)


def _raw(selection: Selection) -> pl.DataFrame:
    """List the executions with their sizes, which are read from the file event by event."""
    nodes, rows = _nodes(selection), []
    for offset in nodes["offset"]:
        sizes = selection.profile.trace.args(offset).sizes
        rows.append([None if sizes.get(key) is None else str(sizes[key]) for key in _RAW_ARGS])
    extras = pl.DataFrame(rows, dict.fromkeys(_RAW_ARGS, pl.String), orient="row").cast(pl.Int64, strict=False)
    return nodes.select("name", _DURATION, "op_type", "provider").hstack(extras)


def _warnings(selection: Selection) -> list[str]:
    profile = selection.profile
    nodes = _nodes(Selection(profile, Request()))
    parents = profile.spans["op"][nodes.filter(pl.col("dur_ns") > 0)["parent"]]
    if nested := total((profile.ops["kind"] == Kind.OPERATOR.value)[parents]):
        return [
            f"{nested:,} executions lie inside others (Loop bodies, say), and count twice here, as in perfstats; "
            "--view has self time"
        ]
    return []


_DURATION_COLUMN = Column("duration", unit=Unit.SUM_US, additive=True)
_NODE_COLUMNS = (c.NAME, _DURATION_COLUMN, c.OP_TYPE, c.PROVIDER, c.PERCENT, c.COUNT)
_SCREEN = ("name", "duration", "percent", "count")
_NODES = TraceView("node", "", _NODE_COLUMNS, _SCREEN, "duration", build=_names, warnings=_warnings)
_RAW_COLUMNS = (Column(_RAW_ARGS[0], unit=Unit.ID), *map(Column, _RAW_ARGS[1:]))
_TYPE_COLUMNS = (c.OP_TYPE, _DURATION_COLUMN, c.PERCENT, c.COUNT)
_TYPES = replace(_NODES, name="type", build=_types, columns=_TYPE_COLUMNS, screen=("op_type",))
_STEPS = replace(_NODES, name="step", build=_steps, unavailable=lacks_times)
_RAW = replace(_NODES, name="raw", build=_raw, columns=(*_NODE_COLUMNS, *_RAW_COLUMNS), order=None)
PRESETS = {view.name: view for view in (_TYPES, _NODES, _STEPS, _RAW)}
