"""What the event readers are asked for, and what they give back."""

import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import orjson
import polars as pl

from proftui.parsers.frames import number_values
from proftui.parsers.notices import Notices

Event = dict[str, Any]
_REMEMBERED, _CATEGORIES_TOLD = 50_000, 20
KIND_KEYS = ("ph", "cat", "name", "pid", "tid")


@dataclass(frozen=True)
class Fields:
    """The `args` that a format needs, each as key -> column. Keys that share a column are alternatives."""

    labels: Mapping[str, str] = field(default_factory=dict)
    """Values that repeat along with an event's name. They join KIND_KEYS in `Events.kinds`."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """Values that repeat on their own, such as shapes. They make up `Events.inputs`."""
    numbers: Mapping[str, str] = field(default_factory=dict)
    """Integers that differ from event to event."""
    only: Mapping[str, re.Pattern[str]] = field(default_factory=dict)
    """Keys that matter only where "CAT NAME" matches a pattern. A pattern must not depend on digits."""
    shuffled: bool = False
    """Whether the writer orders the keys of `args` anew for every event."""

    @cached_property
    def number_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.numbers.values()))

    def wants(self, key: str, cat_and_name: str) -> bool:
        return key not in self.only or bool(self.only[key].search(cat_and_name))


@dataclass(frozen=True)
class Events:
    """The events of a Chrome trace, flows left out, in file order."""

    rows: pl.DataFrame
    """kind, inputs (row numbers in the next two), offset in bytes, ts_ns, dur_ns and the numbers."""
    kinds: pl.DataFrame
    """ph, cat, name, pid, tid and the labels, all as text. Lists and numbers are compact JSON."""
    inputs: pl.DataFrame
    header: dict[str, Any]
    """The keys beside `traceEvents`."""

    def where(self, condition: pl.Expr, **columns: pl.Expr) -> pl.DataFrame:
        """The rows whose kind meets `condition`, with further `columns` worked out from their kinds."""
        wanted = self.kinds.with_columns(_wanted=condition.fill_null(False))["_wanted"]
        rows = self.rows.filter(wanted[self.rows["kind"]]) if wanted.any() else self.rows.clear()
        if not columns:
            return rows
        return rows.hstack(self.kinds.with_columns(**columns).select(*columns)[rows["kind"]])

    def warn_of_unknown(self, is_unknown: pl.Expr, notices: Notices) -> None:
        """Count, by category, the events that are left out because their kind `is_unknown`."""
        for category in self.kinds.filter(is_unknown)["cat"].unique(maintain_order=True)[:_CATEGORIES_TOLD]:
            unread = self.where(is_unknown & pl.col("cat").eq_missing(category))
            notices.count_events(f"an event of the unknown category {category!r:.60} was left out", unread["offset"])


def cast_time(text: pl.Expr) -> pl.Expr:
    """Microseconds as text to exact nanoseconds; a float would lose them on epoch times."""
    return text.cast(pl.Decimal(38, 3), strict=False).to_physical().cast(pl.Int64, strict=False)


def cast_number(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Int64, strict=False)


class Catalogue:
    """The distinct value lists of one table, such as the kinds, numbered as the threads happen to meet them."""

    def __init__(self, columns: list[str]) -> None:
        self._columns = columns
        self._numbers: dict[bytes, int] = {}
        self._lock = threading.Lock()

    def number(self, values: list[Any]) -> int:
        try:
            entry = orjson.dumps(values)
        except orjson.JSONEncodeError:  # nested past what orjson writes: no name or shape
            entry = orjson.dumps([None if isinstance(value, list | dict) else value for value in values])
        if (number := self._numbers.get(entry)) is None:
            with self._lock:
                number = self._numbers.setdefault(entry, len(self._numbers))
        return number

    def finish(self, numbers: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        """Each event's row, and the table in order of first use, whichever thread met an entry first."""
        rows, firsts = number_values(numbers)
        entries = list(self._numbers)
        values = zip(*orjson.loads(b"[%b]" % b",".join(entries[n] for n in numbers[firsts].to_list())), strict=True)
        columns: dict[str, pl.Series] = {}
        for name in self._columns:
            column = pl.Series(name, [_as_text(value) for value in next(values, ())], pl.String)
            columns[name] = columns[name].fill_null(column) if name in columns else column
        return rows.alias(numbers.name), pl.DataFrame(columns)


def _as_text(value: Any) -> str | None:
    if type(value) is float and value.is_integer():  # thread 7.0 is thread 7
        return str(int(value))
    return value if value is None or type(value) is str else orjson.dumps(value).decode()


class Catalogues:
    """Files a parsed event under its kind and its inputs."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.kinds = Catalogue([*KIND_KEYS, *fields.labels.values()])
        self.inputs = Catalogue(list(fields.inputs.values()))
        self._arg_keys = (*fields.labels, *fields.inputs)
        self._filed: dict[bytes, tuple[int, int]] = {}
        self._input_keys: dict[int, list[str | None]] = {}

    def file(self, event: Event, args: Event) -> tuple[int, int]:
        """The numbers of its kind and its inputs. Most events are found by one look-up of both."""
        try:
            values = orjson.dumps([*map(event.get, KIND_KEYS), *map(args.get, self._arg_keys)])
        except orjson.JSONEncodeError:
            return self._file(event, args)
        if (filed := self._filed.get(values)) is None:
            if len(self._filed) > _REMEMBERED:
                self._filed.clear()
            filed = self._filed[values] = self._file(event, args)
        return filed

    def _file(self, event: Event, args: Event) -> tuple[int, int]:
        kind = self.kinds.number([*map(event.get, KIND_KEYS), *map(args.get, self.fields.labels)])
        if (keys := self._input_keys.get(kind)) is None:
            title = f"{event.get('cat')} {event.get('name')}"
            keys = [key if self.fields.wants(key, title) else None for key in self.fields.inputs]
            self._input_keys[kind] = keys
        return kind, self.inputs.number([*map(args.get, keys)])  # type: ignore[arg-type]


def args_of(event: Event) -> Event:
    args = event.get("args")
    return args if type(args) is dict else {}
