"""What there is to know about one row, beyond its columns."""

import math
from dataclasses import dataclass, field

import orjson
import polars as pl

from proftui.analysis.numbers import number, say_bytes
from proftui.analysis.overview import Breakdown, top
from proftui.analysis.profile import Profile
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.shapes import brief_shapes
from proftui.analysis.views.kernels import KERNEL
from proftui.analysis.views.operators import NODE
from proftui.parsers.events.reader import read_event
from proftui.parsers.events.table import Event, args_of

Pairs = list[tuple[str, str]]
_BINS = 24
_LAUNCH_ARGS = {
    "grid": "grid",
    "block": "block",
    "registers per thread": "registers",
    "shared memory": "shared memory",
    "est. achieved occupancy %": "occupancy %",
    "Collective name": "collective",
    "Group size": "group size",
}
_ELEMENT_BYTES = {
    **dict.fromkeys(("Byte", "Char", "Bool", "Float8_e4m3fn", "Float8_e5m2"), 1),
    **dict.fromkeys(("Half", "BFloat16", "Short"), 2),
    **dict.fromkeys(("Float", "Int"), 4),
    **dict.fromkeys(("Double", "Long"), 8),
}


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
        related = top("Kernels", KERNEL.build(profile, request), "_label", "total_us")
    event = _event(profile, longest["offset"])
    facts = _shapes(profile, calls) + _inside(profile, longest["id"]) * (len(calls) == 1) + _launch_facts(event)
    return Details(facts, _histogram(calls, "value_ns"), related, _which(calls), _arguments(event))


def of_kernels(profile: Profile, request: Request, row: int | None = None) -> Details:
    """`row` narrows the selection to one piece of work."""
    work = Selection(profile, request).work if row is None else profile.work.slice(row, 1)
    if work.is_empty():
        return Details()
    longest = work.row(work["dur_ns"].arg_max() or 0, named=True)
    related = None
    if not profile.only_kernels:
        if row is not None:
            request = Request(Request().query & f"id={longest['owner']}")
        nodes = NODE.build(profile, Request(request.query, "device"))
        labels = [f"{name} {brief_shapes(shapes)}".rstrip() for name, shapes in nodes.select("name", "shapes").rows()]
        related = top("Launched by", nodes.with_columns(name=pl.Series(labels, dtype=pl.String)), "name", "device_us")
    event = _event(profile, longest["offset"])
    facts = _launch_facts(event)
    if longest["bytes"] and longest["dur_ns"]:
        facts.append(("moved", f"{say_bytes(longest['bytes'])} at {longest['bytes'] / longest['dur_ns']:,.2f} GB/s"))
    if not any(label.startswith("message") for label, _ in facts):  # older traces say it only on the operator
        facts += _messages(args_of(_event(profile, profile.spans["offset"][longest["owner"]])))
    return Details(facts, _histogram(work, "dur_ns"), related, _which(work), _arguments(event))


def _event(profile: Profile, offset: int | None) -> Event:
    return {} if offset is None else read_event(profile.trace.source, offset) or {}


def _which(events: pl.DataFrame) -> str:
    return "Arguments" if len(events) == 1 else "Arguments of the longest"


def _arguments(event: Event) -> Pairs:
    return [(key, _written(value)) for key, value in args_of(event).items()]


def _written(value: object) -> str:
    try:
        return value if isinstance(value, str) else orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        return "(nested too deep to show)"


def _launch_facts(event: Event) -> Pairs:
    args = dict(args_of(event))
    for name in ("grid", "block"):  # ONNX Runtime writes the axes apart
        if args.get(f"{name}_x", "-1") != "-1":
            args[name] = [args.get(f"{name}_{axis}") for axis in "xyz"]
    values = ((label, args[key]) for key, label in _LAUNCH_ARGS.items() if key in args)
    return [(label, " x ".join(map(str, v)) if isinstance(v, list) else str(v)) for label, v in values] + _messages(
        args
    )


def _messages(args: Event) -> Pairs:
    size, facts = _ELEMENT_BYTES.get(str(args.get("dtype"))), []
    for key, label in (("In msg nelems", "message in"), ("Out msg nelems", "message out")):
        if type(count := args.get(key)) is int:
            elements = f"{count:,} {args.get('dtype', 'elements')}"
            facts.append((label, f"{say_bytes(count * size)} ({elements})" if size else elements))
    return facts


def _shapes(profile: Profile, calls: pl.DataFrame) -> Pairs:
    """Only where a row mixes shapes; otherwise its own column has them."""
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
    return Histogram([counts.get(place, 0) for place in range(_BINS)], low, high)
