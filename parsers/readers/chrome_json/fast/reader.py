"""The fast reader: polars cuts a block into events, and slices their fields out by their templates."""

import threading
from functools import cache, partial

import orjson
import polars as pl

from proftui.parsers.model.polars_utils import factorize, rows_where
from proftui.parsers.readers import json_repair
from proftui.parsers.readers.chrome_json.fast.buffers import byte_values, cut_up, sparse_rows
from proftui.parsers.readers.chrome_json.fast.bulk_inputs import compact
from proftui.parsers.readers.chrome_json.fast.field_layout import FIELD_GROUPS, FieldLocator, MatchStatus
from proftui.parsers.readers.chrome_json.fast.hash_index import HashIndex
from proftui.parsers.readers.chrome_json.fast.shuffled_args import AFTER_HEAD, ShuffledArgs
from proftui.parsers.readers.chrome_json.fast.templates import Templates, mask
from proftui.parsers.readers.chrome_json.fields import EXACT_FLOATS, Event, Fields, cast_number, cast_time, float_to_ns
from proftui.parsers.readers.chrome_json.interning import Batch, InternTables
from proftui.parsers.readers.chrome_json.layout import Block, Layout
from proftui.parsers.readers.chrome_json.plain import FLOWS, Outcome, PlainReader
from proftui.parsers.readers.json_repair import skip_gap

_TELLING_PIECES, _LONGEST_PAUSE, _BATCH = 1000, 16, 256
_LONGEST_BLOCK = 18 << 20  # one that is longer holds a huge event, of which no copy should be made
_MANY_INPUTS = 2000
_TIMES = ("ts_ns", "dur_ns")
_IN_NS = {slot: float_to_ns(pl.col(slot)) for slot in _TIMES}
_KEY_OPENINGS = [(b'"%b":' % key)[:4] for key in json_repair.EVENT_KEYS.split(b"|")]


class FastReader:
    """Reads any number of blocks of one file, from any number of threads."""

    def __init__(self, layout: Layout, interned: InternTables) -> None:
        self._layout, self._interned = layout, interned
        self._locator = FieldLocator(interned.fields)
        self._templates = Templates(self._locator.columns, self._locator.measure)
        self._shuffled = ShuffledArgs.suited_to(layout, interned.fields)
        self._selection = cache(partial(_selection, interned.fields))
        self._futile_tries = self._blocks_to_sit_out = 0
        self._large_times = frozenset[str]()
        """The slots in which a time has been met that is too large for a float."""
        self._plain_turn = threading.Lock()
        self._entries = [HashIndex() for _ in FIELD_GROUPS]
        """For each intern table, its entries by the hashes of their text."""

    def read(self, block: Block) -> Outcome:
        plain = PlainReader(block, self._layout, self._interned)
        if not block.data:
            return plain.finish()
        if self._blocks_to_sit_out > 0 or len(block.data) > _LONGEST_BLOCK:
            self._blocks_to_sit_out = max(self._blocks_to_sit_out - 1, 0)
            with self._plain_turn:
                return plain.read_all()
        pieces = self._match(block.data)
        unmatched = (pieces["status"] == MatchStatus.UNMATCHED.value).sum()
        if len(pieces) > _TELLING_PIECES and unmatched > 0.75 * len(pieces):
            self._sit_out()
        if unmatched:
            with self._plain_turn:  # two threads of pure Python would only fight over the GIL
                pieces = _read_unmatched(pieces, plain)
        outcome = plain.finish()
        if (defects := self._templates.column("defects", pieces["template"])).max():
            for number, start, count in pieces.group_by(defects).agg(pl.col("start").min(), pl.len()).rows():
                outcome.defects += [(start, defect, count) for defect in self._locator.defect_sets[number]]
        if pieces["status"].max() == MatchStatus.EVENT:
            known = sum(map(len, self._entries))
            outcome.frames.append(self._extract(pieces, block))
            if len(pieces) > _TELLING_PIECES and sum(map(len, self._entries)) - known > 0.75 * len(pieces):
                self._sit_out(strikes=2)
        return outcome

    def _sit_out(self, strikes: int = 1) -> None:
        """Templates or names do not repeat here, and the plain reader is quicker. So try ever more seldom."""
        self._futile_tries += strikes
        self._blocks_to_sit_out = min(2**self._futile_tries - 2, _LONGEST_PAUSE)

    def _match(self, data: bytes) -> pl.DataFrame:
        """Cut the block, and give each piece its `start`, `text`, `template` and `status`."""
        values = byte_values(data)
        edges = self._cut(values, skip_gap(data, 0))
        columns = [edges[:-1].alias("start"), cut_up(values, edges).alias("text")]
        if self._shuffled:
            heads, arguments = self._shuffled.match(mask(values), edges)
            templates, columns = self._templates.find(heads, closing=AFTER_HEAD), columns + arguments
        else:
            templates = self._templates.find(cut_up(mask(values), edges))
        return pl.DataFrame([*columns, templates, self._templates.column("status", templates)])

    def _cut(self, values: pl.Series, first: int) -> pl.Series:
        """Guess where events start, and add the block's end. Testing the separator's ends is quicker than a search."""
        separator, end = self._layout.separator, pl.Series([len(values)], dtype=pl.UInt32)
        reach = len(separator.text) - 1
        starts = sparse_rows(values[first + reach :] == ord("{"), values[first:] == separator.text[0]) + (first + reach)
        if separator.needs_key and len(starts):
            openings = cut_up(values, starts.clone().append(end)).bin.slice(1 + separator.padding, 4)
            starts = starts.filter(openings.is_in(_KEY_OPENINGS))
        return pl.Series([first], dtype=pl.UInt32).append(starts).append(end).rechunk()

    def _extract(self, pieces: pl.DataFrame, block: Block) -> pl.DataFrame:
        if pieces["status"].min() != MatchStatus.EVENT:
            events = rows_where(pieces["status"] == MatchStatus.EVENT.value)
            pieces = pl.DataFrame([column[events] for column in pieces])  # a frame's own filter would change threads
        pieces = self._with_slots(pieces)
        selection = partial(self._selection, frozenset(pieces.columns))
        rows = pieces.select_seq(selection(as_decimals := self._large_times))
        if large := {slot for slot in _TIMES if rows[slot].dtype.is_float() and _is_large(rows[slot])}:
            self._large_times = as_decimals = as_decimals | large
            rows = pieces.select_seq(selection(as_decimals))
        for column, (group, entries) in enumerate(zip(FIELD_GROUPS, self._entries, strict=True)):
            found = self._inputs_in_bulk(pieces, rows[group]) if group == "inputs" else None
            if found is None:
                found = entries.find(rows[group], partial(self._intern, pieces["text"], column))
            rows.replace_column(column, found.alias(group))
        rows.replace_column(2, rows["offset"] + block.offset)
        return rows.with_columns_seq(_IN_NS[slot] for slot in _TIMES if rows[slot].dtype.is_float())

    def _inputs_in_bulk(self, pieces: pl.DataFrame, hashes: pl.Series) -> pl.Series | None:
        """Number a block's inputs with no work in Python for each, if few of them repeat and none needs mending."""
        column = partial(self._templates.column, templates=pieces["template"])
        distinct = hashes.approx_n_unique()
        are_many = isinstance(distinct, int) and distinct >= max(_MANY_INPUTS, len(pieces) // 10)
        if self._shuffled or not are_many or column("defects").max():
            return None
        numbers, firsts = factorize(hashes)
        text = pl.lit(pieces["text"][firsts])
        slots = self._locator.input_slots.values()
        written = pl.select(
            text.bin.slice(column(f"{slot}@")[firsts], column(f"{slot}#")[firsts]).alias(slot) for slot in slots
        )
        return self._interned.inputs.append([compact(each) for each in written])[numbers]

    def _with_slots(self, pieces: pl.DataFrame) -> pl.DataFrame:
        """Add where the pieces' fields lie. To slice is costly, so leave out the slots that none of them uses."""
        column = partial(self._templates.column, templates=pieces["template"])
        added = [*map(column, FIELD_GROUPS)]
        for slot in self._locator.slots:
            if slot in self._locator.slots_in_use and (sizes := column(f"{slot}#")).max():
                added += column(f"{slot}@"), sizes
        return pieces.hstack(added)

    def _intern(self, texts: pl.Series, group: int, unknown: dict[int, int]) -> dict[int, int]:
        """Parse one event for each new hash, so that the values are the plain reader's own."""
        number, numbers = (self._interned.signatures_of, self._interned.inputs_of)[group], []
        new = texts[list(unknown.values())].to_list()
        for start in range(0, len(new), _BATCH):
            events = _parse_all(new[start : start + _BATCH])
            if self._interned.fields.keeps_flows:
                events = [event | {"args": {}} if event.get("ph") in FLOWS else event for event in events]
            numbers += number(Batch(events))
        return dict(zip(unknown, numbers, strict=True))


def _parse_all(texts: list[bytes]) -> list[Event]:
    try:
        return [orjson.loads(text.rstrip(b", \t\r\n")) for text in texts]
    except orjson.JSONDecodeError:
        return [json_repair.parse(text)[1] for text in texts]


def _selection(fields: Fields, present: frozenset[str], as_decimals: frozenset[str]) -> list[pl.Expr]:
    """The columns of `Events.rows`, from pieces with the `present` columns. Groups are hashes, and times floats."""

    def text(slot: str) -> pl.Expr:
        return pl.col("text").bin.slice(pl.col(f"{slot}@"), pl.col(f"{slot}#"))

    def key(group: str) -> pl.Expr:
        arguments = fields.inputs if group == "inputs" else fields.labels
        slots = [*(f"{group}{run}" for run in range(FIELD_GROUPS[group])), *arguments]
        result = pl.col(group).hash()
        for seed, slot in enumerate(slots, 1):
            if f"{slot}=" in present:
                result ^= pl.col(f"{slot}=").hash(seed)
            if f"{slot}@" in present:
                result ^= text(slot).hash(seed)
        return result.alias(group)

    def number(column: str) -> pl.Expr:
        slots = (column, *(key for key, own in fields.numbers.items() if own == column))
        if not (slot := next((slot for slot in slots if f"{slot}@" in present), None)):
            return pl.lit(None, pl.Int64).alias(column)
        written = text(slot).cast(pl.String).alias(column)
        if column in fields.number_columns:
            return cast_number(written)
        return cast_time(written) if column in as_decimals else written.cast(pl.Float64, strict=False)

    offset = pl.col("start").cast(pl.Int64, wrap_numerical=True).alias("offset")
    return [*map(key, FIELD_GROUPS), offset, *map(number, (*_TIMES, *fields.number_columns))]


def _is_large(times: pl.Series) -> bool:
    return any(isinstance(end, float) and abs(end) >= EXACT_FLOATS for end in (times.min(), times.max()))


def _read_unmatched(pieces: pl.DataFrame, plain: PlainReader) -> pl.DataFrame:
    """Read plainly from each unmatched piece until back in step with the cuts. Return the other pieces."""
    starts, matched = pieces["start"], pieces["status"] != MatchStatus.UNMATCHED.value
    resume_at = set(starts.filter(matched).to_list())
    edges: list[int] = []
    for start in starts.filter(~matched).to_list():
        if not edges or start > edges[-1]:
            edges += start, plain.read(start, resume_at)
    in_stretch = pl.Series(edges, dtype=pl.UInt32).search_sorted(starts, side="right") % 2 == 1
    return pieces.filter(matched & ~in_stretch)
