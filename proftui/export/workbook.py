"""An Excel workbook with a sheet per view."""

from collections.abc import Sequence
from typing import IO, Any

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from proftui.analysis.tables import Output, Unit, View
from proftui.parsers.io.cancellation import checkpoint

ROW_LIMIT = 1_048_576
_CELL_LIMIT = 32_767
_WIDEST = 70


def write_workbook(file: IO[bytes], sheets: Sequence[Output], scratch_folder: str) -> None:
    """Write a sheet for each view, and more where one is too long. The rows pass through files in the folder."""
    book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch_folder, "nan_inf_to_errors": True})
    if sum(len(sheet.frame) for sheet in sheets) > ROW_LIMIT:  # smaller files stay readable by older programs
        book.use_zip64()
    for view, frame in sheets:
        for part, start in enumerate(range(0, max(len(frame), 1), ROW_LIMIT - 1), 1):
            name = view.name if part == 1 else f"{view.name} ({part})"
            _write_sheet(book, name, view, frame.slice(start, ROW_LIMIT - 1))
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _write_sheet(book: Any, name: str, view: View, frame: pl.DataFrame) -> None:
    sheet, heading = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    writers = []
    for index, column in enumerate(frame):
        is_number = column.dtype.is_numeric()
        style = book.add_format({"num_format": _number_format(view, column)}) if is_number else None
        longest = column.cast(pl.Int64 if is_number else pl.String, strict=False).cast(pl.String).str.len_chars().max()
        room = (longest if isinstance(longest, int) else 0) + (8 if is_number else 2)
        sheet.set_column(index, index, min(max(room, len(column.name) + 4), _WIDEST), style)
        sheet.write_string(0, index, column.name, heading)
        # Never the generic write(), which takes text for formulas and links.
        writers.append(sheet.write_number if is_number else sheet.write_string)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), frame.width - 1)
    text = pl.selectors.string().str.slice(0, _CELL_LIMIT)
    # xlsxwriter passes text wrapped in <r> through as its own rich-text XML.
    frame = frame.with_columns(text.str.replace(r"(?s)^<r>.*</r>$", " $0"))
    for number, row in enumerate(frame.iter_rows(), 1):
        checkpoint()
        for index, value in enumerate(row):
            if value is not None:
                writers[index](number, index, value)


def _number_format(view: View, values: pl.Series) -> str:
    column = view.column(values.name)
    if column.unit is Unit.ID:
        return "0"
    if values.dtype.is_integer():
        return "#,##0"
    optional_decimals = "####" if column.is_rate else ""
    return "#,##0." + "0" * column.file_decimals + optional_decimals
