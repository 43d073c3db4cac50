"""The names of the formats. Apart from the writers, so that parsing arguments imports no polars."""

from pathlib import Path

TEXT_FORMATS = ("table", "csv", "tsv", "json", "md")
FILE_FORMATS = ("csv", "tsv", "json", "md", "xlsx")


def format_of(path: str) -> str:
    suffix = Path(path).suffix.lower().lstrip(".").replace("markdown", "md")
    return suffix if suffix in FILE_FORMATS else "csv"
