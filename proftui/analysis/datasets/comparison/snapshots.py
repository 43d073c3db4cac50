"""Two memory snapshots, compared by what is alive at their peaks."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from proftui.analysis.core import total
from proftui.analysis.datasets.comparison.status import Status
from proftui.analysis.datasets.dataset import EVERYTHING, Dataset
from proftui.analysis.datasets.snapshot import ALLOCATOR, SnapshotDataset
from proftui.analysis.findings.finding import Finding
from proftui.analysis.findings.memory import explain_failure
from proftui.analysis.memory.moments import Moment
from proftui.analysis.query import Query, Request
from proftui.analysis.query.keys import Key
from proftui.analysis.tables import Column, Display, Drill, Look, Row, Section, Unit
from proftui.analysis.tables.overview import Breakdown, Overview, Share
from proftui.analysis.views import alive
from proftui.analysis.views.summary import SUMMARY, as_rows
from proftui.formatting import format_bytes, format_change_in_bytes

_SAME = 0.02
_LISTED = 3
_TOP = 12
_SIZE_OF_CHANGE = "_size_of_change"
_CHANGE = (
    Column("base_bytes", unit=Unit.BYTES, section=Section.RESULT, additive=True),
    Column("new_bytes", unit=Unit.BYTES, section=Section.RESULT, additive=True),
    Column("delta_bytes", "Change", Unit.BYTES, Section.RESULT, additive=True, look=Look.CHANGE),
    Column("delta_percent", "Change %", section=Section.RESULT, look=Look.CHANGE),
    Column("status", section=Section.RESULT, look=Look.CHANGE),
)


class SnapshotComparison(Dataset):
    main_table = alive.ALIVE.name
    has_baseline = True

    def __init__(self, base: SnapshotDataset, new: SnapshotDataset) -> None:
        self.base = base
        self.new = new
        self.options = new.options
        self.title = f"{new.title} vs {base.title}"
        self.paths = new.paths + base.paths
        self.arguments = [*new.arguments, "--baseline", *base.arguments]
        self.facts = new.facts[:1]
        self.views = {
            **new.views,
            SUMMARY.name: replace(new.views[SUMMARY.name], description="the verdict on a change"),
        }
        for view in (alive.ALIVE, ALLOCATOR):
            self.views[view.name] = replace(
                view,
                columns=(view.columns[0], *_CHANGE),
                screen=(view.screen[0], "delta_bytes", "status"),
                order=_SIZE_OF_CHANGE,
                bar=_SIZE_OF_CHANGE,
                display=Display.TABLE,
                describe_total=lambda rows, _: describe_peaks(rows),
            )

    @property
    def warnings(self) -> list[str]:
        return [f"{side.title}: {warning}" for side in (self.base, self.new) for warning in side.warnings]

    def unavailable_reason(self, name: str, query: Query = EVERYTHING) -> str | None:
        return None

    def resolved(self, request: Request) -> Request:
        return self.new.resolved(request)

    def moment(self, query: Query) -> Moment | None:
        return self.new.moment(query)

    def changes(self, query: Query) -> pl.DataFrame:
        """Pair the lines. The two may have run in different folders, so paths count only by their ends."""
        sides = (alive.alive_rows(side.blocks(query)) for side in (self.base, self.new))
        base, new = (rows.group_by("_short_source").agg(pl.min("source"), pl.sum("bytes")) for rows in sides)
        paired = new.join(base, "_short_source", "full", coalesce=True, suffix="_base")
        source = pl.coalesce("source", "source_base")
        return _with_change(paired.select(source, "_short_source", new_bytes="bytes", base_bytes="bytes_base"))

    def rows(self, name: str, request: Request) -> tuple[pl.DataFrame, Sequence[str]]:
        if name == SUMMARY.name:
            return as_rows(self._findings(request.query)), ()
        if name == alive.ALIVE.name:
            return self.changes(request.query), ()
        if name == ALLOCATOR.name:
            base, new = (side.rows(name, request)[0] for side in (self.base, self.new))
            peaks = new.select("device", new_bytes="peak_bytes")
            return _with_change(
                peaks.join(base.select("device", base_bytes="peak_bytes"), "device", "full", coalesce=True)
            ), ()
        return self.new.rows(name, request)

    def _findings(self, query: Query) -> list[Finding]:
        changes = self.changes(query)
        largest = changes.filter(pl.col("status") != Status.SAME).head(_LISTED)
        evidence = "Lines are paired by number, so one that moved shows as gone and as new."
        sentence = f"Peak memory: {describe_peaks(changes)}.{self._outcome()}"
        verdict = Finding(id="verdict", finding=sentence, evidence=evidence, view="alive")
        findings = []
        for row in largest.iter_rows(named=True):
            findings.append(
                Finding(
                    id="changed-line",
                    finding=f"{row['_short_source']}: {format_change_in_bytes(row['delta_bytes'])}.",
                    evidence=f"It went from {format_bytes(row['base_bytes'])} to {format_bytes(row['new_bytes'])}.",
                    view="alive",
                    focus=row["source"],
                )
            )
        moment = self.new.moment(query)
        failures = explain_failure(moment.ledger) if moment else ()
        return [verdict, *(replace(each, view="block") for each in failures), *findings]

    def _outcome(self) -> str:
        before, after = (any(ledger.failures for ledger in side.ledgers) for side in (self.base, self.new))
        if before:
            return " Both ran out." if after else " It no longer runs out."
        return " It now runs out." if after else ""

    def drill(self, name: str, row: Row) -> Drill | None:
        return self.new.drill(name, row)

    def overview(self, request: Request) -> Overview:
        changes = self.changes(self.resolved(request).query)
        whole = total(changes["base_bytes"]) or 1
        largest = changes.filter(pl.col("delta_bytes") != 0).head(_TOP).select("_short_source", "delta_bytes")
        parts = [Share(source, delta, 100 * delta / whole) for source, delta in largest.rows()]
        return Overview(rankings=[Breakdown("Lines: change, % of base", parts, is_change=True, is_of_bytes=True)])

    def values(self, key: Key) -> pl.Series:
        return pl.concat([self.new.values(key), self.base.values(key)]).unique()


def _with_change(rows: pl.DataFrame) -> pl.DataFrame:
    base = pl.col("base_bytes")
    new = pl.col("new_bytes")
    status = (
        pl.when((new - base).abs() <= _SAME * base)
        .then(pl.lit(Status.SAME.value))
        .when(base == 0)
        .then(pl.lit(Status.NEW.value))
        .when(new == 0)
        .then(pl.lit(Status.GONE.value))
        .when(new > base)
        .then(pl.lit("larger"))
        .otherwise(pl.lit("smaller"))
    )
    rows = rows.with_columns(base.fill_null(0), new.fill_null(0)).with_columns(
        (new - base).abs().alias(_SIZE_OF_CHANGE),
        delta_bytes=new - base,
        delta_percent=pl.when(base > 0).then(100 * (new - base) / base),
        status=status,
    )
    return rows.sort(_SIZE_OF_CHANGE, rows.columns[0], descending=[True, False])


def describe_peaks(changes: pl.DataFrame) -> str:
    """Write "13.9 GB to 3.8 GB (-72.4%)"."""
    base = total(changes["base_bytes"])
    new = total(changes["new_bytes"])
    share = f" ({100 * (new - base) / base:+.1f}%)" if base else ""
    return f"{format_bytes(base)} to {format_bytes(new)}{share}"
