"""Allocations by operator, the peak, and the curve."""

from typing import NamedTuple

import polars as pl

from proftui.analysis.core import Profile, number, once
from proftui.analysis.query import Selection, equals
from proftui.analysis.query.keys import SCOPE_KEYS, mask_of
from proftui.analysis.query.masks import and_masks, apply_mask
from proftui.analysis.tables import Column, Display, Drill, Row, TraceView, Unit
from proftui.analysis.views import columns as c
from proftui.formatting import format_bytes
from proftui.parsers.model.links import find_owners, find_runs
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.model.tree import innermost_at

OUTSIDE = "(outside operators)"


class Peak(NamedTuple):
    device: str
    bytes: int
    start_ns: int
    stack: tuple[str, ...]
    """What was running, outermost first."""


@once
def _events(profile: Profile) -> pl.DataFrame:
    """Give `Trace.memory` each event's `owner` and `run`, and work out `allocated` where the file lacks it."""
    trace, memory = profile.trace, profile.trace.memory
    if trace.read_memory and trace.metadata.has_output_sizes:
        memory = trace.read_memory(trace)
    else:
        memory = memory.with_columns(find_owners(innermost_at(trace.spans, memory), trace.spans, profile.ops))
    memory = memory.with_columns(find_runs(memory, trace.runs, trace.threads))
    running_total = pl.col("bytes").cum_sum().over("device")
    return memory.with_columns(allocated=running_total) if _peaks_are_relative(profile) else memory


def _has_releases(profile: Profile) -> bool:
    return not profile.trace.metadata.has_output_sizes


def _peaks_are_relative(profile: Profile) -> bool:
    memory = profile.trace.memory
    return _has_releases(profile) and not has_values(memory["allocated"])


def _selected(selection: Selection) -> pl.DataFrame:
    events, query = _events(selection.profile), selection.query
    owners = selection.of(query.without(*SCOPE_KEYS))
    owned = None
    if owners.span_mask is not None:
        only_excludes = all(clause.excludes for clause in owners.query.clauses())
        owned = owners.span_mask[events["owner"]].fill_null(only_excludes)
    return memory_in_scope(selection, apply_mask(events, owned))


def memory_in_scope(selection: Selection, events: pl.DataFrame) -> pl.DataFrame:
    """Keep the allocations and releases of the scope's runs, times and devices."""
    devices = None
    if selection.query.clauses("dev"):
        numbers = events["device"].cast(pl.String).str.extract(r":(\d+)$").cast(pl.Int64)
        devices = mask_of(selection.query.only("dev"), numbers.to_frame("device"))
    return apply_mask(events, and_masks(selection.in_scope(events), devices))


def _memory(selection: Selection) -> pl.DataFrame:
    profile, events, size = selection.profile, _selected(selection), pl.col("bytes")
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
    for column_number in range(columns):
        top, last = bins.get(column_number, (held, held))
        heights.append(max(top, held))
        held = last
    return heights, start, end


def _warnings(selection: Selection) -> list[str]:
    profile = selection.profile
    if _peaks_are_relative(profile):
        return ["this trace records no totals, so peaks count only what was allocated since it began"]
    return []


def _lacks_memory(profile: Profile) -> str | None:
    if len(profile.trace.memory) or profile.trace.metadata.has_output_sizes:
        return None
    return profile.lacking("memory", "this trace has no memory events")


def _memory_to_nodes(_: Profile, row: Row) -> Drill | None:
    return None if row["op_type"] == OUTSIDE else Drill("node", equals("t", row["op_type"]), row["op_type"])


MEMORY = TraceView(
    "memory",
    "allocations by device and operator type",
    (
        *(c.DEVICE, c.OP_TYPE, Column("allocated_bytes", unit=Unit.BYTES, additive=True)),
        *(Column("freed_bytes", unit=Unit.BYTES, additive=True), Column("peak_bytes", unit=Unit.BYTES), c.COUNT),
    ),
    screen=("op_type", "allocated_bytes", "device", "peak_bytes", "freed_bytes", "count"),
    order="allocated_bytes",
    display=Display.MEMORY,
    bar="allocated_bytes",
    describe_total=lambda rows, _: f"{format_bytes(number(rows['allocated_bytes'].sum()))} allocated",
    build=_memory,
    unavailable=_lacks_memory,
    drill=_memory_to_nodes,
    warnings=_warnings,
)
