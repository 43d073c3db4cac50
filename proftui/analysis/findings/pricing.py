"""Estimates what a fix would win, by replaying the trace with the blamed time shortened."""

from typing import NamedTuple

import polars as pl

from proftui.analysis.core import total
from proftui.analysis.core.path.graph import graphs
from proftui.analysis.core.path.replay import Change, predict
from proftui.analysis.findings.review import Blame, Review
from proftui.analysis.metrics.what_if import doubtful_runs
from proftui.parsers.model.intervals import Coverage, joined
from proftui.parsers.model.polars_utils import has_values, mask_from_rows

_REPLAYED_WORK = 10_000
_FAR_BELOW = 0.5


class Saving(NamedTuple):
    time_ns: float
    """Over all the runs under review."""
    limit: str | None = None
    """A sentence that says why it is far less than the blamed time, if it is."""


def price(review: Review, blame: Blame, speed_up: float) -> Saving:
    """Estimate the saving if the blamed time passed `speed_up` times as fast."""
    removed_share = 1 - 1 / speed_up
    on_path = blame.time_ns * removed_share
    saved = on_path
    if on_path and _can_replay(review, blame):
        saved = min(replay(review, blame.pieces, _change(review, blame, speed_up)), on_path)

    named = max(blame.time_ns, blame.device_ns) * removed_share
    if saved >= _FAR_BELOW * named:
        return Saving(saved)
    if on_path < _FAR_BELOW * named:
        return Saving(saved, f"Most of it overlaps with other work, which sets the length of a {review.step}.")
    return Saving(saved, f"Once it is fixed, {_next_bottleneck(review, blame, saved)} is the bottleneck.")


def replay(review: Review, pieces: pl.DataFrame, change: Change) -> float:
    """Return what a change wins, given the pieces of the path that it shortens.

    Only the runs around a typical one are replayed. What is won there for each nanosecond of the pieces is taken for
    all of them. Where no run can be replayed, the pieces are taken to shrink as the change says.
    """
    profile = review.profile
    time_ns = total(pieces["dur_ns"])
    sums = pieces.group_by("lane", "run").agg(pl.sum("dur_ns")).sort("dur_ns", "lane", "run")
    sums = sums.filter(~pl.col("run").is_in(doubtful_runs(profile).implode(), nulls_equal=True))
    if sums.is_empty():
        return 0 if change.unblocked is not None else time_ns * (1 - 1 / change.factor)
    lane, typical_run, _ = sums.row(len(sums) // 2 if len(sums) > 2 else -1)
    graph = graphs(profile)[lane]
    runs = graph.lane.runs
    count = max(_REPLAYED_WORK * len(runs) // max(len(graph.work), 1), 1)
    middle = runs["run"].eq_missing(typical_run).arg_max() or 0
    runs = runs.slice(max(min(middle - count // 2, len(runs) - count), 0), count)
    gains = runs.select("run", gain=runs["wall_ns"] - predict(graph, runs, change))
    gains = gains.join(sums.filter(lane=lane), "run", nulls_equal=True)
    return time_ns * float(gains["gain"].sum()) / max(total(gains["dur_ns"]), 1)


def _can_replay(review: Review, blame: Blame) -> bool:
    """Tell whether a replay adds anything. With no launches, it would hold the work to the host's pace."""
    profile = review.profile
    return profile.has_work and profile.is_timed and (len(blame.host) > 0 or has_values(profile.work["launch"]))


def _change(review: Review, blame: Blame, speed_up: float) -> Change:
    host_time = blame.host if blame.stretches is None else blame.stretches
    return Change(
        speed_up,
        work=mask_from_rows(len(review.profile.work), blame.work["id"]) if len(blame.work) else False,
        host=Coverage(joined(host_time)) if len(host_time) else None,
    )


def _next_bottleneck(review: Review, blame: Blame, saved_ns: float) -> str:
    """Name what keeps a fix from winning all the time that it removes."""
    if total(blame.host["dur_ns"]) >= blame.time_ns / 2:
        return f"the {review.gpu}"
    # If making all work free wins little more, the host is what is left.
    with_free_work = replay(review, blame.pieces, Change(work=True))
    return "the CPU" if with_free_work - saved_ns < blame.time_ns / 2 else f"other work on the {review.gpu}"
