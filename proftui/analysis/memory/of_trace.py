"""Makes a ledger for each device of a trace that recorded its allocations."""

import polars as pl

from proftui.analysis.core import Profile, once
from proftui.analysis.core.calls import is_training
from proftui.analysis.core.layers import has_layers, layers
from proftui.analysis.core.lines import has_lines, line_at
from proftui.analysis.core.phases import BACKWARD, FORWARD, OPTIMIZER, PHASES, RECOMPUTE, phases
from proftui.analysis.memory.ledger import LEVELS, ORIGINS, Failure, Ledger, pair_blocks
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import END, conform, has_values
from proftui.parsers.model.tree import find_ancestor, innermost_at
from proftui.parsers.names import operators

OUTSIDE = "(outside operators)"
_PURPOSES = {FORWARD: "activations", RECOMPUTE: "activations", BACKWARD: "gradients", OPTIMIZER: "optimizer state"}


def has_ledgers(profile: Profile) -> bool:
    return has_values(profile.trace.memory["address"]) or len(profile.trace.failed_allocations) > 0


@once
def ledgers_of_trace(profile: Profile) -> list[Ledger]:
    trace = profile.trace
    events = pl.concat(
        [
            trace.memory.with_columns(failed=False),
            trace.failed_allocations.drop_nulls(["start_ns", "bytes"]).with_columns(failed=True),
        ]
    )
    events = events.sort("start_ns", maintain_order=True)
    return [_ledger(profile, own) for own in events.partition_by("device")] if has_ledgers(profile) else []


def _ledger(profile: Profile, events: pl.DataFrame) -> Ledger:
    events = events.with_row_index("moment", 1).with_columns(
        asked="bytes", bytes=pl.when("failed").then(0).otherwise("bytes"), origin=pl.int_range(pl.len())
    )
    if not has_values(events["allocated"]):
        counted = pl.col("bytes").cum_sum()
        events = events.with_columns(allocated=counted - pl.min_horizontal(counted.min(), 0))
    # The CPU's allocator states 0 for what it does not count.
    reserved = pl.when(pl.col("reserved").max() > 0).then("reserved")
    levels = events.select(reserved, time_ns="start_ns", live=pl.col("allocated").forward_fill().fill_null(0))
    before = levels.head(1).with_columns(live=(pl.col("live") - events["bytes"][0]).clip(0))

    name = str(events["device"][0])
    failures = events.filter("failed").select("moment", "asked", "origin").rows()
    step_ends = events["start_ns"].search_sorted(profile.trace.runs.select(END).to_series())
    return Ledger(
        device=name,
        levels=pl.concat(conform(each, LEVELS) for each in (before, levels)),
        blocks=pair_blocks(events.select("moment", "address", "bytes", "origin")),
        origins=_origins(profile, events),
        # What other processes hold is not in the trace, so what the device had free is unknown.
        failures=[Failure(moment, asked, None, origin) for moment, asked, origin in failures],
        step_ends=step_ends.to_list(),
        capacity_bytes=profile.trace.metadata.capacity_of(name),
    )


def _origins(profile: Profile, events: pl.DataFrame) -> pl.DataFrame:
    spans = profile.trace.spans
    ops = profile.ops
    innermost = innermost_at(spans, events)
    # Nearly all memory is allocated by `aten::empty`, for the operator that called it.
    is_operator = ops["kind"] == Kind.OPERATOR.value
    is_telling = is_operator & ~ops["op_type"].str.contains(operators.ONLY_ALLOCATING)
    telling = find_ancestor(spans["parent"], innermost, lambda reached, _: is_telling[spans["op"][reached]])
    span = telling.fill_null(innermost)
    op_type = pl.select(pl.when(is_operator).then(ops["op_type"])).to_series()[spans["op"][span]]
    origins = pl.DataFrame({"span": span, "op_type": op_type})
    if has_lines(profile):
        origins = origins.with_columns(ops["source"][line_at(profile, events)])
    if has_layers(profile):
        found = layers(profile)
        origins = origins.with_columns(found.names["layer"][found.spans[span]])
    if is_training(profile):
        phase = pl.Series("phase", PHASES)[phases(profile).spans[span]]
        origins = origins.with_columns(phase, purpose=phase.replace_strict(_PURPOSES, default=None))
    return conform(origins, ORIGINS).with_columns(
        is_users=pl.col("source").is_not_null(), source=pl.coalesce("source", "op_type", pl.lit(OUTSIDE))
    )
