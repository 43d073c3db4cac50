"""The verdict that a summary begins with: how long a run takes, how fast that is, and what limits it."""

from typing import NamedTuple

import polars as pl

from proftui.analysis.core import Profile, number, total
from proftui.analysis.views.run_words import NOTABLE_WAITING, usual_runs
from proftui.formatting import format_bytes, format_duration, format_percent
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.names import GPU_MEMORY


class PeakMemory(NamedTuple):
    bytes: int
    capacity_bytes: int | None

    def __str__(self) -> str:
        capacity = f" of {format_bytes(self.capacity_bytes)}" if self.capacity_bytes else ""
        return f"peak memory {format_bytes(self.bytes)}{capacity}"


def peak_memory(profile: Profile) -> PeakMemory | None:
    """Find the most that was allocated on any GPU, or else on the CPU."""
    peaks = profile.trace.memory.group_by("device").agg(pl.max("allocated")).filter(pl.col("allocated") > 0)
    if peaks.is_empty():
        return None
    peaks = peaks.cast({"device": pl.String}).with_columns(is_gpu=pl.col("device").str.contains(GPU_MEMORY))
    name, size, _ = peaks.sort("is_gpu", "allocated").row(-1)
    return PeakMemory(size, profile.trace.metadata.capacity_of(name))


def _telling_runs(runs: pl.DataFrame) -> pl.DataFrame:
    """Keep the usual runs. Of a server's steps, keep the stage with the most time."""
    usual = usual_runs(runs)
    runs = usual if len(usual) else runs
    if not has_values(runs["stage"]):
        return runs
    by_stage = runs.drop_nulls("stage").group_by("stage").agg(pl.sum("wall_ns"))
    return runs.filter(stage=by_stage.sort("wall_ns", "stage")["stage"][-1])


def describe_speed(runs: pl.DataFrame, noun: str, true_ns: float | None = None) -> list[str]:
    """Give the usual runs' mean length, of which the bar and the stakes are shares, and their rate.

    `runs` has the columns of ARITHMETIC, and `lacking_ns` for the time whose work is not in the trace.
    """
    runs = _telling_runs(runs)
    if runs.is_empty():
        return []
    if stage := runs["stage"][0]:
        noun = f"{stage} {noun}"
        true_ns = None if stage == "prefill" else true_ns
    traced_ns = number(runs["wall_ns"].mean())
    words = [f"{format_duration(true_ns or traced_ns)} a {noun}"]
    # The rates go by the same clock as the length.
    stretch = true_ns / traced_ns if true_ns and traced_ns else 1
    return words + (_token_rate(runs, stretch) or _arithmetic_rate(runs, stretch))


def caveat_on_rate(runs: pl.DataFrame, on_arithmetic: str | None) -> str | None:
    """Say what the rate leaves out. `on_arithmetic` holds unless the rate is of tokens."""
    counted = _telling_runs(runs).drop_nulls("tokens")
    if counted.is_empty():
        return on_arithmetic
    lacking_ns, wall_ns = total(counted["lacking_ns"]), total(counted["wall_ns"])
    if lacking_ns <= NOTABLE_WAITING * wall_ns:
        return None
    return f"The rate leaves out unexplained waiting, which is {format_percent(lacking_ns, wall_ns)} of these steps."


def _token_rate(runs: pl.DataFrame, stretch: float) -> list[str]:
    counted = runs.drop_nulls("tokens")
    time_ns = stretch * total(counted["wall_ns"] - counted["lacking_ns"])
    tokens = total(counted["tokens"])
    return [f"{_rounded(1e9 * tokens / time_ns)} tokens/s"] if tokens and time_ns > 0 else []


def _arithmetic_rate(runs: pl.DataFrame, stretch: float) -> list[str]:
    counted = runs.drop_nulls("flops")
    time_ns = stretch * total(counted["wall_ns"])
    if not time_ns:
        return []
    gflops = number(counted["flops"].sum()) / time_ns
    words = f"{_rounded(gflops / 1000)} TFLOPS" if gflops >= 1000 else f"{_rounded(gflops)} GFLOPS"
    if not counted["ideal_ns"].has_nulls():
        words += f", {format_percent(number(counted['ideal_ns'].sum()), time_ns)} MFU"
    return [words]


def _rounded(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
