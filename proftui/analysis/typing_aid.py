"""Help for a query that is being typed: completions from the trace, and a search for bare words."""

import re
from dataclasses import replace

import polars as pl

from proftui.analysis.gaps import CAUSE_WORDS, all_gaps
from proftui.analysis.matching import checked, keep, op_mask, text_matches
from proftui.analysis.query import KEYS, WARM, Clause, Query, parse, quote
from proftui.analysis.request import Request
from proftui.analysis.single import Single
from proftui.analysis.view import Subject
from proftui.errors import QueryError
from proftui.parsers.trace import PROVIDER_SUFFIX, Kind

_MOST_CANDIDATES = 200
_LAST_CLAUSE = re.compile(
    r'(?:(?:"(?:[^"\\]|\\.)*"|[^"])*(?:;| & ))?\s*(?:(\w*)\s*(!?[=~])(?:(?:"(?:[^"\\]|\\.)*"|[^"])*,)?\s*)?'
)


def vocabulary(subject: Subject, key: str) -> pl.Series:
    """The values that a key can take here."""
    profile, words = subject.profile, []
    if key == "run":
        words = [WARM, *map(str, range(min(subject.run_count, _MOST_CANDIDATES)))]
    elif key == "cause":
        words = list(CAUSE_WORDS.values())
    elif key in ("k", "g") and (profile or "kernel" in subject.views):
        kernels = profile.kernels if profile else subject.table("kernel", Request()).rows
        return kernels["short_name" if key == "k" else "group"]
    elif not profile:
        if key == "rank":
            return subject.table("rank", Request()).rows["rank"].cast(pl.String)
        if key in ("t", "n", "", "kind"):
            return subject.table("type", Request()).rows["kind" if key == "kind" else "op_type"]
    elif key == "dev":
        return profile.work["device"].unique().cast(pl.String)
    elif key == "host" and "gap" in subject.views:
        return all_gaps(profile)["host"].cast(pl.String)
    elif key == "in":
        ops = profile.ops
        if profile.trace.about.is_graph:
            return ops["name"].unique().str.extract(r"^(.+)/")
        enclosing = ops["name"].filter(ops["kind"].is_in([Kind.ANNOTATION.value, Kind.MODULE.value]))
        return enclosing.str.strip_prefix("nn.Module: ")
    elif key in ("t", "n", "", "p", "s", "kind"):
        ops = profile.ops if key == "kind" else profile.ops.filter(pl.col("kind") != Kind.PYTHON.value)
        if not key:
            return pl.concat([ops["op_type"], ops["name"]])
        column = ops[{"t": "op_type", "n": "name", "p": "provider", "s": "shapes", "kind": "kind"}[key]]
        return column.str.strip_suffix(PROVIDER_SUFFIX) if key == "p" else column
    return pl.Series(words, dtype=pl.String)


def completions(subject: Subject, text: str) -> tuple[int, list[str]]:
    """Where the value being typed starts, and what it could be: those that begin with it come first."""
    clause = _LAST_CLAUSE.match(text)
    assert clause is not None, "every part of the pattern is optional"
    typed = text[clause.end() :].lstrip('"').lower()
    found = [] if clause[2] else [f"{key}{'>' if key == 'd' else '='}" for key in KEYS if key.startswith(typed)]
    if clause[2] or typed:
        words = vocabulary(subject, clause[1] or "").drop_nulls().unique().sort()
        if (clause[1], clause[2]) == ("n", "!=") and subject.profile:
            words = _names_still_in(subject.profile.ops, text[: clause.start(1)], words)
        lower = words.str.to_lowercase()
        begins, contains = lower.str.starts_with(typed), lower.str.contains(typed, literal=True)
        ordered = pl.concat([words.filter(begins), words.filter(contains & ~begins)])
        found += map(quote, ordered.head(_MOST_CANDIDATES))
    return clause.end(), found


def _names_still_in(ops: pl.DataFrame, earlier: str, names: pl.Series) -> pl.Series:
    """Only what the earlier clauses keep is worth excluding."""
    try:
        kept = keep(ops, op_mask(checked(earlier), ops))
    except QueryError:
        return names
    return names.filter(names.is_in(kept["name"].implode()))


def loosened(subject: Subject, query: Query, view: str) -> tuple[Query, list[str]]:
    """The query with each bare word that matches nothing exactly turned into a search; and those searches."""
    searches = []

    def loosen(clause: Clause) -> Clause:
        value = clause.values[0]
        if not clause.is_bare or len(clause.values) > 1 or value.is_quoted or {"*", "?"} & set(value.text):
            return clause
        names = vocabulary(subject, "")
        if text_matches(clause, names).any():
            return clause
        word = value.text if re.fullmatch(r"[\w:/#@ -]+", value.text) else quote(value.text, always=True)
        try:
            search = parse(f"~{word}").parts[0][0]
        except QueryError:
            return clause
        if (view in ("kernel", "group") or not text_matches(search, names).any()) and "kernel" in subject.views:
            key = next((key for key in ("k", "g") if text_matches(search, vocabulary(subject, key)).any()), "")
            search = replace(search, key=key, text=key + search.text)
        searches.append(search.text)
        return search

    return Query(tuple(tuple(map(loosen, part)) for part in query.parts)), searches


def idle_exclusion(subject: Subject, query: Query) -> str | None:
    """A remark on the first type or name that the query excludes and the trace does not have."""
    if not isinstance(subject, Single):
        return None
    for clause in query.clauses("t", "n"):
        if clause.excludes and clause.operator == "=":
            names = subject.profile.ops["op_type" if clause.key == "t" else "name"]
            for value in clause.values:
                if not text_matches(replace(clause, values=(value,)), names).any():
                    return f"{clause.key}!={value.text} excludes nothing: != wants the whole name, and !~ searches"
    return None
