"""The first screen of any dataset: its findings, each leading to the rows that prove it."""

from collections.abc import Iterable, Sequence

import polars as pl

from proftui.analysis.findings.diagnosis import diagnose
from proftui.analysis.findings.finding import Finding
from proftui.analysis.query import Query, parse_query
from proftui.analysis.tables import IS_KERNEL, MEASURE_COLUMNS, Column, Display, Drill, Row, TraceView, time_column
from proftui.formatting import format_duration, format_percent
from proftui.parsers.model import Columns

FINDING = "finding"
CONTEXT = "context"
"""The values of the column `kind`."""
_LEADING = 3

_ROWS: Columns = {
    "finding": pl.String,
    "evidence": pl.String,
    "stake_us": pl.Float64,
    "view": pl.String,
    "query": pl.String,
    "advice": pl.String,
    "id": pl.String,
    "stake_percent": pl.Float64,
    "source": pl.String,
    "kind": pl.String,
    "_measure": pl.String,
    "_focus": pl.String,
    IS_KERNEL: pl.Boolean,
}


def as_rows(findings: Iterable[Finding]) -> pl.DataFrame:
    return pl.DataFrame([_as_row(finding) for finding in findings], dict(_ROWS))


def _as_row(finding: Finding) -> Row:
    stake_ns = finding.stake_ns
    return {
        "finding": finding.finding,
        "evidence": finding.evidence,
        "stake_us": None if stake_ns is None else round(stake_ns) / 1000,
        "view": finding.view,
        "query": str(Query() & finding.query),
        "advice": finding.advice,
        "id": finding.id,
        "stake_percent": 100 * stake_ns / finding.run_ns if stake_ns is not None and finding.run_ns else None,
        "source": finding.source,
        "kind": CONTEXT if finding.is_context else FINDING,
        "_measure": finding.measure,
        "_focus": finding.focus,
        IS_KERNEL: finding.view == "kernel",
    }


def count_leading(rows: Sequence[Row]) -> int:
    """Count the rows that stand first on a screen: up to the third finding, or else the first row."""
    findings = [number for number, row in enumerate(rows, 1) if row["kind"] == FINDING]
    return findings[:_LEADING][-1] if findings else min(len(rows), 1)


def finding_to_rows(row: Row) -> Drill:
    """Lead from a finding to its rows. In the gap view `d` is a gap's length, so that query selects no events."""
    return Drill(
        row["view"],
        parse_query(row["query"]),
        "finding",
        measure=row["_measure"],
        focus=row["_focus"],
        selects_events=row["view"] != "gap",
    )


def findings_title(is_comparison: bool) -> str:
    return "What changed" if is_comparison else "What to change"


def stake_verb(is_loss: bool) -> str:
    return "costs" if is_loss else "could save"


def describe_stake(row: Row, is_loss: bool) -> str:
    """Write "could save 9.36 ms (27%)". In a comparison, the stake is what was lost."""
    if not row["stake_us"]:
        return "saves nothing yet" if row["stake_us"] == 0 else ""
    words = f"{stake_verb(is_loss)} {format_duration(1000 * row['stake_us'])}"
    return words if row["stake_percent"] is None else f"{words} ({format_percent(row['stake_percent'], 100)})"


SUMMARY = TraceView(
    "summary",
    "the verdict, and what to change",
    [time_column(name) if name.endswith("_us") else Column(name) for name in _ROWS if not name.startswith("_")],
    screen=("finding", "stake_us", "evidence"),
    order=None,
    measures=MEASURE_COLUMNS,
    display=Display.SUMMARY,
    bar=None,
    has_events=True,
    build=lambda selection: as_rows(diagnose(selection)),
    drill=lambda _, row: finding_to_rows(row),
)
