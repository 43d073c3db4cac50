"""Clauses to masks over columns of text or numbers."""

import re
from collections.abc import Callable
from functools import reduce
from operator import and_, or_

import polars as pl

from proftui.analysis.query import KERNEL_KEYS, OP_KEYS, Clause, Query, Value, parse
from proftui.errors import QueryError
from proftui.parsers.trace import PROVIDER_SUFFIX

Mask = pl.Series | None
"""None keeps everything, and costs nothing."""


def checked(text: str) -> Query:
    """Parse a query, and try its patterns on the engine that will run them, which cannot hang."""
    text = text.encode(errors="replace").decode()
    query = parse(text)
    for clause in query.clauses():
        for value in clause.values:
            try:
                if pattern := _pattern(clause, value):
                    pl.Series([""]).str.contains(pattern)
            except pl.exceptions.PolarsError as error:
                reason = re.search(r"^error: (.*)", str(error), re.M)
                problem = f"bad pattern: {reason[1] if reason else 'too big'}; put it in quotes to mean it literally"
                raise QueryError(problem, text, value.position) from None
    return query


def both(*masks: Mask) -> Mask:
    present = [mask for mask in masks if mask is not None]
    return reduce(and_, present) if present else None


def keep(frame: pl.DataFrame, mask: Mask) -> pl.DataFrame:
    return frame if mask is None else frame.filter(mask)


def through(mask: Mask, rows: pl.Series) -> Mask:
    """A mask over a table, carried to the events that point into it."""
    return None if mask is None else mask[rows]


def text_matches(clause: Clause, *columns: pl.Series) -> pl.Series:
    """Where any column has any of the clause's values. The caller applies `excludes`."""
    patterns = [_pattern(clause, value) for value in clause.values]
    exact = [value.text for value, pattern in zip(clause.values, patterns, strict=True) if not pattern]
    tests = [column.fill_null("").is_in(exact) for column in columns if exact]
    tests += [column.str.contains(pattern).fill_null(False) for column in columns for pattern in patterns if pattern]
    return reduce(or_, tests)


def _pattern(clause: Clause, value: Value) -> str | None:
    if clause.operator == "~":
        return "(?i)" + (pl.escape_regex(value.text) if value.is_quoted else value.text)
    if value.is_quoted or clause.ranges or not {"*", "?"} & set(value.text):
        return None
    return "(?s)^" + pl.escape_regex(value.text).replace(r"\*", ".*").replace(r"\?", ".") + "$"


def number_matches(clause: Clause, numbers: pl.Series) -> pl.Series:
    """Where the clause holds, `excludes` included. An unknown number is in no range."""
    least, most = numbers.min(), numbers.max()
    tests = []
    if isinstance(least, int | float) and isinstance(most, int | float):
        # Ends that lie beyond the column's own need no test, and might not fit its type.
        for low, high in (ends for ends in clause.ranges if ends[0] <= most and ends[1] >= least):
            above = numbers >= max(low, least)
            tests.append(above & (numbers <= high) if high < most else above)
    inside = reduce(or_, tests).fill_null(False) if tests else pl.repeat(False, len(numbers), eager=True)
    return ~inside if clause.excludes else inside


def combine(query: Query, matches: Callable[[Clause], pl.Series]) -> Mask:
    """In each part, inclusions by type or name add up; every other clause narrows or subtracts."""
    masks = []
    for part in query.parts:
        if adding := [matches(clause) for clause in part if clause.adds]:
            masks.append(reduce(or_, adding))
        masks += [~matches(clause) if clause.excludes else matches(clause) for clause in part if not clause.adds]
    return both(*masks)


def op_mask(query: Query, ops: pl.DataFrame) -> Mask:
    def matches(clause: Clause) -> pl.Series:
        if clause.key == "p":
            short = ops["provider"].str.strip_suffix(PROVIDER_SUFFIX)
            return text_matches(clause, ops["provider"], short, short.str.to_lowercase(), short.str.to_uppercase())
        if clause.key == "s":
            return _shapes_match(clause, ops["shapes"])
        columns = {"t": ["op_type"], "n": ["name"], "": ["op_type", "name"], "kind": ["kind"]}[clause.key]
        return text_matches(clause, *(ops[column] for column in columns))

    return combine(query.only(*OP_KEYS), matches)


def _shapes_match(clause: Clause, shapes: pl.Series) -> pl.Series:
    """A value is all the inputs' shapes, or one input's, written [2,3] or 2x3."""
    found = text_matches(clause, shapes)
    if clause.operator == "=":
        for value in clause.values:
            text = value.text.replace(" ", "")
            if re.fullmatch(r"\d+(x\d+)*|\[[\d,]+\]", text):
                found |= shapes.str.contains(f"[{text.strip('[]').replace('x', ',')}]", literal=True).fill_null(False)
            elif text != value.text:
                found |= shapes.eq_missing(text)
    return found


def kernel_mask(query: Query, kernels: Callable[[], pl.DataFrame]) -> Mask:
    """`kernels` is called only if needed: short names and groups take time to work out."""

    def matches(clause: Clause) -> pl.Series:
        columns = ("group",) if clause.key == "g" else ("name", "short_name")
        return text_matches(clause, *(kernels()[column] for column in columns))

    return combine(query.only(*KERNEL_KEYS), matches)
