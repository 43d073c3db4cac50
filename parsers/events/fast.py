"""The fast reader: polars cuts a block into events and slices their fields out, by their shapes."""

import threading
from functools import cache

import polars as pl

from proftui.parsers.events import lenient
from proftui.parsers.events.layout import Block, Layout, skip_gap
from proftui.parsers.events.outline import FACETS, Verdict
from proftui.parsers.events.plain import Outcome, PlainReader
from proftui.parsers.events.shapes import Shapes, byte_values, cut_up, mask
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
        self._positions = pl.Series(dtype=pl.UInt32)

    def read(self, block: Block) -> Outcome:
        plain = PlainReader(block, self._layout, self._catalogues)
        if not block.data:
            return plain.finish()
        if self._blocks_to_sit_out > 0:
            self._blocks_to_sit_out -= 1
            with self._plain_turn:
                return plain.read_all()
        pieces = self._describe(block.data)
        if len(pieces) > _TELLING_PIECES and pieces["verdict"].null_count() > 0.75 * len(pieces):
            self._futile_tries += 1  # shapes do not repeat here, so try ever more seldom
            self._blocks_to_sit_out = min(2**self._futile_tries - 2, _LONGEST_PAUSE)
        if pieces["verdict"].has_nulls():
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
        """Cut the block, and give each piece its place, its shape's description, and the block as `raw`."""
        whole = pl.Series("raw", [data])
        values = byte_values(whole)
        start = self._cut(whole, values, skip_gap(data, 0))
        size = (start[1:].append(pl.Series([len(data)], dtype=pl.Int32)) - start).alias("size")
        pieces = pl.DataFrame([start, size, whole.new_from_index(0, len(start))])
        if self._search:
            return self._search.describe(pieces, self._shapes)
        return pieces.hstack(self._shapes.describe(cut_up(mask(values), start, size)))

    def _cut(self, whole: pl.Series, values: pl.Series, first: int) -> pl.Series:
        """Where events seem to start. Comparing the cut's two ends takes half the time of a search."""
        cut = self._layout.cut
        reach = len(cut.text) - 1
        count = max(0, len(values) - first - reach)
        opens = (values.slice(first, count) == cut.text[0]) & (values.slice(first + reach, count) == ord("{"))
        starts = self._positions_of(opens) + (first + reach)
        if cut.needs_key and len(starts):
            starts = starts.filter(cut_up(whole, starts + (1 + cut.padding), 4).is_in(_KEY_OPENINGS))
        return pl.Series("start", [first], dtype=pl.Int32).append(starts).rechunk()

    def _positions_of(self, flags: pl.Series) -> pl.Series:
        """What `arg_true` gives, in a fifth of its time."""
        positions = self._positions
        if len(positions) < len(flags):
            positions = self._positions = pl.int_range(len(flags) * 9 // 8, dtype=pl.Int32, eager=True)
        return positions.head(len(flags)).filter(flags)

    def _extract(self, pieces: pl.DataFrame, block: Block) -> pl.DataFrame:
        filled = frozenset(column.name for column in pieces if column.null_count() < len(pieces))
        rows = pieces.select_seq(_selection(filled, self._catalogues.fields.number_columns))
        rows = rows.filter(pieces["verdict"] == Verdict.EVENT.value)
        for number, catalogue in enumerate((self._catalogues.kinds, self._catalogues.inputs)):
            hashes = rows.to_series(number)
            firsts = hashes.arg_unique()
            keys = hashes.gather(firsts).to_list()
            if not catalogue.hashes.keys() >= set(keys):
                starts, sizes = (rows[column].gather(firsts).to_list() for column in ("offset", "size"))
                for key, start, size in zip(keys, starts, sizes, strict=True):
                    if key not in catalogue.hashes:
                        _, event = lenient.parse(block.data, start, start + size)
                        catalogue.hashes[key] = self._catalogues.file(event, args_of(event))[number]
        rows.drop_in_place("size")
        return rows.replace_column(2, rows["offset"] + block.offset)


@cache
def _selection(filled: frozenset[str], number_columns: tuple[str, ...]) -> list[pl.Expr]:
    """The columns of `Events.rows`, and `size`, from pieces that have values in the `filled` columns."""

    def text(slot: str) -> pl.Expr:
        return pl.col("raw").bin.slice(pl.col("start") + pl.col(f"{slot}@"), pl.col(f"{slot}#"))

    def key(facet: str) -> pl.Expr:
        result = pl.col(facet).hash()
        for run in range(FACETS[facet]):
            if f"{facet}{run}@" in filled:  # an absent run adds nothing, so keys agree between blocks
                present = pl.col(f"{facet}{run}@").is_not_null()
                result ^= pl.when(present).then(text(f"{facet}{run}").hash(run + 1)).otherwise(0)
        return result.alias(facet)

    def number(slot: str) -> pl.Expr:
        if f"{slot}@" not in filled:
            return pl.col(slot) if slot in filled else pl.lit(None, pl.Int64).alias(slot)
        cast = cast_number if slot in number_columns else cast_time
        return cast(text(slot).cast(pl.String)).alias(slot)

    offset = pl.col("start").cast(pl.Int64).alias("offset")
    return [*map(key, FACETS), offset, *map(number, ("ts_ns", "dur_ns", *number_columns)), pl.col("size")]


def _leave_unproved(pieces: pl.DataFrame, plain: PlainReader) -> pl.DataFrame:
    """Read plainly from each unproved piece until back in step with the cuts. Return the other pieces."""
    starts, proved = pieces["start"], pieces["verdict"].is_not_null()
    resume_at = set(starts.filter(proved).to_list())
    edges: list[int] = []
    for start in starts.filter(~proved).to_list():
        if not edges or start > edges[-1]:
            edges += start, plain.read(start, resume_at)
    in_stretch = pl.Series(edges, dtype=pl.Int32).search_sorted(starts, side="right") % 2 == 1
    return pieces.filter(proved & ~in_stretch)
