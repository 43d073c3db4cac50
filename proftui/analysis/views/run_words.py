"""The summary's lines about runs: how long they take, a server's stages, and the start-up."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from proftui.analysis.core import Profile, number, total
from proftui.analysis.core.runs import WARM_UP, usual_runs
from proftui.analysis.tables.overview import Lengths
from proftui.formatting import format_duration, pluralize

_NOTABLE = 0.1


def _spread(times: pl.Series) -> str:
    low, middle, high = (format_duration(number(value)) for value in (times.min(), times.median(), times.max()))
    return middle if len(times) == 1 else f"median {middle}, {low} to {high}"


def describe_lengths(
    runs: pl.DataFrame, title: str = "Runs", *, are_inferred: bool = False, true_ns: float | None = None
) -> list[Lengths]:
    """Describe how long the runs take, if there are any. `true_ns` is their length with no profiler."""
    usual = usual_runs(runs)
    words = []
    if usual["stage"].drop_nulls().n_unique() > 1:  # one median would be of nothing
        words.append(pluralize(len(usual), "step"))
    elif len(usual):
        words.append(_spread(usual["wall_ns"]))
        kinds = usual["shapes"].drop_nulls().n_unique()
        if kinds > 1:
            words[-1] += f", with {kinds} input shapes"
    if len(first := runs.filter(note=WARM_UP)["wall_ns"]):
        words.append(f"warm-up {format_duration(number(first.max()))}")
    if words and are_inferred:
        words.append("inferred")
    if words and true_ns:
        words.append(f"{format_duration(true_ns)} with no profiler")
    return [Lengths(title, runs["wall_ns"].to_list(), "; ".join(words))] if words else []


class TokenRate(NamedTuple):
    token_ns: float
    """A token's time, without the waiting whose work is not in the trace."""
    waiting_share: float
    """That waiting as a share of the steps, or 0 if it is slight."""


def token_rate(runs: pl.DataFrame) -> TokenRate | None:
    counted = runs.drop_nulls("tokens")
    tokens, wall_ns, lacking_ns = (total(counted[name]) for name in ("tokens", "wall_ns", "lacking_ns"))
    if not tokens:
        return None
    return TokenRate((wall_ns - lacking_ns) / tokens, lacking_ns / wall_ns if lacking_ns > _NOTABLE * wall_ns else 0)


def describe_stages(runs: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """Describe a server's steps. A run's `lacking_ns` is its time whose work is not in the trace."""
    runs = usual_runs(runs)
    for stage in ("prefill", "mixed", "decode", "draft"):
        if (own := runs.filter(stage=stage)).is_empty():
            continue
        words = f"{pluralize(len(own), 'step')}, {format_duration(number(own['wall_ns'].median()))}"
        if len(own) > 1:
            words += " each"
        if rate := token_rate(own):
            low, high = number(own["batch_size"].min()), number(own["batch_size"].max())
            words += f"; {format_duration(rate.token_ns)} a token, at batch size {low}"
            if low != high:
                words += f" to {high}"
            if rate.waiting_share:
                words += ", without the unexplained waiting"
        yield stage.capitalize(), words


def describe_start_up(profile: Profile) -> Iterator[tuple[str, str]]:
    if parts := profile.trace.metadata.start_up_ns:
        yield "Start-up", ", ".join(f"{format_duration(time)} {what}" for what, time in parts.items())
