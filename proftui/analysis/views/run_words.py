"""The summary's lines about runs: how long they take, a server's stages, and the start-up."""

from collections.abc import Iterator

import polars as pl

from proftui.analysis.core import Profile, number, total
from proftui.analysis.core.runs import EMPTY, WARM_UP
from proftui.formatting import format_duration, pluralize

_APART = 1.1


def _usual(runs: pl.DataFrame) -> pl.DataFrame:
    return runs.filter(~pl.col("note").is_in([WARM_UP, EMPTY]).fill_null(False))


def _spread(times: pl.Series) -> str:
    low, middle, high = (format_duration(number(value)) for value in (times.min(), times.median(), times.max()))
    return middle if len(times) == 1 else f"median {middle}, {low} to {high}"


def describe_lengths(runs: pl.DataFrame, are_inferred: bool) -> str:
    usual = _usual(runs)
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
    return "; ".join(words)


def describe_stages(runs: pl.DataFrame) -> Iterator[tuple[str, str]]:
    runs = runs.with_columns(period=pl.col("start_ns").diff().shift(-1).over("process"))
    for stage in ("prefill", "mixed", "decode"):
        if (own := _usual(runs).filter(stage=stage)).is_empty():
            continue
        words = f"{pluralize(len(own), 'step')}, {format_duration(number(own['wall_ns'].median()))}"
        if len(own) > 1:
            words += " each"
        if tokens := total(own["tokens"]):
            each = format_duration(total(own["wall_ns"].filter(own["tokens"].is_not_null())) / tokens)
            low, high = number(own["batch_size"].min()), number(own["batch_size"].max())
            words += f"; {each} a token, at batch size {low}"
            if low != high:
                words += f" to {high}"
        if stage == "decode" and (period := number(own["period"].median())) > _APART * number(own["wall_ns"].median()):
            words += f"; one starts every {format_duration(period)}"
        yield stage.capitalize(), words


def describe_start_up(profile: Profile) -> Iterator[tuple[str, str]]:
    if parts := profile.trace.metadata.start_up_ns:
        yield "Start-up", ", ".join(f"{format_duration(time)} {what}" for what, time in parts.items())
