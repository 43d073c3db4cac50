"""Allocations by operator, the peak, and the curve."""

from dataclasses import dataclass

import polars as pl

from proftui.analysis.matching import both, keep, number_matches
from proftui.analysis.numbers import number
from proftui.analysis.profile import Profile
from proftui.analysis.query import SCOPE_KEYS, equals
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.view import Drill, Row, View
from proftui.parsers.frames import has_values
from proftui.parsers.links import find_owners, find_runs
from proftui.parsers.nesting import innermost_at
from proftui.parsers.sizes import read_sizes

OUTSIDE = "(outside operators)"


@dataclass(frozen=True)
class Peak:
    device: str
    bytes: int
    start_ns: int
    stack: tuple[str, ...]
    """What was running, outermost first."""


def _events(profile: Profile) -> pl.DataFrame:
    """`Trace.memory` with each event's `owner` and `run`, and `allocated` worked out where it can be."""

    def compute() -> pl.DataFrame:
        memory, spans = profile.trace.memory, profile.trace.spans
        if profile.trace.about.size_args:
            memory = read_sizes(profile.trace)
        else:
            memory = memory.with_columns(find_owners(innermost_at(spans, memory), spans, profile.ops))
        memory = memory.with_columns(find_runs(memory, profile.trace.runs))
        if _peaks_are_relative(profile):
            memory = memory.with_columns(allocated=pl.col("bytes").cum_sum().over("device"))
        return memory

    return profile.memo.once("memory", compute)


def _has_releases(profile: Profile) -> bool:
    return not profile.trace.about.size_args


def _peaks_are_relative(profile: Profile) -> bool:
    memory = profile.trace.memory
    return _has_releases(profile) and not has_values(memory["allocated"])


def _selected(selection: Selection) -> pl.DataFrame:
    events, query = _events(selection.profile), selection.query
    owners = selection.of(query.without(*SCOPE_KEYS))
    owned = None
    if owners.spans is not None:
        only_excludes = all(clause.excludes for clause in owners.query.clauses())
        owned = owners.spans[events["owner"]].fill_null(only_excludes)
    index = events["device"].cast(pl.String).str.extract(r":(\d+)$").cast(pl.Int64) if query.clauses("dev") else None
    devices = [number_matches(clause, index) for clause in query.clauses("dev") if index is not None]
    return keep(events, both(selection.in_scope(events), owned, *devices))


def _memory(profile: Profile, request: Request) -> pl.DataFrame:
    events, size = _selected(Selection(profile, request)), pl.col("bytes")
    op_type = profile.ops["op_type"].cast(pl.Categorical)[profile.spans["op"][events["owner"]]]
    table = events.group_by("device", op_type).agg(
        allocated_bytes=size.clip(lower_bound=0).sum(),
        freed_bytes=-size.clip(upper_bound=0).sum(),
        peak_bytes=pl.col("allocated").max(),
        count=(size > 0).sum(),
    )
    table = table.cast({pl.Categorical: pl.String}).with_columns(pl.col("op_type").fill_null(OUTSIDE))
    return table.sort("device", "op_type").with_columns(pl.when(_has_releases(profile)).then("freed_bytes"))


def peaks(selection: Selection) -> list[Peak]:
    """Each device's peak within the scope, largest first."""
    profile, found = selection.profile, []
    events = _selected(selection.scope).drop_nulls("allocated")
    tops = events.filter(pl.col("allocated") == pl.col("allocated").max().over("device"))
    for event in tops.unique("device", keep="first").sort("allocated", descending=True).iter_rows(named=True):
        found.append(Peak(event["device"], event["allocated"], event["start_ns"], tuple(profile.stack(event["owner"]))))
    return found


def curve(selection: Selection, device: str, columns: int) -> tuple[list[int], int, int]:
    """The most that was allocated in each of `columns` equal stretches; and their start and end."""
    events = _selected(selection.scope).filter(pl.col("device") == device).drop_nulls("allocated")
    start, end = int(number(events["start_ns"].min())), int(number(events["start_ns"].max()))
    column = ((pl.col("start_ns") - start) / (end - start + 1) * columns).cast(pl.Int64)
    level = pl.col("allocated")
    bins = {row[0]: row[1:] for row in events.group_by(column).agg(level.max(), last=level.last()).rows()}
    heights, held = [], 0
    for place in range(columns):
        top, last = bins.get(place, (held, held))
        heights.append(max(top, held))
        held = last
    return heights, start, end


def _notes(profile: Profile, _: Request) -> list[str]:
    if _peaks_are_relative(profile):
        return ["this trace records no totals, so peaks count only what was allocated since it began"]
    return []


def _lacks_memory(profile: Profile) -> str | None:
    if len(profile.trace.memory) or profile.trace.about.size_args:
        return None
    return profile.lacking("memory", "this trace has no memory events")


def _memory_to_nodes(_: Profile, row: Row) -> Drill | None:
    return None if row["op_type"] == OUTSIDE else Drill("node", equals("t", [row["op_type"]]), row["op_type"])


MEMORY = View(
    "memory",
    "allocations by device and operator type",
    _memory,
    screen=("op_type", "allocated_bytes", "device", "peak_bytes", "freed_bytes", "count"),
    order="allocated_bytes",
    summed=("allocated_bytes", "freed_bytes", "count"),
    lacks=_lacks_memory,
    drill=_memory_to_nodes,
    notes=_notes,
)
