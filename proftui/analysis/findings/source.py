"""Finds the function of the user's own code that is responsible for some blamed time."""

import polars as pl

from proftui.analysis.core import Profile, once, total
from proftui.analysis.core.lines import has_lines, users_frames
from proftui.analysis.core.path.graph import on_the_paths_threads
from proftui.analysis.findings.review import Blame
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import is_outermost
from proftui.parsers.names import Role

_MOST = 0.6
_SOME = 0.02


def source_of(profile: Profile, blame: Blame) -> str | None:
    """Name the innermost function of the user's that holds most of the blamed time, if stacks were recorded."""
    if not has_lines(profile):
        return None
    moments = _moments(profile, blame)
    frames = _users_frames(profile)
    frames = frames.with_columns(held_ns=Coverage(moments).within(frames))
    sums = frames.group_by("op").agg(pl.sum("held_ns", "dur_ns"))
    holders = sums.filter(pl.col("held_ns") > _MOST * total(moments["dur_ns"])).sort("dur_ns", "op")
    return str(profile.ops["source"][holders["op"][0]]) if len(holders) else None


def _moments(profile: Profile, blame: Blame) -> pl.DataFrame:
    """List the host's part of a blame: its own pieces, or else an instant for each launch."""
    if blame.culprits is not None:
        moments = blame.culprits.select("start_ns", dur_ns=pl.lit(1, pl.Int64))
    elif len(blame.host):
        moments = blame.host.select("start_ns", "dur_ns")
    else:
        moments = blame.work.select(start_ns="issued_ns", dur_ns=pl.lit(1, pl.Int64)).drop_nulls().unique()
    # All of the backward pass lies under one call, so the forward pass says more of where it came from.
    forward = moments.filter(~_backward_pass(profile).holds(moments["start_ns"]))
    return forward if total(forward["dur_ns"]) >= _SOME * total(moments["dur_ns"]) else moments


@once
def _backward_pass(profile: Profile) -> Coverage:
    return Coverage(profile.spans_with(Role.BACKWARD))


@once
def _users_frames(profile: Profile) -> pl.DataFrame:
    """List the frames of the user's code on the path's threads. One that calls itself counts once."""
    frames = on_the_paths_threads(profile, users_frames(profile))
    return frames.sort("start_ns").filter(is_outermost("op", "thread"))
