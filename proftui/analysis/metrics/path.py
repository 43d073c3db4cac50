"""The critical path under a query, and what a run would take if the selection were faster."""

import polars as pl

from proftui.analysis.core import Profile, once, total
from proftui.analysis.core.collectives import host_collectives
from proftui.analysis.core.path.graph import Graph, graphs
from proftui.analysis.core.path.intervals import Coverage, overlay
from proftui.analysis.core.path.replay import Change, predict
from proftui.analysis.core.path.walk import Part, critical_path, cut_at, is_part
from proftui.analysis.query import Selection, cached
from proftui.analysis.query.keys import OP_KEYS, SCOPE_KEYS, WHEN_KEYS, Level, keys_of
from proftui.analysis.query.masks import apply_mask, gather_mask
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import mask_from_rows, nulls
from proftui.parsers.names import Role

MOST_UNEXPLAINED = 0.1
"""Above this share of a run, the path is too doubtful to replay."""
_MOST_ELSEWHERE = 0.1


@cached
def selected_path(selection: Selection) -> pl.DataFrame:
    """The pieces that are in scope, and whose work, span or Python function the rest of the query selects."""
    pieces = critical_path(selection.profile)
    pieces = apply_mask(pieces, selection.in_scope(pieces))
    what = selection.of(selection.query.without(*WHEN_KEYS))
    if not what.query:
        return pieces
    of_work = pieces["work"].is_not_null() if what.work_mask is None else what.work_mask[pieces["work"]]
    is_selected = of_work.fill_null(what.executions[pieces["span"]])
    if not what.query.without(*OP_KEYS) and what.op_mask is not None:
        by_name = what.op_mask[pieces["frame"]]
        only_excludes = all(clause.excludes for clause in what.query.clauses())
        is_selected = is_selected & by_name.fill_null(True) if only_excludes else is_selected | by_name
    return pieces.filter(is_selected.fill_null(all(clause.excludes for clause in what.query.clauses())))


@once
def on_other_threads(profile: Profile) -> pl.DataFrame:
    """The operators, but for communication, that the path's processes run on threads which it does not follow."""
    trace, lanes = profile.trace, [graph.lane for graph in graphs(profile)]
    is_other = trace.threads["pid"].is_in([lane.process for lane in lanes]).fill_null(False)
    is_other &= ~mask_from_rows(len(trace.threads), pl.concat(lane.threads for lane in lanes))
    is_work = (trace.ops["kind"] == Kind.OPERATOR.value) & trace.ops["role"].ne_missing(Role.COMMUNICATION)
    spans = trace.spans.select("op", "thread", "start_ns", "dur_ns", "self_ns").with_row_index("id")
    spans = spans.filter(is_other[spans["thread"]])
    return spans.filter(is_work[spans["op"]])


def with_communication(profile: Profile, pieces: pl.DataFrame) -> pl.DataFrame:
    """Relabel the host's calls for collectives that run on the CPU, and its waits for those."""
    if host_collectives(profile).is_empty():
        return pieces
    is_call = profile.ops["role"].eq_missing(Role.COMMUNICATION)[profile.spans["op"][pieces["span"]]]
    pieces = pieces.with_columns(part=pl.when(is_part(Part.HOST) & is_call).then(Part.COMM.code).otherwise("part"))
    return _with_waits_as_comm(pieces, profile.spans_with(Role.COMMUNICATION))


def _with_waits_as_comm(pieces: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    """Relabel the time in which the host runs no operator while one of the `calls` runs on another thread."""
    under_way, is_idle = Coverage(calls), is_part(Part.UNTRACED)
    idle = cut_at(pieces.filter(is_idle), under_way.intervals)
    part = pl.when(under_way.holds(idle["start_ns"])).then(Part.COMM.code).otherwise("part")
    return pl.concat([pieces.filter(~is_idle), idle.with_columns(part=part)])


def part_names(profile: Profile) -> dict[Part, str]:
    """What the summary calls each part. It does not tell the two kinds of delay apart."""
    noun = "nodes" if profile.trace.metadata.is_graph else "operators"
    return {
        Part.KERNEL: "kernels",
        Part.COMM: "communication",
        Part.COPY: "copies",
        Part.HOST: "host " * profile.has_work + noun,
        Part.UNTRACED: f"outside {noun}",
        Part.LAUNCH_DELAY: "delays",
        Part.QUEUE_GAP: "delays",
        Part.UNEXPLAINED: "unexplained",
    }


def names_of(profile: Profile, pieces: pl.DataFrame, *more: str) -> pl.DataFrame:
    """Sum pieces by `part`, `name`, the `kind` of what has that name, and any more of their columns."""
    op = pl.coalesce("frame", profile.spans["op"][pieces["span"]])
    sums = pieces.group_by("part", *more, op.alias("op"), profile.work["kernel"][pieces["work"]]).agg(pl.sum("dur_ns"))
    outside = f"(outside {'nodes' if profile.trace.metadata.is_graph else 'operators'})"
    name = pl.coalesce(profile.kernels["short_name"][sums["kernel"]], profile.ops["name"][sums["op"]], pl.lit(outside))
    sums = sums.with_columns(name=name, kind=profile.ops["kind"][sums["op"]], is_work=pl.col("kernel").is_not_null())
    return sums.group_by("part", "name", "kind", "is_work", *more).agg(pl.sum("dur_ns")).sort("part", "name", "kind")


@once
def doubtful_runs(profile: Profile) -> pl.Series:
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
    """Selected collectives that run on other threads count for as long as the path's own waits for them."""
    calls = host_collectives(selection.profile)
    if (calls := calls.filter(selection.executions[calls["id"]])).is_empty():
        return calls
    pieces = _with_waits_as_comm(critical_path(selection.profile), calls)
    return pieces.filter(is_part(Part.COMM), pl.col("work").is_null())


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
