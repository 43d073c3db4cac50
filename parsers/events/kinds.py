"""What the kinds of a Chrome trace say about its events, for formats that record no inputs."""

import polars as pl

from proftui.parsers.frames import number_values


def with_track_names(kinds: pl.DataFrame) -> pl.DataFrame:
    """Add each kind's `process_name` and `thread_name`. They need `args.name` read as `label`."""
    for name, track in (("process_name", ["pid"]), ("thread_name", ["pid", "tid"])):
        names = kinds.filter(pl.col("ph") == "M", pl.col("name") == name).unique(track, keep="last")
        kinds = kinds.join(
            names.select(*track, pl.col("label").alias(name)),
            track,
            "left",
            nulls_equal=True,
            maintain_order="left",
        )
    return kinds


def kinds_in_use(rows: pl.DataFrame, kinds: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """Each row's op, and the table of ops: the kinds that `rows` have."""
    numbers, firsts = number_values(rows["kind"])
    return numbers.alias("op"), kinds[rows["kind"][firsts]]


def integer_in(text: pl.Expr, pattern: str = r"^(-?\d+)$") -> pl.Expr:
    return text.str.extract(pattern).cast(pl.Int64, strict=False)
