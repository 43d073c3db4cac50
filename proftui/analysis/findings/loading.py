"""Findings about PyTorch's DataLoader."""

from collections.abc import Iterator

import polars as pl

from proftui.analysis.findings.finding import Finding
from proftui.analysis.numbers import say_count, say_share, say_time, total
from proftui.analysis.selection import Selection
from proftui.analysis.views.runs import runs_in_scope

ADVICE = "Load in worker processes (num_workers), with pin_memory, or make each sample cheaper."
_FETCHES = "t~^enumerate.DataLoader"
_SLOW = 0.10


def fetch_times(selection: Selection) -> pl.Series:
    """The duration of every selected fetch of a batch."""
    if not selection.profile.ops["name"].str.starts_with("enumerate(DataLoader").any():
        return pl.Series(dtype=pl.Int64)
    return selection.of(selection.query & _FETCHES).calls("dur_ns")["dur_ns"]


def share_of_steps(selection: Selection) -> str:
    """A sentence to append to some evidence, or nothing."""
    runs = total(runs_in_scope(selection)["dur_ns"])
    fetching = total(fetch_times(selection.of(selection.scope.query & "run>=0"))) if runs else 0
    return f" Loading takes {say_share(fetching, runs)} of step time." if fetching else ""


def slow_loading(selection: Selection) -> Iterator[Finding]:
    """Where there is a GPU, its idle time tells this better: loading costs nothing while kernels run."""
    if selection.profile.has_work or (fetches := fetch_times(selection)).is_empty():
        return
    fetching = total(fetches)
    whole = max(fetching, total(runs_in_scope(selection)["dur_ns"]) or selection.host_total_ns)
    if fetching and fetching >= _SLOW * whole:
        yield Finding(
            f"The DataLoader takes {say_share(fetching, whole)} of the time.",
            f"Fetching took {say_time(fetching)} of {say_time(whole)}, in {say_count(len(fetches), 'call')}.",
            fetching,
            "step",
            _FETCHES,
            ADVICE,
        )
