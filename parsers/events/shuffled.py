"""Events whose `args` come in a new order every time, as ONNX Runtime writes them.

Their shapes never repeat. So only the text before `args` is shaped; a regular expression proves the
rest to be JSON, and the wanted keys are searched for. Labels and numbers must be strings, and inputs
lists of objects.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from proftui.parsers.events.layout import Layout
from proftui.parsers.events.shapes import Shapes, byte_values, cut_up, mask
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

    def describe(self, pieces: pl.DataFrame, shapes: Shapes) -> pl.DataFrame:
        """The pieces with their heads' descriptions, and the searched values folded in."""
        pieces = pieces.with_columns_seq(text=pl.col("raw").bin.slice("start", "size")).with_columns_seq(self._head)
        size = pieces["head"]  # 0 where the rest is not proved, which is no head's size
        joined = pl.Series(
            [b"".join(pieces.select_seq(pl.col("raw").bin.slice("start", "head")).to_series().to_list())]
        )
        heads = cut_up(mask(byte_values(joined)), size.cum_sum() - size, size)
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
                hashed = pl.when(pl.col(key).is_not_null()).then(self._value(key).hash(seed)).otherwise(0)
                facet = "inputs" if key in self.fields.inputs else "kind"
                results[facet] = results[facet].cast(pl.UInt64) ^ hashed
        return pieces.with_columns_seq(**results).drop("text", *(key for key in keys if key not in results))

    @cached_property
    def _needles(self) -> dict[str, bytes]:
        fields = self.fields
        return {
            key: b'"%b"%b%b' % (key.encode(), self.colon, b"[" if key in fields.inputs else b'"')
            for key in (*fields.labels, *fields.inputs, *fields.numbers)
        }

    @cached_property
    def _head(self) -> pl.Expr:
        """Where sound `args` begin. Anchored at its end, the pattern is matched backwards, in one pass."""
        args = _object_of(_VALUE, self.colon.decode())
        pattern = rf'"args"{_SPACE}:{_SPACE}{args}{_SPACE}\}}[ \t\r\n,]*$'
        return pl.col("text").cast(pl.String, strict=False).str.find(pattern).fill_null(0).cast(pl.Int32).alias("head")

    def _place(self, key: str) -> pl.Expr:
        """Where in its piece the key's value starts."""
        needle = self._needles[key]
        return (pl.col("text").bin.find(needle).cast(pl.Int32) + len(needle)).alias(key)

    def _value(self, key: str) -> pl.Expr:
        """Text that covers the key's value. To cover more than that costs only time."""
        start, room = pl.col("start") + pl.col(key), pl.col("size") - pl.col(key)
        closing, likely = (b"}]", _LIKELY_LIST) if key in self.fields.inputs else (b'"', _LIKELY_STRING)
        end = pl.col("raw").bin.slice(start, likely).bin.find(closing)
        return pl.col("raw").bin.slice(start, end.cast(pl.Int32).fill_null(room))
