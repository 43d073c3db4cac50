"""A finding, and the table that lists them."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Finding:
    finding: str
    evidence: str
    stake_ns: float | None
    """The time that a fix could win, as docs/findings.md estimates it. None where a fix wins no time."""
    view: str
    query: str = ""
    advice: str | None = None
    measure: str | None = None
    """What its rows must be measured by, to show its figures."""


_SCHEMA = pl.Schema(
    {"finding": pl.String(), "evidence": pl.String(), "stake_us": pl.Float64()}
    | dict.fromkeys(("view", "query", "advice", "_measure"), pl.String())
)


def as_rows(findings: Iterable[Finding]) -> pl.DataFrame:
    rows = []
    for each in findings:
        stake_us = None if each.stake_ns is None else round(each.stake_ns) / 1000
        rows.append((each.finding, each.evidence, stake_us, each.view, each.query, each.advice, each.measure))
    return pl.DataFrame(rows, _SCHEMA, orient="row")
