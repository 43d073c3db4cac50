"""The plain reader: one orjson call per event, and the lenient scanner where that fails.

It reads small files, and whatever the fast reader leaves. It is also the fast reader's reference.
"""

import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any

import polars as pl

from proftui.parsers.model.polars_utils import nulls
from proftui.parsers.readers import json_repair
from proftui.parsers.readers.chrome_json.fields import EXACT_FLOATS, Event, cast_number, cast_time, float_to_ns
from proftui.parsers.readers.chrome_json.interning import Batch, InternTables
from proftui.parsers.readers.chrome_json.layout import Block, Layout
from proftui.parsers.readers.json_repair import (
    LONG_EVENT_BYTES,
    LOST,
    is_cut_short,
    parse_all_sound,
    parse_sound,
    skip_gap,
)

FLOWS = ("s", "t", "f")
_BATCH = 256
_TS = re.compile(rb'"ts"\s*:\s*([-+.\w]+)')
_NEXT_PART = re.compile(rb'\]\s*\}\s*\{[^{}\[\]]*"traceEvents"\s*:\s*\[')
_ARRAY_END = {
    "object": re.compile(rb'\]\s*+(?:\}|,\s*+"|,?\s*+\Z)'),
    "array": re.compile(rb"\](?!\s*+,)"),
    "lines": re.compile(rb"\]\s*+\Z"),
}


@dataclass
class Outcome:
    """What one block held. Positions count from the block's start."""

    frames: list[pl.DataFrame] = field(default_factory=list)
    defects: list[tuple[int, str, int]] = field(default_factory=list)
    """The first position, the message and the count."""
    unfinished: int | None = None
    """Where an event starts that runs past the block."""
    closed: int | None = None
    """Where the list of events ends."""


class PlainReader:
    """Reads stretches of one block."""

    def __init__(self, block: Block, layout: Layout, interned: InternTables) -> None:
        self._block, self._layout, self._interned = block, layout, interned
        self._events: list[Event] = []
        self._offsets: list[int] = []
        self._columns: dict[str, list[Any]] = defaultdict(list)
        self._outcome = Outcome()

    def read_all(self) -> Outcome:
        """Read the block, many events at a time for as long as they are all sound."""
        data = self._block.data
        starts = [skip_gap(data, 0)]
        starts += [found.end() - 1 for found in self._layout.separator.pattern.finditer(data, starts[0])]
        done = 0
        while done < len(starts) - 1 and self._read_batch(edges := starts[done : done + _BATCH + 1]):
            done += len(edges) - 1
        self.read(starts[done])
        return self.finish()

    def _read_batch(self, edges: list[int]) -> bool:
        """Read the events between some edges; or none, if any of them is not sound."""
        data = self._block.data
        texts = [data[start:end].rstrip(b", \t\r\n") for start, end in pairwise(edges)]
        events = parse_all_sound(texts)
        if events is None:
            return False
        times = [time for time in map(dict.get, events, repeat("ts")) if type(time) is float]
        phases = list(map(dict.get, events, repeat("ph")))
        has_flows = any(flow in phases for flow in FLOWS)
        if has_flows or max(map(abs, times), default=0) >= EXACT_FLOATS:
            for event, text, position in zip(events, texts, edges, strict=False):
                self._add(event, text, position)
        else:
            self._offsets += edges[:-1]
            self._events += events
            self._take_fields()
        return True

    def read(self, position: int, resume_at: Container[int] = ()) -> int:
        """Read events until one starts in `resume_at`. Return where reading stopped."""
        data, find_separator, add = self._block.data, self._layout.separator.pattern.search, self._add
        size, position, ahead = len(data), skip_gap(data, position), -1
        while position < size and position not in resume_at:
            if ahead <= position:
                found = find_separator(data, position)
                ahead = found.end() - 1 if found else size
                piece = data[position:ahead].rstrip(b", \t\r\n")
                if (event := parse_sound(piece)) is not None:
                    add(event, piece, position)
                    position = ahead
                    continue
            position = skip_gap(data, self._read_slowly(position))
        return position

    def _read_slowly(self, start: int) -> int:
        data = self._block.data
        if self._interned.fields.has_parts and (joint := _NEXT_PART.match(data, start)):
            return joint.end()
        if (end := _ARRAY_END[self._layout.wrapping].match(data, start)) and not self._is_inside_damage(start):
            if self._block.is_last or data[end.end() :].strip():
                self._outcome.closed = start
            else:
                self._outcome.unfinished = start
            return len(data)
        try:
            if data[start] != ord("{"):
                raise json_repair.UnreadableError
            found = self._scan(start)
            self._add(found.value(), data[start : found.end], start)
        except json_repair.UnfinishedError:
            self._outcome.unfinished = start
            return len(data)
        except json_repair.UnreadableError:
            resume = self._layout.separator.next_event(data, start)
            if resume is None and not self._block.is_last and len(data) - start < 1 << 20:
                self._outcome.unfinished = start  # more text may show where the damage ends
            else:
                self._outcome.defects.append((start, LOST, 1))
            return resume or _last_bracket(data, start, self._block.is_last)
        self._outcome.defects += [(start, defect, 1) for defect in found.defects]
        return found.end

    def _is_inside_damage(self, bracket: int) -> bool:
        """After a loss we may have resumed in a nested list, whose end must not pass for the file's."""
        if not any(message == LOST for _, message, _ in self._outcome.defects):
            return False
        return self._layout.separator.pattern.search(self._block.data, bracket) is not None

    @cached_property
    def _last_event_start(self) -> int:
        return self._layout.separator.last(self._block.data) or skip_gap(self._block.data, 0)

    def _scan(self, start: int) -> json_repair.Scan:
        data = self._block.data
        may_be_long = not self._block.ends_at_event and len(data) - start > LONG_EVENT_BYTES
        if may_be_long and start == self._last_event_start and is_cut_short(memoryview(data)[start:]):
            raise json_repair.UnfinishedError
        try:
            found = json_repair.scan(data, start, strict=True)
            if not data.startswith(b'"', found.end):  # or else a name held a quote and a brace
                return found
        except json_repair.UnreadableError:
            pass
        except json_repair.UnfinishedError:
            if not self._block.is_last:
                raise
        # Mend no further than the next event, or one that was cut off would swallow its neighbour.
        fence = self._layout.separator.next_event(data, start)
        while True:
            try:
                return json_repair.scan(data, start, fence)
            except json_repair.UnfinishedError:
                if fence is None:
                    raise
                following = self._layout.separator.next_event(data, fence)
                if b'"ph"' in data[fence:following]:
                    raise json_repair.UnreadableError from None
                fence = following

    def _add(self, event: Event, text: bytes, position: int) -> None:
        if event.get("ph") in FLOWS:
            if not self._interned.fields.keeps_flows:
                return
            event["args"] = {"id": event.get("id")}
        if type(ts := event.get("ts")) is float and not -EXACT_FLOATS < ts < EXACT_FLOATS:
            event["ts"] = _written_ts(text)
        self._offsets.append(position)
        self._events.append(event)
        if len(self._events) >= _BATCH:
            self._take_fields()

    def _take_fields(self) -> None:
        batch, self._events, columns = Batch(self._events), [], self._columns
        columns["signature"] += self._interned.signatures_of(batch)
        columns["inputs"] += self._interned.inputs_of(batch)
        for key in ("ts", "dur"):
            columns[key] += batch.field(key)
        for key in self._interned.fields.numbers:
            columns[f"args {key}"] += batch.arg(key) or [None] * len(batch.events)

    def finish(self) -> Outcome:
        if self._offsets:
            self._take_fields()
            fields, columns = self._interned.fields, self._columns
            texts = {key: _texts(columns[f"args {key}"]) for key in fields.numbers}
            self._outcome.frames.append(
                pl.DataFrame().select(
                    signature=pl.Series(columns["signature"], dtype=pl.UInt32),
                    inputs=pl.Series(columns["inputs"], dtype=pl.UInt32),
                    offset=pl.Series(self._offsets, dtype=pl.Int64) + self._block.offset,
                    ts_ns=_times(columns["ts"]),
                    dur_ns=_times(columns["dur"]),
                    **{
                        column: _whole_number([texts[key] for key, own in fields.numbers.items() if own == column])
                        for column in fields.number_columns
                    },
                )
            )
        return self._outcome


def _last_bracket(data: bytes, start: int, is_last: bool) -> int:
    """After a lost last event, where the list of events seems to end."""
    end = re.compile(rb"\}\s*+\](?=\s*+(?:\Z|\}\s*+\Z|,\s*+\"))").search(data, start) if is_last else None
    return end.end() - 1 if end else len(data)


def _written_ts(text: bytes) -> str:
    written = _TS.findall(text)
    if len(written) == 1 and not re.search(rb'"ts"\s*:\s*\d+,\d', text):
        return str(written[0].decode())
    found = json_repair.scan(text)
    start, end = found.members.get(b"ts", (0, 0))
    return next((new for at, _, new in found.edits if at == start), text[start:end]).decode()


def _times(values: list[Any]) -> pl.Expr:
    text = _texts(values)
    time = text.cast(pl.Float64, strict=False)
    return pl.when(time.abs() < EXACT_FLOATS).then(float_to_ns(time)).otherwise(cast_time(text))


def _whole_number(alternatives: list[pl.Expr]) -> pl.Expr:
    return cast_number(pl.coalesce(alternatives).str.strip_suffix(".0"))  # some tools rewrite 17 as 17.0


def _texts(values: list[Any]) -> pl.Expr:
    types = set(map(type, values)) - {type(None)}
    if not types:
        return pl.lit(nulls(len(values), pl.String))
    if types <= {float} or types == {int}:  # polars writes these as Python would, and sooner
        return pl.lit(pl.Series(values, dtype=pl.Int128 if int in types else pl.Float64).cast(pl.String))
    return pl.lit(pl.Series([None if value is None else str(value) for value in values], dtype=pl.String))
