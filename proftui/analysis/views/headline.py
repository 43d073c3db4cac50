"""The verdict that a summary begins with: how long a run takes, how fast that is, and what limits it."""

from typing import NamedTuple

import polars as pl

from proftui.analysis.core import number, total
from proftui.analysis.query import Selection
from proftui.analysis.views.memory import memory_in_scope
from proftui.analysis.views.run_words import token_rate
from proftui.formatting import format_bytes, format_duration, format_percent
from proftui.parsers.model.links import find_runs
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.names import GPU_MEMORY


class PeakMemory(NamedTuple):
    bytes: int
    capacity_bytes: int | None

    def __str__(self) -> str:
        capacity = f" of {format_bytes(self.capacity_bytes)}" if self.capacity_bytes else ""
        return f"peak memory {format_bytes(self.bytes)}{capacity}"


def peak_memory(selection: Selection) -> PeakMemory | None:
    """Find the most that was allocated within the scope, on any GPU or else on the CPU."""
    trace = selection.profile.trace
    events = memory_in_scope(selection, trace.memory.with_columns(find_runs(trace.memory, trace.runs, trace.threads)))
    peaks = events.group_by("device").agg(pl.max("allocated")).filter(pl.col("allocated") > 0)
    if peaks.is_empty():
        return None
    peaks = peaks.cast({"device": pl.String}).with_columns(is_gpu=pl.col("device").str.contains(GPU_MEMORY))
    name, size, _ = peaks.sort("is_gpu", "allocated").row(-1)
    return PeakMemory(size, trace.metadata.capacity_of(name))


def _main_stage(runs: pl.DataFrame) -> pl.DataFrame:
    """Of a server's steps, keep the stage with the most time."""
    if not has_values(runs["stage"]):
        return runs
    by_stage = runs.drop_nulls("stage").group_by("stage").agg(pl.sum("wall_ns"))
    return runs.filter(stage=by_stage.sort("wall_ns", "stage")["stage"][-1])


def describe_speed(runs: pl.DataFrame, noun: str, true_ns: float | None = None) -> list[str]:
    """Give the runs' mean length, of which the bar and the stakes are shares, and their rate.

    `runs` has the columns of ARITHMETIC, and `lacking_ns` for the time whose work is not in the trace.
    """
    runs = _main_stage(runs)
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
    rate = token_rate(_main_stage(runs))
    if rate is None:
        return on_arithmetic
    if not rate.waiting_share:
        return None
    return f"The rate leaves out unexplained waiting, which is {format_percent(rate.waiting_share, 1)} of these steps."


def _token_rate(runs: pl.DataFrame, stretch: float) -> list[str]:
    rate = token_rate(runs)
    return [f"{_rounded(1e9 / rate.token_ns / stretch)} tokens/s"] if rate and rate.token_ns > 0 else []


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
