"""An Excel workbook with a sheet per view."""

import tempfile
from collections.abc import Mapping, Sequence
from typing import IO, Any

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from proftui.export.columns import IDENTIFIERS, decimals

ROW_LIMIT = 1_048_576
_CELL_LIMIT = 32_767
_WIDEST = 70


def write_workbook(file: IO[bytes], sheets: Mapping[str, pl.DataFrame], warnings: Sequence[str]) -> None:
    if warnings:
        sheets = {
            **sheets,
            "warnings": pl.DataFrame({"warning": [w.encode(errors="replace").decode() for w in warnings]}),
        }
    with tempfile.TemporaryDirectory(prefix="proftui-") as scratch:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch, "nan_inf_to_errors": True})
        if sum(map(len, sheets.values())) > ROW_LIMIT:  # smaller files stay readable by older programs
            book.use_zip64()
        for name, frame in sheets.items():
            for part, start in enumerate(range(0, max(len(frame), 1), ROW_LIMIT - 1), 1):
                _write_sheet(book, name if part == 1 else f"{name} ({part})", frame.slice(start, ROW_LIMIT - 1))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _write_sheet(book: Any, name: str, frame: pl.DataFrame) -> None:
    sheet, heading = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    writers = []
    for place, column in enumerate(frame):
        is_number = column.dtype.is_numeric()
        style = book.add_format({"num_format": _number_format(column)}) if is_number else None
        longest = column.cast(pl.Int64 if is_number else pl.String, strict=False).cast(pl.String).str.len_chars().max()
        room = (longest if isinstance(longest, int) else 0) + (8 if is_number else 2)
        sheet.set_column(place, place, min(max(room, len(column.name) + 4), _WIDEST), style)
        sheet.write_string(0, place, column.name, heading)
        # Never the generic write(), which takes text for formulas and links.
        writers.append(sheet.write_number if is_number else sheet.write_string)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), frame.width - 1)
    text = pl.selectors.string().str.slice(0, _CELL_LIMIT)
    # xlsxwriter passes text wrapped in <r> through as its own rich-text XML.
    frame = frame.with_columns(text.str.replace(r"(?s)^<r>.*</r>$", " $0"))
    for number, row in enumerate(frame.iter_rows(), 1):
        for place, value in enumerate(row):
            if value is not None:
                writers[place](number, place, value)


def _number_format(column: pl.Series) -> str:
    if column.name in IDENTIFIERS:
        return "0"
    if column.dtype.is_integer():
        return "#,##0"
    return "#,##0." + "0" * decimals(column.name)
