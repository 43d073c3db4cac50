"""The names of the formats. Apart from the writers, so that parsing arguments imports no polars."""

import os
from pathlib import Path

from proftui.errors import UsageError

FILE_FORMATS = {
    "csv": "CSV",
    "tsv": "TSV",
    "json": "JSON",
    "md": "Markdown",
    "html": "HTML",
    "xlsx": "XLSX",
    "parquet": "Parquet",
}
"""Each format's name, which is its extension too, and what people call it."""
OUTPUT_FORMATS = ("table", *FILE_FORMATS, "chrome")
PAGE_FORMATS = ("md", "html")
BINARY_FORMATS = ("xlsx", "parquet")
ONE_TABLE_FORMATS = ("csv", "tsv", "parquet")


def format_of(path: str) -> str:
    """Return the format that a file's extension names, or raise a UsageError. A name with none is CSV."""
    extension = Path(path).suffix.lower().removeprefix(".")
    extension = {"markdown": "md", "htm": "html"}.get(extension, extension)
    if extension in FILE_FORMATS:
        return extension
    is_pipe_or_folder = path.endswith(os.sep) or (os.path.exists(path) and not os.path.isfile(path))
    if not extension or is_pipe_or_folder:
        return "csv"
    known = ", ".join(f".{name}" for name in FILE_FORMATS)
    raise UsageError(f"{path}: proftui does not write {Path(path).suffix} files; end the name in one of {known}")
