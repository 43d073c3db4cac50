"""Time in the model's terms: by phase, by layer, and by each layer's instances."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from proftui.analysis.core import Profile, percent, us
from proftui.analysis.core.layers import has_layers, layers
from proftui.analysis.core.phases import BACKWARD, FORWARD, PHASES, RECOMPUTE, code_of, phases
from proftui.analysis.metrics.events import Events, factorize_keys
from proftui.analysis.metrics.statistics import COUNT
from proftui.analysis.query import Selection, equals
from proftui.analysis.tables import Column, Look, Rows, label_column, time_column
from proftui.analysis.tables.view import BY_MEASURE, MEASURE_COLUMNS, Additive, Drill, TraceView
from proftui.analysis.views import columns as c

Labeller = Callable[[Profile], tuple[pl.DataFrame, pl.Series, pl.Series]]
"""Gives a table of names, and its row for each span and for each piece of work."""
_PASSES = (FORWARD, BACKWARD, RECOMPUTE)


def _by_phase(profile: Profile) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    return pl.DataFrame({"phase": PHASES}), *phases(profile)


def _by_layer(profile: Profile) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    names, of_spans = layers(profile)
    return names, of_spans, of_spans[profile.work["owner"]]


def _events(selection: Selection, labeller: Labeller) -> tuple[pl.DataFrame, pl.DataFrame]:
    """List the selected executions and, apart from them, their work, since that may have another phase."""
    profile = selection.profile
    names, of_spans, of_work = labeller(profile)
    calls = selection.calls("id", "run", "calls", "self_ns", "device_ns")
    calls = calls.with_columns(label=of_spans[calls["id"]], phase=phases(profile).spans[calls["id"]]).drop("id")
    if profile.has_work:
        work = profile.work.select("run", calls=pl.lit(0, pl.UInt32), device_ns="dur_ns")
        counts = selection.executions[profile.work["owner"]]
        counts = counts if selection.counted_work is None else counts & selection.counted_work
        work = work.with_columns(label=of_work, phase=phases(profile).work).filter(counts)
        calls = pl.concat([calls.drop("device_ns"), work], how="diagonal")
    value = "device_ns" if selection.measure == "device" else "self_ns"
    return calls.with_columns(value_ns=pl.col(value).fill_null(0)), names


def _rows(labeller: Labeller, keys: Sequence[str], selection: Selection) -> pl.DataFrame:
    events, names = _events(selection, labeller)
    times = pl.col("self_ns", "device_ns", "value_ns").sum()
    sums = events.group_by("label", "phase").agg(COUNT, times).rename({"phase": "code"})
    value = pl.col("value_ns")
    grouped = sums.hstack(names[sums["label"]]).group_by(keys)
    table = grouped.agg(
        pl.sum("count"),
        times,
        *(us(value.filter(pl.col("code") == code_of(phase)).sum()).alias(f"{phase}_us") for phase in _PASSES),
        instances=pl.col("label").n_unique(),
    ).sort(keys)
    # Only a trace with a backward pass has passes to tell apart.
    known = [pl.when((phases(selection.profile).spans == PHASES.index(BACKWARD)).any()).then(f"{BACKWARD}_us")]
    known.append(pl.when((phases(selection.profile).spans == PHASES.index(RECOMPUTE)).any()).then(f"{RECOMPUTE}_us"))
    return table.with_columns(
        *known,
        percent("value_ns", selection.host_total_ns),
        self_us=us("self_ns"),
        device_us=pl.when(selection.profile.has_device_time).then(us("device_ns")),
    )


def _keyed_events(labeller: Labeller, selection: Selection, keys: Sequence[str]) -> Events:
    events, names = _events(selection, labeller)
    key, distinct = factorize_keys(names, keys)
    return Events(events.select("run", "calls", "value_ns", key=key[events["label"]]), distinct)


def _lacks_layers(profile: Profile) -> str | None:
    if has_layers(profile):
        return None
    if profile.trace.metadata.has_named_nodes:
        return "its nodes' names have no scopes, such as /encoder/layer.0/; export the model with its names"
    return profile.lacking("modules", "this trace has no modules")


_GLOSSARY = {FORWARD: "forward: with all that is in no other phase, such as loading data and waiting"}
_TIMES = (c.COUNT, c.SELF, c.DEVICE_TIME)
_BY_PASS = [time_column(f"{phase}_us", additive=True) for phase in _PASSES]
_BY_PASS[0] = replace(_BY_PASS[0], repeats=BY_MEASURE)
_LAYER_TIMES = (*_TIMES, *_BY_PASS[:2], c.PERCENT, _BY_PASS[2], *c.SPREAD, *c.CHANGE)
_LAYER_SCREEN = (BY_MEASURE, "percent", "forward_us", "backward_us", "instances", "recompute_us", "count")

PHASE = TraceView(
    "phase",
    "forward, backward, optimizer and the like",
    (label_column("phase", glossary=_GLOSSARY), *_TIMES, c.PERCENT, *c.SPREAD, *c.CHANGE),
    screen=("phase", BY_MEASURE, "percent", "self_us", "device_us", "count"),
    measures=MEASURE_COLUMNS | {"total": "self_us"},  # totals overlap
    rows_are=Rows.SPANS,
    build=partial(_rows, _by_phase, ["phase"]),
    unavailable=lambda profile: "this file has only kernels, and no operators" if profile.only_kernels else None,
    drill=lambda _, row: Drill("type", equals("phase", row["phase"]), row["phase"]),
    additive=Additive(
        ("phase",), partial(_keyed_events, _by_phase), lambda row: equals("phase", row["phase"]), below="type"
    ),
)
LAYER = replace(
    PHASE,
    name="layer",
    description="modules and scopes, each with all its repeats",
    columns=(label_column("layer"), Column("instances", over_ranks=pl.max("instances")), *_LAYER_TIMES),
    screen=("layer", *_LAYER_SCREEN),
    essential=5,
    build=partial(_rows, _by_layer, ["layer"]),
    unavailable=_lacks_layers,
    drill=lambda _, row: Drill("instance", equals("layer", row["layer"]), row["layer"]),
    additive=Additive(
        ("layer",), partial(_keyed_events, _by_layer), lambda row: equals("layer", row["layer"]), below="instance"
    ),
)
INSTANCE = replace(
    LAYER,
    name="instance",
    description="the repeats of each layer, side by side",
    columns=(label_column("instance"), label_column("layer", look=Look.QUIET, hide_if_constant=True), *_LAYER_TIMES),
    screen=("instance", *(name for name in _LAYER_SCREEN if name != "instances"), "layer"),
    build=partial(_rows, _by_layer, ["instance", "layer"]),
    drill=lambda _, row: Drill("node", equals("layer", row["instance"]), row["instance"]),
    additive=Additive(
        ("instance", "layer"),
        partial(_keyed_events, _by_layer),
        lambda row: equals("layer", row["instance"]),
        below="type",
    ),
)
