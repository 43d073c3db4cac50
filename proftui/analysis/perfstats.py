"""The four tables of `onnxconverter_common.perfstats`, as presets over the ordinary selection."""

import polars as pl

from proftui.analysis.numbers import percent, total
from proftui.analysis.profile import KERNEL, Profile
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.single import Single
from proftui.analysis.statistics import COUNT
from proftui.analysis.view import View
from proftui.analysis.views.operators import lacks_times
from proftui.parsers.events.reader import read_event
from proftui.parsers.events.table import args_of
from proftui.parsers.trace import Kind

_RAW_ARGS = ("graph_index", "parameter_size", "activation_size", "output_size")
_DURATION = ((pl.col("dur_ns") + 500) // 1000).alias("duration")


def _nodes(selection: Selection) -> pl.DataFrame:
    """The selected operators' executions, in the file's order."""
    ops, calls = selection.profile.ops, selection.calls("op", "dur_ns", "calls", "offset", "parent")
    is_node = ops["kind"].is_in([Kind.OPERATOR.value, KERNEL])[calls["op"]]
    calls = calls.filter(is_node, pl.col("dur_ns").is_not_null()).sort("offset", maintain_order=True)
    return calls.hstack(ops.select("name", "op_type", "provider")[calls["op"]])


def _with_share(profile: Profile, request: Request) -> tuple[pl.DataFrame, pl.Expr]:
    selection = Selection(profile, request)
    nodes = _nodes(selection)
    whole = total((nodes if selection.scope is selection else _nodes(selection.scope))["dur_ns"])
    return nodes, percent("dur_ns", whole)


def _types(profile: Profile, request: Request) -> pl.DataFrame:
    nodes, share = _with_share(profile, request)
    table = nodes.group_by("op_type", maintain_order=True).agg(pl.col("dur_ns").sum(), COUNT)
    return table.select("op_type", _DURATION, share, "count")


def _names(profile: Profile, request: Request) -> pl.DataFrame:
    nodes, share = _with_share(profile, request)
    table = nodes.group_by("name", "op_type", "provider", maintain_order=True).agg(pl.col("dur_ns").sum(), COUNT)
    return table.select("name", _DURATION, "op_type", "provider", share, "count")


def _steps(profile: Profile, request: Request) -> pl.DataFrame:
    nodes, share = _with_share(profile, request)
    return nodes.select("name", _DURATION, "op_type", "provider", share)


def _raw(profile: Profile, request: Request) -> pl.DataFrame:
    """No other view needs these arguments, so they are read from the file event by event."""
    nodes, rows = _nodes(Selection(profile, request)), []
    for offset in nodes["offset"]:
        is_recorded = offset is not None and profile.trace.about.is_graph
        args = args_of(read_event(profile.trace.source, offset) or {}) if is_recorded else {}
        args.setdefault("graph_index", args.get("node_index"))
        rows.append([None if args.get(key) is None else str(args[key]) for key in _RAW_ARGS])
    extras = pl.DataFrame(rows, dict.fromkeys(_RAW_ARGS, pl.String), orient="row").cast(pl.Int64, strict=False)
    return nodes.select("name", _DURATION, "op_type", "provider").hstack(extras)


def _notes(profile: Profile, _: Request) -> list[str]:
    nodes = _nodes(Selection(profile, Request()))
    parents = profile.spans["op"][nodes.filter(pl.col("dur_ns") > 0)["parent"]]
    if nested := total((profile.ops["kind"] == Kind.OPERATOR.value)[parents]):
        return [
            f"{nested:,} executions lie inside others (Loop bodies, say), and count twice here, as in perfstats; "
            "--view has self time"
        ]
    return []


_SCREEN = ("name", "duration", "percent", "count", "op_type", "provider")
_SUMMED = ("duration", "percent", "count")
PRESETS: dict[str, View[Profile]] = {
    "type": View("type", "", _types, ("op_type", *_SCREEN), order="duration", summed=_SUMMED, notes=_notes),
    "node": View("node", "", _names, _SCREEN, order="duration", summed=_SUMMED, notes=_notes),
    "step": View("step", "", _steps, _SCREEN, order="duration", summed=_SUMMED, notes=_notes, lacks=lacks_times),
    "raw": View("raw", "", _raw, _SCREEN, order=None, summed=_SUMMED, notes=_notes),
}


class Perfstats(Single):
    """A trace whose views are these presets."""

    @property
    def catalogue(self) -> dict[str, View[Profile]]:
        return PRESETS
