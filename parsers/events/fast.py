"""The fast reader: polars cuts a block into events and slices their fields out, by their shapes."""

import threading
from functools import cache, partial

import polars as pl

from proftui.parsers.events import lenient
from proftui.parsers.events.buffers import byte_values, cut_up, sparse_rows
from proftui.parsers.events.hash_index import HashIndex
from proftui.parsers.events.layout import Block, Layout, skip_gap
from proftui.parsers.events.outline import FACETS, Verdict
from proftui.parsers.events.plain import Outcome, PlainReader
from proftui.parsers.events.shapes import Shapes, mask
from proftui.parsers.events.shuffled import ArgsSearch
from proftui.parsers.events.table import Catalogues, args_of, cast_number, cast_time

_TELLING_PIECES, _LONGEST_PAUSE = 1000, 16
_KEY_OPENINGS = [(b'"%b":' % key)[:4] for key in lenient.EVENT_KEYS.split(b"|")]


class FastReader:
    """Reads any number of blocks of one file, from any number of threads."""

    def __init__(self, layout: Layout, catalogues: Catalogues) -> None:
        self._layout, self._catalogues = layout, catalogues
        self._shapes = Shapes(catalogues.fields)
        self._search = ArgsSearch.suited_to(layout, catalogues.fields)
        self._futile_tries = self._blocks_to_sit_out = 0
        self._plain_turn = threading.Lock()
        self._entries = [HashIndex() for _ in FACETS]
        """For each catalogue, its entries by the hashes of their text."""

    def read(self, block: Block) -> Outcome:
        plain = PlainReader(block, self._layout, self._catalogues)
        if not block.data:
            return plain.finish()
        if self._blocks_to_sit_out > 0:
            self._blocks_to_sit_out -= 1
            with self._plain_turn:
                return plain.read_all()
        pieces = self._describe(block.data)
        unproved = (pieces["verdict"] == Verdict.UNPROVED.value).sum()
        if len(pieces) > _TELLING_PIECES and unproved > 0.75 * len(pieces):
            self._futile_tries += 1  # shapes do not repeat here, so try ever more seldom
            self._blocks_to_sit_out = min(2**self._futile_tries - 2, _LONGEST_PAUSE)
        if unproved:
            with self._plain_turn:  # two threads of pure Python would only fight over the GIL
                pieces = _leave_unproved(pieces, plain)
        outcome = plain.finish()
        if pieces["faults"].max():
            for number, start, count in pieces.group_by("faults").agg(pl.col("start").min(), pl.len()).rows():
                outcome.faults += [(start, fault, count) for fault in self._shapes.outliner.fault_sets[number]]
        if pieces["verdict"].max() == Verdict.EVENT:
            outcome.frames.append(self._extract(pieces, block))
        return outcome

    def _describe(self, data: bytes) -> pl.DataFrame:
        """Cut the block, and give each piece its `start`, its `text` and its shape's description."""
        values = byte_values(data)
        edges = self._cut(values, skip_gap(data, 0))
        pieces = pl.DataFrame([edges[:-1].alias("start"), cut_up(values, edges).alias("text")])
        masked = cut_up(mask(values), edges)
        if self._search:
            return self._search.describe(pieces, masked, self._shapes)
        return pieces.hstack(self._shapes.describe(masked))

    def _cut(self, values: pl.Series, first: int) -> pl.Series:
        """Where events seem to start, and the block's end. To test the cut's two ends is quicker than a search."""
        cut, end = self._layout.cut, pl.Series([len(values)], dtype=pl.UInt32)
        reach = len(cut.text) - 1
        starts = sparse_rows(values[first + reach :] == ord("{"), values[first:] == cut.text[0]) + (first + reach)
        if cut.needs_key and len(starts):
            openings = cut_up(values, starts.clone().append(end)).bin.slice(1 + cut.padding, 4)
            starts = starts.filter(openings.is_in(_KEY_OPENINGS))
        return pl.Series([first], dtype=pl.UInt32).append(starts).append(end).rechunk()

    def _extract(self, pieces: pl.DataFrame, block: Block) -> pl.DataFrame:
        rows = pieces.select_seq(_selection(frozenset(pieces.columns), self._catalogues.fields.number_columns))
        if pieces["verdict"].min() != Verdict.EVENT:
            rows = rows.filter(pieces["verdict"] == Verdict.EVENT.value)
        texts = rows.drop_in_place("text")
        for place, (facet, entries) in enumerate(zip(FACETS, self._entries, strict=True)):
            rows.replace_column(place, entries.find(rows[facet], partial(self._file, texts, place)).alias(facet))
        return rows.replace_column(2, rows["offset"] + block.offset)

    def _file(self, texts: pl.Series, facet: int, unknown: dict[int, int]) -> dict[int, int]:
        """Parse one event for each new hash, so that the values are the plain reader's own."""
        events = (lenient.parse(text)[1] for text in texts[list(unknown.values())].to_list())
        return {
            key: self._catalogues.file(event, args_of(event))[facet] for key, event in zip(unknown, events, strict=True)
        }


@cache
def _selection(present: frozenset[str], number_columns: tuple[str, ...]) -> list[pl.Expr]:
    """The columns of `Events.rows`, with a hash for each facet, and `text`; from pieces with the `present` columns."""

    def text(slot: str) -> pl.Expr:
        return pl.col("text").bin.slice(pl.col(f"{slot}@"), pl.col(f"{slot}#"))

    def key(facet: str) -> pl.Expr:
        result = pl.col(facet).hash()
        for run in range(FACETS[facet]):
            if f"{facet}{run}@" in present:
                result ^= text(f"{facet}{run}").hash(run + 1)
        return result.alias(facet)

    def number(slot: str) -> pl.Expr:
        if f"{slot}@" not in present:
            return pl.col(slot) if slot in present else pl.lit(None, pl.Int64).alias(slot)
        cast = cast_number if slot in number_columns else cast_time
        return cast(text(slot).cast(pl.String)).alias(slot)

    offset = pl.col("start").cast(pl.Int64).alias("offset")
    return [*map(key, FACETS), offset, *map(number, ("ts_ns", "dur_ns", *number_columns)), pl.col("text")]


def _leave_unproved(pieces: pl.DataFrame, plain: PlainReader) -> pl.DataFrame:
    """Read plainly from each unproved piece until back in step with the cuts. Return the other pieces."""
    starts, proved = pieces["start"], pieces["verdict"] != Verdict.UNPROVED.value
    resume_at = set(starts.filter(proved).to_list())
    edges: list[int] = []
    for start in starts.filter(~proved).to_list():
        if not edges or start > edges[-1]:
            edges += start, plain.read(start, resume_at)
    in_stretch = pl.Series(edges, dtype=pl.UInt32).search_sorted(starts, side="right") % 2 == 1
    return pieces.filter(proved & ~in_stretch)
