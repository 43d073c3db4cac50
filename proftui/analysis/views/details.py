"""What there is to know about one row, beyond its columns."""

import math
from dataclasses import dataclass, field

import orjson
import polars as pl

from proftui.analysis.core import Profile, number
from proftui.analysis.core.collectives import collectives
from proftui.analysis.core.layers import has_layers, layers
from proftui.analysis.metrics.collectives import selected_collectives
from proftui.analysis.metrics.peaks import missing_peaks
from proftui.analysis.metrics.traffic import rule_for
from proftui.analysis.query import Query, Request, Selection, equals
from proftui.analysis.tables.overview import Breakdown
from proftui.analysis.views.kernels import KERNEL
from proftui.analysis.views.operators import NODE
from proftui.analysis.views.overview import top
from proftui.formatting import brief_shapes, format_bytes, pluralize
from proftui.parsers.model import EventArgs, Kind
from proftui.parsers.model.polars_utils import has_values

Pairs = list[tuple[str, str]]
_BINS, _LISTED = 24, 6


@dataclass(frozen=True)
class Histogram:
    """Durations in bins of equal ratio."""

    counts: list[int]
    shortest_ns: float
    longest_ns: float


@dataclass(frozen=True)
class Details:
    facts: Pairs = field(default_factory=list)
    histogram: Histogram | None = None
    related: Breakdown | None = None
    arguments_of: str = ""
    arguments: Pairs = field(default_factory=list)


def of_operators(profile: Profile, request: Request) -> Details:
    selection = Selection(profile, request)
    calls = selection.calls("value_ns", "calls", "offset", "id", "op")
    if calls.is_empty():
        return Details()
    longest = calls.row(calls["value_ns"].fill_null(0).arg_max() or 0, named=True)
    related = None
    if profile.has_work and not profile.only_kernels:
        related = top("Kernels", KERNEL.build(selection), "_label", "total_us")
    args = profile.trace.args(longest["offset"])
    facts = _shapes(profile, calls)
    if len(calls) == 1:
        facts += _inside(profile, longest["id"])
    facts += (
        _launch_facts(args) if len(calls) == 1 else _sizes(selected_collectives(selection)) if args.messages else []
    )
    if (hint := missing_peaks(profile)) and rule_for(profile.ops["op_type"][longest["op"]]):
        facts.append(("Roof", hint))
    return Details(facts, _histogram(calls, "value_ns"), related, _which(calls), _arguments(args))


def of_kernels(profile: Profile, request: Request, row: int | None = None) -> Details:
    """Describe the selected work. `row` narrows the selection to one piece of work."""
    work = Selection(profile, request).work if row is None else profile.work.slice(row, 1)
    if work.is_empty():
        return Details()
    longest = work.row(work["dur_ns"].arg_max() or 0, named=True)
    related = None
    if not profile.only_kernels:
        if row is not None:
            request = Request(Query.of(equals("id", longest["owner"])))
        nodes = NODE.build(Selection(profile, Request(request.query, "device")))
        labels = [f"{name} {brief_shapes(shapes)}".rstrip() for name, shapes in nodes.select("name", "shapes").rows()]
        related = top("Launched by", nodes.with_columns(name=pl.Series(labels, dtype=pl.String)), "name", "device_us")
    args = profile.trace.args(longest["offset"])
    facts = _launch_facts(args)
    if longest["bytes"] and longest["dur_ns"]:
        facts.append(("moved", f"{format_bytes(longest['bytes'])} at {longest['bytes'] / longest['dur_ns']:,.2f} GB/s"))
    if not args.messages:  # older traces give them only on the operator
        facts += profile.trace.args(profile.spans["offset"][longest["owner"]]).messages.items()
    if len(work) > 1:  # other calls may differ in all of these
        if facts:
            facts = [("Longest call", "; ".join(f"{label} {value}" for label, value in facts))]
        if profile.kernels["builtin_group"][longest["kernel"]] == "nccl":
            facts[:0] = _sizes(collectives(profile).filter(pl.col("work").is_in(work["id"].implode())))
    facts[:0] = _around_launch(profile, longest["holder"], "Launched in" if len(work) == 1 else "Longest is in")
    return Details(facts, _histogram(work, "dur_ns"), related, _which(work), _arguments(args))


def _around_launch(profile: Profile, launch: int, label: str) -> Pairs:
    """The annotations around a launch, and its module; for backward work, the module that it belongs to."""
    names = profile.stack(launch, Kind.ANNOTATION)
    if (
        has_layers(profile)
        and (instance := (found := layers(profile)).names["instance"][found.spans[launch]])[:1] != "("
    ):
        names.append(instance)
    return [(label, " > ".join(names))] if names else []


def _sizes(calls: pl.DataFrame) -> Pairs:
    """List the costliest kinds and sizes among some collectives."""
    sums = calls.drop_nulls("bytes").group_by("collective", "bytes").agg(pl.len(), pl.sum("dur_ns"))
    rows = sums.sort("dur_ns", "bytes", descending=True).head(_LISTED).rows()
    listed = [(pluralize(count, "call"), f"{name} of {format_bytes(size)}") for name, size, count, _ in rows]
    if len(sums) > _LISTED:
        listed.append(("", f"and {len(sums) - _LISTED} more sizes, in the collective view"))
    return listed


def _which(events: pl.DataFrame) -> str:
    return "Arguments" if len(events) == 1 else "Arguments of the longest"


def _arguments(args: EventArgs) -> Pairs:
    return [(key, _written(value)) for key, value in args.telling.items()]


def _written(value: object) -> str:
    try:
        return value if isinstance(value, str) else orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        return "(nested too deep to show)"


def _launch_facts(args: EventArgs) -> Pairs:
    launch = {label: " x ".join(map(str, v)) if isinstance(v, list) else str(v) for label, v in args.launch.items()}
    return [*launch.items(), *args.messages.items()]


def _shapes(profile: Profile, calls: pl.DataFrame) -> Pairs:
    """List the commonest shapes, where a row mixes them; otherwise its own column has them."""
    if not has_values(profile.ops["shapes"]) and (advice := profile.trace.metadata.advice.get("shapes")):
        return [("Shapes", f"none in this trace; {advice}")]
    ops = calls["op"].value_counts()
    used = ops.group_by(profile.ops["shapes"][ops["op"]]).agg(pl.col("count").sum()).drop_nulls()
    commonest = used.sort("count", "shapes", descending=True).head(4)
    rows = [(brief_shapes(shapes), count) for shapes, count in commonest.rows()]
    return [(f"{count:,} calls on", shapes) for shapes, count in rows if shapes] if len(used) > 1 else []


def _inside(profile: Profile, span: int | None) -> Pairs:
    names = profile.stack(span)[:-1]
    return [("inside", " > ".join(names))] if names else []


def _histogram(events: pl.DataFrame, column: str) -> Histogram | None:
    durations = events[column].drop_nulls()
    low, high = number(durations.min()), number(durations.max())
    if low == high or events["calls"].max() != 1:
        return None
    floor = number(durations.filter(durations > 0).min())
    floor = floor if floor < high else high / 2
    bins = ((durations.cast(pl.Float64).clip(floor) / floor).log() / math.log(high / floor) * _BINS).cast(pl.Int64)
    counts = dict(bins.clip(0, _BINS - 1).value_counts().rows())
    return Histogram([counts.get(index, 0) for index in range(_BINS)], low, high)
