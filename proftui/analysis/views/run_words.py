"""The summary's lines about runs: how long they take, a server's stages, and the start-up."""

from collections.abc import Iterator

import polars as pl

from proftui.analysis.core import Profile, number, total
from proftui.analysis.core.runs import EMPTY, WARM_UP
from proftui.formatting import format_duration, pluralize

_NOTABLE = 0.1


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


def describe_stages(runs: pl.DataFrame, unexplained: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """Describe a server's steps. `unexplained` has each run's time, as `lacking_ns`, whose work is not in the trace."""
    runs = _usual(runs).join(unexplained, "run", "left").with_columns(pl.col("lacking_ns").fill_null(0))
    for stage in ("prefill", "mixed", "decode", "draft"):
        if (own := runs.filter(stage=stage)).is_empty():
            continue
        words = f"{pluralize(len(own), 'step')}, {format_duration(number(own['wall_ns'].median()))}"
        if len(own) > 1:
            words += " each"
        if tokens := total(own["tokens"]):
            counted = own.drop_nulls("tokens")
            each = format_duration(total(counted["wall_ns"] - counted["lacking_ns"]) / tokens)
            low, high = number(own["batch_size"].min()), number(own["batch_size"].max())
            words += f"; {each} a token, at batch size {low}"
            if low != high:
                words += f" to {high}"
            if total(counted["lacking_ns"]) > _NOTABLE * total(counted["wall_ns"]):
                words += ", without the unexplained waiting"
        yield stage.capitalize(), words


def describe_start_up(profile: Profile) -> Iterator[tuple[str, str]]:
    if parts := profile.trace.metadata.start_up_ns:
        yield "Start-up", ", ".join(f"{format_duration(time)} {what}" for what, time in parts.items())
