"""Events whose `args` come in a new order every time, as ONNX Runtime writes them.

Their shapes never repeat. So only the text before `args` is shaped; a regular expression proves the
rest to be JSON, and the wanted keys are searched for. Labels and numbers must be strings, and inputs
lists of objects.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from proftui.parsers.events.layout import Layout
from proftui.parsers.events.shapes import Shapes
from proftui.parsers.events.table import Fields, cast_number

_ARGS = b'"args"'
_LIKELY_STRING, _LIKELY_LIST = 96, 320  # slices are copies, so look for a value's end no further than this
_SPACE = "[ \t\r\n]*"
_STRING = r'"[ !#-\[\]-~]*"'  # anything but plain ASCII is left to the plain reader
_INTEGER = "-?(?:0|[1-9][0-9]*)"


def _list_of(item: str) -> str:
    return f"{_SPACE}(?:{item}{_SPACE}(?:,{_SPACE}{item}{_SPACE})*)?"


def _object_of(value: str, colon: str = f"{_SPACE}:{_SPACE}") -> str:
    return rf"\{{{_list_of(_STRING + colon + value)}\}}"


_FLAT = _object_of(rf"(?:{_STRING}|{_INTEGER}|\[{_list_of(_INTEGER)}\])")
_VALUE = rf"(?:{_STRING}|\[{_list_of(_FLAT)}\]|{_object_of(f'(?:{_FLAT}|{_object_of(_FLAT)})')})"


@dataclass(frozen=True)
class ArgsSearch:
    fields: Fields
    colon: bytes

    @classmethod
    def suited_to(cls, layout: Layout, fields: Fields) -> "ArgsSearch | None":
        args_come_last = all(list(event)[-1:] == ["args"] for event in layout.sample)
        return cls(fields, layout.colon) if fields.shuffled and args_come_last else None

    def describe(self, pieces: pl.DataFrame, masked: pl.Series, shapes: Shapes) -> pl.DataFrame:
        """The pieces with their heads' descriptions, and the searched values folded in."""
        sizes = _as_text(pieces["text"]).str.find(self._sound_args).fill_null(0)  # 0 is no head's size
        heads = pl.select(pl.lit(masked).bin.head(pl.lit(sizes))).to_series()
        pieces = pieces.hstack(shapes.describe(heads, closing=_ARGS + b":{}}"))
        keys = [key for key in self._needles if key not in self.fields.only or pieces[f"only {key}"].max()]
        pieces = pieces.with_columns_seq(self._place(key) for key in keys)
        results = {"kind": pl.col("kind"), "inputs": pl.col("inputs")}
        for seed, key in enumerate(self._needles):
            if key not in keys or pieces[key].null_count() == len(pieces):
                continue
            if key in self.fields.numbers:
                results[self.fields.numbers[key]] = cast_number(self._value(key).cast(pl.String, strict=False))
            else:
                facet = "inputs" if key in self.fields.inputs else "kind"
                results[facet] = results[facet].cast(pl.UInt64) ^ self._value(key).hash(seed)
        return pieces.with_columns_seq(**results).drop(key for key in keys if key not in results)

    @cached_property
    def _needles(self) -> dict[str, bytes]:
        fields = self.fields
        return {
            key: b'"%b"%b%b' % (key.encode(), self.colon, b"[" if key in fields.inputs else b'"')
            for key in (*fields.labels, *fields.inputs, *fields.numbers)
        }

    @cached_property
    def _sound_args(self) -> str:
        """Anchored at its end, the pattern is matched backwards, in one pass."""
        args = _object_of(_VALUE, self.colon.decode())
        return rf'"args"{_SPACE}:{_SPACE}{args}{_SPACE}\}}[ \t\r\n,]*$'

    def _place(self, key: str) -> pl.Expr:
        """Where in its piece the key's value starts."""
        needle = self._needles[key]
        return (pl.col("text").bin.find(needle) + len(needle)).alias(key)

    def _value(self, key: str) -> pl.Expr:
        """Text that covers the key's value. To cover more than that costs only time."""
        text, start = pl.col("text"), pl.col(key)
        closing, likely = (b"}]", _LIKELY_LIST) if key in self.fields.inputs else (b'"', _LIKELY_STRING)
        return text.bin.slice(start, text.bin.slice(start, likely).bin.find(closing).fill_null(text.bin.size()))


def _as_text(pieces: pl.Series) -> pl.Series:
    """Null where a piece is not UTF-8."""
    try:
        return pieces.cast(pl.String)
    except pl.exceptions.ComputeError:  # even a lax cast fails
        return pl.Series([piece.decode() if piece.isascii() else None for piece in pieces], dtype=pl.String)
