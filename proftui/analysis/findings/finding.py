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


def as_rows(findings: Iterable[Finding]) -> pl.DataFrame:
    rows = [
        (
            f.finding,
            f.evidence,
            None if f.stake_ns is None else round(f.stake_ns) / 1000,
            f.view,
            f.query,
            f.advice,
        )
        for f in findings
    ]
    schema = dict.fromkeys(("finding", "evidence", "stake_us", "view", "query", "advice"), pl.String())
    return pl.DataFrame(rows, {**schema, "stake_us": pl.Float64()}, orient="row")
