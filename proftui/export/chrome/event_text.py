"""Writes the JSON of Chrome-trace events, a column at a time."""

from collections.abc import Iterator, Mapping
from typing import Any

import orjson
import polars as pl

_BATCH_ROWS = 50_000


def as_json(value: object) -> str:
    return orjson.dumps(value).decode()


def members_of(values: Mapping[str, Any]) -> str:
    """Write the members of an object that have a value, each after a comma."""
    return "".join(f",{as_json(key)}:{as_json(value)}" for key, value in values.items() if value)


def numbers(*columns: str) -> pl.Expr:
    """Do the same for columns of numbers."""
    members = (f',"{name}":' + pl.col(name).cast(pl.String) for name in columns)
    return pl.concat_str(members, ignore_nulls=True)


def microseconds(column: str) -> pl.Expr:
    time = pl.col(column)
    return pl.format("{}.{}", time // 1000, (time % 1000).cast(pl.String).str.zfill(3))


def event(head: pl.Expr, *args: pl.Expr, is_instant: bool = False) -> pl.Expr:
    """Write an event from its phase, category and name, and the columns `pid`, `tid`, `start_ns` and `dur_ns`."""
    length = pl.lit(',"s":"t"') if is_instant else ',"dur":' + microseconds("dur_ns")
    members = pl.concat_str(args, ignore_nulls=True).str.strip_prefix(",")
    return pl.concat_str(
        head, numbers("pid", "tid"), ',"ts":' + microseconds("start_ns"), length, ',"args":{' + members + "}}"
    )


def head_of(phase: str, category: str, name: str | None) -> str:
    """Begin an event."""
    return f'{{"ph":"{phase}","cat":"{category}","name":{as_json(name)}'


def lines(events: pl.DataFrame, text: pl.Expr) -> Iterator[str]:
    """Write each event on a line of its own, after a comma."""
    for batch in events.drop_nulls("start_ns").iter_slices(_BATCH_ROWS):
        yield batch.select((",\n" + text).str.join("")).item()
