"""Which line of the user's own code each moment, each span and each piece of work belongs to.

That is the innermost of the user's frames, so a library's time goes to the line that called it.
"""

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.profile import Profile
from proftui.parsers.model.links import find_runs
from proftui.parsers.model.polars_utils import has_values, scatter_sum
from proftui.parsers.model.tree import innermost_at, nested


def has_lines(profile: Profile) -> bool:
    return has_values(profile.ops["source"])


@once
def users_frames(profile: Profile) -> pl.DataFrame:
    """Nest the user's frames. Each has its `parent`, and `self_ns`, its time outside the others."""
    trace = profile.trace
    frames = nested(trace.stack_frames.filter(profile.ops["source"].is_not_null()[trace.stack_frames["op"]]))
    inner_ns = scatter_sum(len(frames), frames["parent"], frames["dur_ns"])
    runs = find_runs(frames, trace.runs, trace.threads)
    return frames.with_columns(runs, self_ns=(pl.col("dur_ns") - inner_ns).clip(0))


def line_at(profile: Profile, moments: pl.DataFrame) -> pl.Series:
    """Give the op of the line at each `thread` and `start_ns`. An autograd thread works for the line that waits."""
    frames = users_frames(profile)
    moments = moments.select("thread", "start_ns")
    found = innermost_at(frames, moments)
    if len(autograd := profile.helpers.filter("is_autograd")):
        on_main = moments.with_columns(pl.col("thread").replace(autograd["thread"], autograd["main"]))
        found = found.fill_null(innermost_at(frames, on_main))
    return frames["op"][found].alias("op")
