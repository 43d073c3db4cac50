"""Says why a query selects nothing, or probably not what was meant. It never changes what is selected."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

import polars as pl

from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.query import Clause, Query, Request, quote
from proftui.analysis.query.clauses import Value
from proftui.analysis.query.keys import KEYS, Key, Level, ValueType, adds
from proftui.analysis.query.masks import text_matches
from proftui.formatting import format_duration

_CLAUSE = rf"(?:{'|'.join(filter(None, KEYS))})\s*(?:!?[=~]|[<>]=?\s*\d)"
_JOINED_BY_SPACE = re.compile(rf"(.*?)\s+(?:(?:and|AND|&&?)\s*)?({_CLAUSE}.*)").fullmatch
_COMPARED = 5000


def remark_on(dataset: Dataset, query: Query, is_empty: bool = False) -> str | None:
    """Give the remark that matters most. `is_empty` says that the query left a table with no rows."""
    return next(_remarks(dataset, query, is_empty), None)


def _remarks(dataset: Dataset, query: Query, is_empty: bool) -> Iterator[str]:
    for clause in query.clauses():
        yield from _slips(clause)
    if is_empty or not dataset.has_baseline:  # a name may be in the baseline alone
        for clause in query.clauses():
            yield from _unmatched(dataset, clause, is_empty)
    if is_empty and query:
        yield _nothing_left(dataset, query)
    for part in query.parts:
        if len({clause.key for clause in part if adds(clause)}) > 1:
            first, second, *_ = (clause.text for clause in part if adds(clause))
            yield f"{first} and {second} add up, and select either; for both at once, write {first} & {second}"


def _slips(clause: Clause) -> Iterator[str]:
    for place, value in enumerate(clause.values):
        if value.is_quoted or clause.operator == "~":
            continue
        if place and re.match(_CLAUSE, value.text):
            meant = re.sub(rf",\s*(?={re.escape(value.text)})", ";", clause.text, count=1)
            yield f"{value.text} is taken as a name, since a comma joins values; did you mean {meant}?"
        elif parts := _JOINED_BY_SPACE(value.text):
            meant = clause.text.replace(value.text, f"{parts[1]};{parts[2]}")
            yield f"{value.text} is taken as one name, since only ; joins clauses; did you mean {meant}?"


def _unmatched(dataset: Dataset, clause: Clause, is_empty: bool) -> Iterator[str]:
    key = KEYS[clause.key]
    if key.level is Level.MOMENT:
        return
    if key.type is ValueType.INTEGER and key.is_scope and not clause.excludes and clause.ranges:
        numbers = sorted(map(int, dataset.values(key) if key.name != "run" else range(dataset.run_count)))
        if len(clause.ranges) == len(clause.values) and not any(map(clause.holds, numbers)):
            known = f"the {key.help}s here are {_span(numbers)}" if numbers else f"there are no {key.help}s here"
            yield f"{clause.text} selects nothing: {known}"
    # Keys with a rule of their own match more than the values that they list.
    elif key.type is ValueType.TEXT and ((is_empty and not clause.excludes) or not key.match):
        known_values = _names(dataset, key)
        for value in clause.values:
            if not text_matches(replace(clause, values=(value,)), known_values).any():
                yield from _about_value(dataset, clause, value, known_values)


def _names(dataset: Dataset, key: Key) -> pl.Series:
    """All that a key can match, which is more than is worth offering as completions."""
    found, profile = [pl.Series(key.words, dtype=pl.String), dataset.values(key)], dataset.profile
    if profile and key.level is Level.OP:
        found += [profile.ops[column] for column in key.columns]
    elif profile and key.name == "k":
        found.append(profile.kernels["name"])
    return pl.concat(found).drop_nulls().unique().sort()


def _about_value(dataset: Dataset, clause: Clause, value: Value, known: pl.Series) -> Iterator[str]:
    key, single = KEYS[clause.key], replace(clause, values=(value,), excludes=False)
    if key.match and "type" in dataset.views and len(dataset.table("type", Request(Query.of(single)))):
        return
    if not dataset.profile and key.name == "k":
        return  # a job keeps only the short names
    negation = "!" if clause.excludes else ""
    operator = clause.operator if clause.key or clause.operator == "~" else ""
    start = f"{clause.key}{negation}{operator}"
    outcome = f"{start}{value.text} {'excludes' if clause.excludes else 'selects'} nothing"
    differs_in_case = (known.str.to_lowercase() == value.text.lower()).any()
    for other in map(KEYS.get, () if differs_in_case else ("t", "n", "k", "g")):
        if other and other is not key and text_matches(single, dataset.values(other)).any():
            meant = f"{other.name}{start.removeprefix(clause.key) or '='}{value.text}"
            yield f"{outcome}: it is among the {other.help}s; did you mean {meant}?"
    if clause.operator == "=" and value.text.endswith("/") and known.str.starts_with(value.text).any():
        yield f"{outcome}; for all below it, write {start}{value.text}*"
    if nearest := _nearest(value.text, known):
        yield f"{outcome}; did you mean {start.replace('~', '=')}{quote(nearest)}?"
    if clause.operator == "=" and not key.match:
        outcome += ": = wants the whole name, and ~ searches"
    yield outcome


def _nearest(text: str, known: pl.Series) -> str | None:
    """Prefer the same name in another case or with a prefix, then one that holds it, then one spelled alike."""
    wanted, lower = text.lower().strip("*"), known.str.to_lowercase()
    ends = lower.str.contains(rf"(^|::|/){pl.escape_regex(wanted)}$")
    for is_near in (ends, lower.str.contains(wanted, literal=True)):
        if len(found := known.filter(is_near)):
            return str(found[found.str.len_chars().arg_min() or 0])
    names = {name.lower().rpartition("::")[2][:200]: name for name in known.head(_COMPARED)}
    return next(map(names.get, get_close_matches(wanted.rpartition("::")[2][:200], names, 1)), None)


def _nothing_left(dataset: Dataset, query: Query) -> str:
    profile = dataset.profile
    for clause in query.clauses("time"):
        if profile and not clause.excludes and all(low > profile.end_ns for low, _ in clause.ranges):
            return f"{clause.text} selects nothing: the trace ends at {format_duration(profile.end_ns)}"
    if len(clauses := query.clauses()) > 1:
        return "nothing in this view matches all of those clauses at once"
    if KEYS[clauses[0].key].adds and profile and profile.has_work:
        return f"nothing in this view matches {query}; for kernels that an operator's children launch, use in="
    return f"nothing in this view matches {query}"


def _span(numbers: list[int]) -> str:
    is_whole = len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1
    if is_whole:
        return f"{numbers[0]} to {numbers[-1]}"
    listed = ", ".join(map(str, numbers[:8]))
    return f"{listed}, ..." if len(numbers) > 8 else listed
