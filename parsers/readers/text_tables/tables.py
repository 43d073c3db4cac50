"""The tables in a text file, among banners, program output and whatever a spreadsheet added."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import polars as pl

from proftui.errors import InputError
from proftui.parsers.io.context import LoadContext
from proftui.parsers.model.polars_utils import nulls
from proftui.parsers.readers.text_tables import numbers
from proftui.parsers.readers.text_tables.header import HAS_NUMBER, Header, find_headers, key_and_unit, lines_of
from proftui.parsers.readers.text_tables.numbers import AmbiguousError, Numbers, nanosecond_power, read_numbers

Wanted = Mapping[str, tuple[str, ...]]
"""For each column to keep, the keys that its title may have, the best first."""

_BLOCK_BYTES = 16 << 20
_WIDEST_PATTERN = 150  # columns; the pattern for a wider row is too big to be quick
_SAMPLE_LINES = 50
_NOT_UTF8 = "bytes that are not UTF-8 were replaced; to keep such names, save the file as UTF-8"
_BLANK = r'^[\s,;|"+=:-]*$'
_TOTAL = r'^[\s,;|"]*(?:Total|TOTAL|Grand [Tt]otal|Subtotal|Average)s?:?(?:"|\s*(?:$|[,;\t|]|  ))'
_UNIT = re.compile(r"|%|[numµμ\ufffd]?s|[KMG]?B(/s)?")
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*(%|[num]?s)?")


class TextTable:
    """`rows` has the `line` and those wanted columns that exist: integers, text, and `name` as categories."""

    def __init__(self, header: Header, line: int, wanted: Wanted, context: LoadContext) -> None:
        self.header, self.line, self.context = header, line, context
        self._indices: dict[str, int] = {}
        for column, keys in wanted.items():
            if key := next(filter(header.has, keys), None):
                self._indices[column] = index = header.keys.index(key)
                if header.titles.count(header.titles[index]) > 1:
                    raise self.error(line, f"two columns are called {header.titles[index]!r}; remove one")
        self._units = [key_and_unit(title)[1] for title in header.titles]
        self._sample: list[str] = []
        self._blocks: list[pl.DataFrame] = []
        self.rows = self._frame([])
        self.open_line: int | None = None
        """The last line of the file, if it has no line end."""

    def __contains__(self, column: str) -> bool:
        return column in self._indices

    def ends_with(self, column: str) -> bool:
        return self._indices.get(column) == len(self.header.keys) - 1

    def unit(self, column: str) -> str | None:
        return self._units[self._indices[column]]

    def text(self, column: str) -> pl.Series:
        if column not in self:
            return nulls(len(self.rows), pl.String)
        return self.rows[column].cast(pl.String)

    def keep(self, condition: pl.Series | pl.Expr) -> None:
        self.rows = self.rows.filter(condition)

    def counts(self, column: str) -> Numbers:
        return self._scaled(column, 0, is_time=False)

    def decimals(self, cells: pl.Series) -> pl.Series:
        """Floats, for what is not worth a refusal: all null if any cell is ambiguous."""
        try:
            return read_numbers(cells, 6, self._decimal_mark, is_time=False).values / 1e6
        except AmbiguousError:
            return nulls(len(cells), pl.Float64)

    def nanoseconds(self, column: str, default_unit: str | None = "ns") -> Numbers:
        unit = self.unit(column) or default_unit
        power = nanosecond_power(unit) if unit else None
        if power is None and (unit or not self.text(column).str.ends_with("s").any()):
            cause = f"the unknown unit {unit!r}" if unit else "no unit"
            title = self.header.titles[self._indices[column]]
            raise self.error(self.line, f"the column {title!r} has {cause}; use the file as it was written")
        return self._scaled(column, power, is_time=True)

    def _scaled(self, column: str, power: int | None, *, is_time: bool) -> Numbers:
        try:
            return read_numbers(self.rows[column], power, self._decimal_mark, is_time=is_time)
        except AmbiguousError as error:
            raise self.error(self.rows["line"][error.row], str(error)) from None

    def _decimal_mark(self) -> str | None:
        cells = pl.Series([cell for line in self._sample for cell in self.header.cells(line)], dtype=pl.String)
        return numbers.decimal_mark(cells) or (None if self.header.delimiter == ";" else ".")

    def error(self, line: int, cause_and_remedy: str) -> InputError:
        return self.context.error(f"line {line:,}: {cause_and_remedy}")

    def add(self, lines: pl.DataFrame) -> None:
        """Take the next numbered lines. Polars parts the regular ones; the few others go one by one."""
        if not self._sample:
            lines = self._read_subheadings(lines)
        text = pl.col("text")
        lines = lines.filter(~text.str.contains(_BLANK), ~text.str.contains(_TOTAL))
        self._sample = self._sample or lines["text"].head(_SAMPLE_LINES).to_list()
        is_regular = lines["text"].str.contains(self._regular_row()) & lines["text"].str.contains(HAS_NUMBER)
        rows = self._part(lines.filter(is_regular))
        mended = [
            [line, *(cells[index] for index in self._indices.values())]
            for line, written in lines.filter(~is_regular).iter_rows()
            if (cells := self._repair(line, written))
        ]
        if mended:
            rows = pl.concat([rows, self._frame(mended)]).sort("line")
        self._blocks.append(pl.DataFrame([rows["line"], *(_compact(rows[name]) for name in self._indices)]))

    def finish(self) -> None:
        blocks = [block for block in self._blocks if len(block)] or self._blocks
        self.rows, self._blocks = pl.concat(blocks, how="vertical_relaxed"), []

    def _frame(self, rows: list[list[int | str]]) -> pl.DataFrame:
        return pl.DataFrame(rows, {"line": pl.UInt32, **dict.fromkeys(self._indices, pl.String)}, orient="row")

    def _read_subheadings(self, lines: pl.DataFrame) -> pl.DataFrame:
        """A rule of dashes gives the columns' extents; nvprof has a row of units."""
        for index, text in enumerate(lines["text"].head(_SAMPLE_LINES)):
            if re.match(_BLANK, text):
                ends = tuple(dashes.end() for dashes in re.finditer("-+", text))
                if len(ends) == len(self.header.ends):
                    self.header = replace(self.header, ends=ends)
                continue
            cells = self.header.cells(text)
            if not any(map(nanosecond_power, cells)) or any(map(_NUMBER.match, cells)):
                break
            for column, cell in enumerate(cells[: len(self._units)]):
                self._units[column] = cell if cell and _UNIT.fullmatch(cell) else self._units[column]
            return lines.slice(index + 1)
        return lines

    def _regular_row(self) -> str:
        header = self.header
        if len(header.keys) > _WIDEST_PATTERN or max(header.ends, default=0) > 20 * _WIDEST_PATTERN:
            return "^$"
        if header.delimiter:
            cell = rf'(?:"(?:[^"]|"")*"|[^"{header.delimiter}]*)'
            return rf"^(?:{cell}[{header.delimiter}]){{{len(header.keys) - 1}}}{cell}$"
        widths = (end - start - 1 for start, end in pairwise((-1, *header.ends[:-1])))
        return "^" + "".join(f".{{{width}}} " for width in widths) + r"\s*\S"

    def _part(self, lines: pl.DataFrame) -> pl.DataFrame:
        header, indices = self.header, self._indices
        if lines.is_empty():
            return self._frame([])
        if not header.delimiter:
            starts = (0, *header.ends[:-1])
            widths = [*(end - start for start, end in pairwise(starts)), None]
            cut = {name: pl.col("text").str.slice(starts[at], widths[at]) for name, at in indices.items()}
            return lines.select("line", **cut)
        cells = pl.read_csv(
            lines["text"].str.join("\n").item().encode() + b"\n",
            has_header=False,
            separator=header.delimiter,
            schema={str(index): pl.String for index in range(len(header.keys))},
            columns=sorted(set(indices.values())),
        )
        return lines.select("line", **{name: cells[str(index)] for name, index in indices.items()})

    def _repair(self, line: int, text: str) -> list[str] | None:
        """The cells of an irregular row. None for prose, and with a warning for a row that is damaged."""
        cells, width = self.header.cells(text), len(self.header.keys)
        is_open = text.count('"') % 2 == 1
        has_number = any(map(_NUMBER.fullmatch, cells))
        if len(cells) > width and "name" in self:
            cells = self._rejoin_name(cells)
        while len(cells) > width and not cells[-1]:
            cells.pop()
        if not any(self.header.keys[len(cells) :]):
            cells += [""] * (width - len(cells))
        if len(cells) == width and not is_open and (has_number or all(cells)):
            return cells
        if line == self.open_line and (has_number or is_open or len(text.split()) == 1):
            self.context.warnings.cut_short(f"the file is cut short: its last row (line {line:,}) was left out")
        elif (has_number and len(cells) > 1) or (is_open and text.startswith('"')):
            self.context.warnings.count("a row that does not fit the header was left out", 1, f"line {line:,}")
        return None

    def _rejoin_name(self, cells: list[str]) -> list[str]:
        """Undo the split of a name that has no quotes. Its commas are all inside brackets."""
        first = last = self._indices["name"]
        while last < len(cells) - 1 and is_unclosed("".join(cells[first : last + 1])):
            last += 1
        return [*cells[:first], f"{self.header.delimiter} ".join(cells[first : last + 1]), *cells[last + 1 :]]


def is_unclosed(name: str) -> bool:
    return name.count("(") > name.count(")") or name.count("<") > name.count(">")


def _compact(cells: pl.Series) -> pl.Series:
    """A million rows repeat a few long names, and most other cells are plain integers."""
    cells = cells.str.strip_chars().replace("", None)
    if cells.name == "name":
        return cells.cast(pl.Categorical)
    integers = cells.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == cells.null_count() else cells


def read_tables(context: LoadContext, wanted: Callable[[Header], Wanted | None]) -> list[TextTable]:
    """The tables for whose headers `wanted` names columns. Each runs until the next header of any kind."""
    tables: list[TextTable] = []
    table, seen = None, 0
    for block in _blocks(context):
        lines = lines_of(block).to_frame().with_row_index("line", seen + 1)
        if not block.isascii():
            undecoded = lines["line"].filter(lines["text"].str.contains("\ufffd", literal=True))
            context.warnings.count(_NOT_UTF8, len(undecoded), f"line {undecoded.first()!s}")
        open_line = None if block.endswith((b"\n", b"\r")) else seen + len(lines)
        start = 0
        for end, header in [*find_headers(lines["text"]), (len(lines), None)]:
            if table is not None:
                table.open_line = open_line
                table.add(lines.slice(start, end - start))
            if header:
                columns = wanted(header)
                table = TextTable(header, seen + end + 1, columns, context) if columns else None
                tables += [table] if table else []
            start = end + 1
        seen += len(lines)
        context.expect_events(seen / context.share_read)
    for table in tables:
        table.finish()
    return tables


def _blocks(context: LoadContext) -> Iterator[bytes]:
    held = b""
    for chunk in context.chunks(_BLOCK_BYTES):
        if end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
            yield held + chunk[:end]
            held = b""
        held += chunk[end:]
    if held:
        yield held
