"""Applies a function of one call's shapes to very many calls at once.

Shapes that differ only in their sizes are parsed as one, with a whole column in the place of each size that varies.
The function then runs once, unchanged. Where it asks a question to which the calls' answers differ, they are split.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from string import digits
from typing import Any

import orjson
import polars as pl

from proftui.parsers.io.cancellation import checkpoint

_MANY = 50
Figures = Callable[[Any], Sequence[Any]]
"""Takes parsed shapes, and returns numbers or None."""


class _AnswersDiffer(Exception):
    def __init__(self, answers: pl.Series) -> None:
        self.answers = answers


def _elementwise(combine: Callable[[Any, Any], Any], is_reflected: bool = False) -> Any:
    def method(self: "_Sizes", other: Any) -> Any:
        if not isinstance(other, _Sizes | int | float):
            return NotImplemented
        theirs = other.values if isinstance(other, _Sizes) else pl.Series([float(other)])
        return _Sizes((combine(theirs, self.values) if is_reflected else combine(self.values, theirs)).cast(pl.Float64))

    return method


class _Sizes:
    """A number for each of many calls, which acts like one number."""

    def __init__(self, values: pl.Series) -> None:
        self.values = values

    def __bool__(self) -> bool:
        answers = self.values != 0
        if answers.any() != answers.all():
            raise _AnswersDiffer(answers)
        return answers.any()

    __add__ = __radd__ = _elementwise(operator.add)
    __mul__ = __rmul__ = _elementwise(operator.mul)
    __sub__ = _elementwise(operator.sub)
    __rsub__ = _elementwise(operator.sub, is_reflected=True)
    __truediv__ = _elementwise(operator.truediv)
    __floordiv__ = _elementwise(operator.floordiv)
    __rfloordiv__ = _elementwise(operator.floordiv, is_reflected=True)
    __eq__ = _elementwise(operator.eq)
    __ne__ = _elementwise(operator.ne)
    __lt__ = _elementwise(operator.lt)
    __gt__ = _elementwise(operator.gt)


def form_of(shapes: pl.Expr) -> pl.Expr:
    """Give a text that is equal for shapes which differ only in their numbers."""
    return shapes.str.replace_many(["[]", *digits], ["empty", *[""] * len(digits)])


def apply_to_shapes(figures: Figures, calls: pl.DataFrame, names: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Give each `op` its figures under these names. The calls' `shapes` must differ only in their numbers."""
    schema = {"op": pl.UInt32, **dict.fromkeys(names, pl.Float64)}
    if len(calls) < _MANY or not calls["shapes"].str.contains(r"^[\[\]0-9,]*$").all():
        rows = [(op, *figures(parse_shapes(shapes))) for op, shapes in calls["op", "shapes"].rows()]
        yield pl.DataFrame(rows, schema, orient="row")
        return
    checkpoint()
    pieces = calls["shapes"].str.split_exact(",", calls["shapes"][0].count(",")).struct.unnest()
    sizes = pieces.select(pl.all().str.strip_chars("[]").cast(pl.Float64, strict=False))
    columns = (column for column in sizes if column[0] is not None)
    try:
        results = figures(_with_columns(parse_shapes(calls["shapes"][0]), columns))
    except _AnswersDiffer as split:
        for part in (calls.filter(split.answers), calls.filter(~split.answers)):
            yield from apply_to_shapes(figures, part, names)
        return
    values = (pl.lit(each.values if isinstance(each, _Sizes) else each, pl.Float64) for each in results)
    yield calls.select(
        "op", *(pl.when(each.is_finite()).then(each).alias(name) for name, each in zip(names, values, strict=True))
    )


def parse_shapes(shapes: str | None) -> Any:
    try:
        return orjson.loads(shapes or "null")
    except orjson.JSONDecodeError:
        return None


def _with_columns(shapes: Any, columns: Iterator[pl.Series]) -> Any:
    if isinstance(shapes, list):
        return [_with_columns(each, columns) for each in shapes]
    if shapes is None:
        return None
    column = next(columns)
    return shapes if column.min() == column.max() else _Sizes(column)
