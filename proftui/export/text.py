"""CSV, TSV, JSON and Markdown. Each writer yields pieces, so that millions of rows need little memory."""

import re
from collections.abc import Iterator, Sequence

import orjson
import polars as pl

from proftui.analysis.tables import Column, Output
from proftui.formatting import safe

_BATCH_ROWS = 50_000
_TEXT = pl.selectors.string()
_MARKDOWN = re.compile(r"[\\|`*\[\]<>&~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_CONTROLS = [chr(code) for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\n\r"]


def neutralised(frame: pl.DataFrame, separator: str) -> Iterator[pl.DataFrame]:
    """Batches in which controls are spelled out, and text that a spreadsheet would run has a leading apostrophe."""
    controls = _CONTROLS + (["\t", "\n", "\r"] if separator == "\t" else ["\r"])
    text = _TEXT.str.replace(r"^\s*[=+\-@]", "'$0").str.replace_many(controls, [safe(c) for c in controls])
    return (batch.with_columns(text) for batch in frame.iter_slices(_BATCH_ROWS))


def delimited(frame: pl.DataFrame, separator: str, *, header: bool) -> Iterator[str]:
    if header:
        yield separator.join(frame.columns) + "\n"
    for batch in neutralised(frame, separator):
        yield batch.write_csv(include_header=False, separator=separator)


def json_rows(frame: pl.DataFrame) -> Iterator[str]:
    """An array with a row a line. Names are exact; control characters are escaped, as JSON allows."""
    opening = "[\n"
    for batch in frame.iter_slices(_BATCH_ROWS):
        lines = batch.write_ndjson().rstrip("\n").replace("\n", ",\n")
        yield opening + re.sub("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda found: f"\\u{ord(found[0]):04x}", lines)
        opening = ",\n"
    yield "[]\n" if frame.is_empty() else "\n]\n"


def json_views(outputs: Sequence[Output]) -> Iterator[str]:
    for index, output in enumerate(outputs):
        yield f"{',' if index else '{'}{orjson.dumps(output.view.name).decode()}: "
        yield from json_rows(output.frame)
    yield "}\n"


def escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def markdown(output: Output, *, header: bool) -> Iterator[str]:
    def cell(column: Column, value: object) -> str:
        if isinstance(value, float):
            return f"{value:.{column.decimals_for(value, column.file_decimals)}f}"
        return "" if value is None else escape_markdown(safe(str(value)))

    frame, columns = output.frame, output.frame.columns
    declared = [output.view.column(name) for name in columns]
    if header:
        yield f"| {' | '.join(columns)} |\n"
        yield f"|{'|'.join('---:' if dtype.is_numeric() else '---' for dtype in frame.dtypes)}|\n"
    for row in frame.iter_rows():
        yield f"| {' | '.join(map(cell, declared, row))} |\n"


def pieces(output: Output, format: str, *, header: bool = True) -> Iterator[str]:
    if format == "json":
        return json_rows(output.frame)
    if format == "md":
        return markdown(output, header=header)
    return delimited(output.frame, "\t" if format == "tsv" else ",", header=header)
