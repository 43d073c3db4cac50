"""Numbers the distinct signatures and inputs of a file's events, many events at a time."""

import threading
from collections.abc import Sequence
from itertools import islice, repeat
from operator import itemgetter
from typing import Any

import orjson
import polars as pl

from proftui.parsers.io.resources import BYTES_PER_NAME
from proftui.parsers.model.polars_utils import factorize, factorize_rows, nulls
from proftui.parsers.readers.chrome_json.fields import SIGNATURE_KEYS, Event, Fields, args_of

Values = list[Any] | None
"""One field of some events. None where they all lack it, as they do most fields."""
_COPIES_OF_TEXT = 4
_SAMPLED = 8
_MANY_ROWS = 10_000
_SELDOM_REPEATED = 0.4  # the share of a batch that is new
_BATCHES_APPENDED = 50  # after which one is looked up again, in case rows have begun to repeat
_FIRST_APPENDED = 1 << 31


class Batch:
    """Some parsed events, few enough to stay in the CPU's cache while their fields are taken one by one."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self._args = self.field("args")
        if set(map(type, self._args)) != {dict}:
            self._args = list(map(args_of, events))
        self._arg_keys = set[str]().union(*self._args)

    def field(self, key: str) -> list[Any]:
        return list(map(dict.get, self.events, repeat(key)))

    def arg(self, key: str) -> Values:
        return list(map(dict.get, self._args, repeat(key))) if key in self._arg_keys else None


class InternTable:
    """Numbers the distinct rows of one table, such as the signatures, as the threads happen to meet them.

    Where rows seldom repeat, looking each one up is wasted. They are then only appended, in columns, and `finish`
    merges those that are equal.
    """

    def __init__(self, columns: list[str]) -> None:
        self._columns = columns
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._appended: list[pl.DataFrame] = []
        self._pending: list[list[Any]] = [[] for _ in columns]
        self._pending_count = 0
        self._appended_count = 0
        self._batches_to_append = 0
        self._looked_up = 0
        self._novelty = 0.0
        self._lock = threading.Lock()
        self._text_bytes = 0

    @property
    def memory(self) -> int:
        """About what its entries will take."""
        return (len(self._numbers) + self._appended_count) * BYTES_PER_NAME + self._text_bytes * _COPIES_OF_TEXT

    @property
    def seldom_repeats(self) -> bool:
        """Whether many of the rows that were last looked up were new. It is true until enough have been."""
        return self._looked_up < _MANY_ROWS or self._novelty > _SELDOM_REPEATED

    def number(self, columns: Sequence[Values], count: int) -> list[int]:
        keys = [_as_keys(own) if own else None for own in columns]
        with self._lock:
            if self._batches_to_append > 0:
                self._batches_to_append -= 1
                for pending, own in zip(self._pending, keys, strict=True):
                    if own:
                        pending += [None] * (self._pending_count - len(pending)) + own
                self._pending_count += count
                if self._pending_count >= _MANY_ROWS:
                    self._take_pending()
                return list(self._next_numbers(count))

            numbers, known = self._numbers, len(self._numbers)
            rows = (
                islice(zip(*(own or repeat(None) for own in keys), strict=False), count) if keys else repeat((), count)
            )
            found = [numbers.setdefault(row, len(numbers)) for row in rows]
            if new := len(numbers) - known:
                sample = (text for row in islice(reversed(numbers), _SAMPLED) for text in row if type(text) is str)
                self._text_bytes += new * sum(map(len, sample)) // min(len(numbers), _SAMPLED)
            self._looked_up += count
            self._novelty = new / count if count else self._novelty
            if len(numbers) > _MANY_ROWS and self.seldom_repeats:
                self._batches_to_append = _BATCHES_APPENDED
        return found

    def append(self, columns: list[pl.Series]) -> pl.Series:
        """Number some rows that are text already, without looking them up."""
        with self._lock:
            self._take_pending()
            self._keep(columns)
            numbers = self._next_numbers(len(columns[0]))
        return pl.int_range(numbers.start, numbers.stop, dtype=pl.UInt32, eager=True)

    def _next_numbers(self, count: int) -> range:
        self._appended_count += count
        return range(_FIRST_APPENDED + self._appended_count - count, _FIRST_APPENDED + self._appended_count)

    def _take_pending(self) -> None:
        if count := self._pending_count:
            self._keep([_as_column(values).append(nulls(count - len(values), pl.String)) for values in self._pending])
            self._pending_count = 0
            self._pending = [[] for _ in self._columns]

    def _keep(self, columns: list[pl.Series]) -> None:
        self._appended.append(self._named(columns))
        self._text_bytes += int(self._appended[-1].estimated_size())

    def _named(self, columns: list[pl.Series]) -> pl.DataFrame:
        """Name the columns. Of several keys that go to one column, the first with a value gives it."""
        named: dict[str, pl.Series] = {}
        for name, column in zip(self._columns, columns, strict=True):
            named[name] = named[name].fill_null(column) if name in named else column.alias(name)
        return pl.DataFrame(named)

    def finish(self, numbers: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        """Each event's row, and the table in order of first use, whichever thread met an entry first."""
        self._take_pending()
        known = len(self._numbers)
        places = range(len(self._columns))
        table = self._named([_as_column(list(map(itemgetter(place), self._numbers))) for place in places])
        self._numbers = {}
        if self._appended:
            merged, table = factorize_rows(pl.concat([table, *self._appended], rechunk=True))
            self._appended = []
            is_appended = numbers >= _FIRST_APPENDED
            numbers = merged[(numbers - (_FIRST_APPENDED - known)).zip_with(is_appended, numbers)].alias(numbers.name)
        rows, firsts = factorize(numbers)
        return rows.alias(numbers.name), table[numbers[firsts]] if table.width else table


def _as_column(keys: list[Any]) -> pl.Series:
    types = set(map(type, keys))
    if types <= {type(None)}:
        return nulls(len(keys), pl.String)
    if keys[0] == keys[-1] and keys.count(keys[0]) == len(keys):
        return pl.Series([str(keys[0])]).new_from_index(0, len(keys))
    if int in types:
        texts = {key: str(key) for key in set(keys) if type(key) is int}
        keys = list(map(texts.get, keys, keys))
    return pl.Series(keys, dtype=pl.String)


def as_text(value: Any) -> str | None:
    """Write a value as it stands in an intern table."""
    key = _as_keys([value])[0]
    return None if key is None else str(key)


def _as_keys(values: list[Any]) -> list[Any]:
    """Write as text all but whole numbers, which are as good a key and need no work."""
    if set(map(type, values)) <= {str, int, type(None)}:
        return values
    return [value if value is None or type(value) in (str, int) else _as_key(value) for value in values]


def _as_key(value: Any) -> str | int | None:
    if type(value) is float and value.is_integer():  # thread 7.0 is thread 7
        return int(value)
    try:
        return orjson.dumps(value).decode()  # as bytes it would keep a buffer of 4 kB
    except orjson.JSONEncodeError:  # nested past what orjson writes: no name or shape
        return None


class InternTables:
    """Interns the signatures and the inputs of one file's events."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.signatures = InternTable([*SIGNATURE_KEYS, *fields.labels.values()])
        self.inputs = InternTable(list(fields.inputs.values()))

    def signatures_of(self, batch: Batch) -> list[int]:
        columns = [*map(batch.field, SIGNATURE_KEYS), *map(batch.arg, self.fields.labels)]
        return self.signatures.number(columns, len(batch.events))

    def inputs_of(self, batch: Batch) -> list[int]:
        return self.inputs.number([self._wanted(batch, key) for key in self.fields.inputs], len(batch.events))

    def _wanted(self, batch: Batch, key: str) -> Values:
        if not (values := batch.arg(key)) or key not in self.fields.only:
            return values
        return [
            value if value is not None and self.fields.wants(key, f"{event.get('cat')} {event.get('name')}") else None
            for event, value in zip(batch.events, values, strict=True)
        ]
