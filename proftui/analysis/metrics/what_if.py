"""What a run would take if the selection were faster."""

import polars as pl

from proftui.analysis.core import Profile, once, total
from proftui.analysis.core.collectives import host_collectives
from proftui.analysis.core.path.causes import Cause, is_cause
from proftui.analysis.core.path.critical import critical_path
from proftui.analysis.core.path.graph import Graph, graphs
from proftui.analysis.core.path.parts import Part, is_part
from proftui.analysis.core.path.replay import Change, predict
from proftui.analysis.core.path.stretches import on_other_threads
from proftui.analysis.query import Selection, cached
from proftui.analysis.query.keys import OP_KEYS, SCOPE_KEYS, Level, keys_of
from proftui.analysis.query.masks import apply_mask, gather_mask
from proftui.parsers.model.intervals import Coverage, overlay
from proftui.parsers.model.polars_utils import nulls

MOST_UNEXPLAINED = 0.1
"""Above this share of a run, the path is too doubtful to replay."""
_MOST_ELSEWHERE = 0.1


@once
def doubtful_runs(profile: Profile) -> pl.Series:
    """Find the runs in which the device's waits are too little explained to be replayed."""
    lost = (pl.col("dur_ns") * is_part(Part.UNEXPLAINED)).sum()
    sums = critical_path(profile).group_by("run").agg(pl.sum("dur_ns"), lost=lost)
    return sums.filter(pl.col("lost") > MOST_UNEXPLAINED * pl.col("dur_ns"))["run"]


def runs_on_other_threads(selection: Selection) -> bool:
    """Tell whether over a tenth of the selected host time is on threads that the path does not follow."""
    others = on_other_threads(selection.profile)
    if selection.measure == "device" or others.is_empty():
        return False
    elsewhere = total(others["self_ns"].filter(selection.executions[others["id"]]))
    return elsewhere > _MOST_ELSEWHERE * total(selection.calls("self_ns")["self_ns"])


@cached
def predicted_walls(selection: Selection, factor: float) -> pl.Series:
    """For each of the profile's runs, its wall time if the selection were `factor` times as fast, or null."""
    profile, what = selection.profile, selection.of(selection.query.without(*keys_of(Level.RUN)))
    predicted = nulls(len(profile.runs), pl.Float64)
    if runs_on_other_threads(selection):
        return predicted
    for graph in graphs(profile):
        if what.measure != "device":
            change = Change(factor, host=_host_time(what, graph))
        elif profile.has_work:
            change = Change(factor, work=True if what.work_mask is None else what.work_mask)
        else:  # timers around operators tell nothing of what waited for what
            continue
        predicted.scatter(graph.lane.runs["run"], predict(graph, graph.lane.runs, change))
    return predicted.scatter(doubtful_runs(profile), None)


@cached
def _waits_for_collectives(selection: Selection) -> pl.DataFrame:
    """Find the path's waits for the selected collectives, where those run on other threads."""
    calls = host_collectives(selection.profile)
    calls = calls.filter(selection.executions[calls["id"]])
    if calls.is_empty():
        return calls
    waits = critical_path(selection.profile).filter(is_cause(Cause.COMMUNICATION), is_part(Part.UNTRACED))
    return Coverage(calls).intersection(Coverage(waits))


def _host_time(selection: Selection, graph: Graph) -> Coverage:
    """The selected spans with all inside them; or, for self time, without."""
    profile, query = selection.profile, selection.query
    whole = pl.DataFrame({"start_ns": [0], "dur_ns": [profile.end_ns]})
    if not query:
        return Coverage(whole)
    on_lane = pl.col("thread").is_in(graph.lane.threads.implode())
    spans = profile.spans.with_row_index("id").filter(on_lane, profile.is_execution).select("id", "start_ns", "dur_ns")
    frames = profile.trace.stack_frames
    names_frames = not query.without(*OP_KEYS, *SCOPE_KEYS) and not all(clause.excludes for clause in query.clauses())
    frames = apply_mask(frames, gather_mask(selection.op_mask, frames["op"])) if names_frames else frames.clear()
    chosen = [spans.filter(selection.executions[spans["id"]]), frames.filter(on_lane)]
    waits = _waits_for_collectives(selection)
    if selection.measure == "total":
        return Coverage(pl.concat(each.select("start_ns", "dur_ns") for each in (*chosen, waits)))
    # Only the time within the chosen needs an owner. In a function, that is the time with no operator.
    edges = pl.concat(each.select("start_ns", "dur_ns") for each in chosen).with_row_index("id")
    pieces = overlay(whole.select("start_ns"), pl.col("start_ns") >= 0, edges).rename({"found": "within"})
    pieces = overlay(pieces, pl.col("within").is_not_null(), spans)
    pieces = pieces.with_columns(dur_ns=pl.col("start_ns").diff().shift(-1))
    owner_start, own_start = profile.spans["start_ns"][pieces["found"]], edges["start_ns"][pieces["within"]]
    is_own = selection.executions[pieces["found"]] | (owner_start < own_start).fill_null(True)
    pieces = pieces.filter(pl.col("within").is_not_null(), is_own)
    return Coverage(pl.concat(each.select("start_ns", "dur_ns") for each in (pieces, waits)))
