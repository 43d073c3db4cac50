"""Brings the text of many values, such as shapes that never repeat, into the form that an intern table has."""

import polars as pl

from proftui.parsers.model.polars_utils import factorize, rows_where
from proftui.parsers.readers import json_repair
from proftui.parsers.readers.chrome_json.interning import as_text

_WHOLE_NUMBERS = r"^\[(?:[\[\], \t\r\n]|0[\], \t\r\n]|[1-9][0-9]{0,17}[\], \t\r\n])*$"
_SPACE = [" ", "\t", "\r", "\n"]


def compact(written: pl.Series) -> pl.Series:
    """Turn valid JSON values, as bytes, into text. An empty one is null.

    Lists of whole numbers only lose their spaces. Each distinct value of another kind is parsed.
    """
    numbers, firsts = factorize(written.hash())
    distinct = written[firsts].cast(pl.String)
    texts = distinct.str.replace_many(_SPACE, [""] * len(_SPACE))
    others = rows_where(~distinct.str.contains(_WHOLE_NUMBERS))
    parsed = [_parse(text) for text in distinct[others]]
    return texts.scatter(others, pl.Series(parsed, dtype=pl.String))[numbers]


def _parse(text: str) -> str | None:
    return as_text(json_repair.parse(b'{"":%b}' % text.encode())[1][""]) if text else None
