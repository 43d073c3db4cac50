"""A summary as plain text."""

import textwrap
from collections.abc import Iterator

import polars as pl

from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.tables.overview import Breakdown, Overview
from proftui.analysis.views.summary import CONTEXT, FINDING, describe_stake
from proftui.formatting import capitalized, format_percent, pad, safe, shorten, width

_INDENT = " " * 5
_RANKED = 8
_LONGEST_RANKED_NAME = 50


def first_screen(dataset: Dataset, overview: Overview, findings: pl.DataFrame, max_width: int | None) -> Iterator[str]:
    """Write the summary as plain text."""
    heading = [f"{dataset.title}: {', '.join(dataset.facts)}"]
    if overview.verdict:
        heading.append("; ".join(overview.verdict))
    if overview.caveat:
        heading.append(overview.caveat)
    if split := overview.split:
        parts = (f"{part.name} {format_percent(part.percent, 100)}" for part in split.largest_first)
        heading.append(f"{split.title}: {', '.join(parts)}")
    for text in heading:
        yield from _wrapped(text, max_width, "", "  ")
    yield from _findings("Findings", findings.filter(kind=FINDING), dataset, max_width)
    for ranking in overview.rankings:
        if ranking.parts:
            yield from ("", ranking.title, *_ranking(ranking))
    remarks = [f"{title}: {text}" for title, text in overview.about_runs]
    if remarks:
        yield ""
    for text in remarks:
        yield from _wrapped(text, max_width, "", "  ")
    yield from _findings("Context", findings.filter(kind=CONTEXT), dataset, max_width)


def _findings(title: str, findings: pl.DataFrame, dataset: Dataset, max_width: int | None) -> Iterator[str]:
    if len(findings):
        yield from ("", title)
    for number, row in enumerate(findings.iter_rows(named=True), 1):
        stake = describe_stake(row, is_loss=dataset.has_baseline)
        headline = f"{row['finding']} {capitalized(stake)}." if stake else row["finding"]
        yield from _wrapped(headline, max_width, f"{number:>3}. " if row["kind"] == FINDING else "   - ", _INDENT)
        source = row["source"] and f"Source: {row['source']}"
        for text in filter(None, (row["evidence"], source, row["advice"])):
            yield from _wrapped(text, max_width, _INDENT, _INDENT)


def _ranking(ranking: Breakdown) -> Iterator[str]:
    parts = ranking.parts[:_RANKED]
    names = [shorten(safe(part.name), _LONGEST_RANKED_NAME, "...") for part in parts]
    sign = "+" if ranking.is_change else ""
    for name, part in zip(names, parts, strict=True):
        yield f"  {pad(name, max(map(width, names)))}  {ranking.written(part):>10}  {part.percent:{sign}5.1f}%"


def _wrapped(text: str, max_width: int | None, first: str, indent: str) -> list[str]:
    if not max_width:
        return [first + safe(text)]
    return textwrap.wrap(safe(text), max_width, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False)
