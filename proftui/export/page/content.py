"""What a report says. Every text is cut and every list is bounded, so that a page is small whatever the trace."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from proftui import __version__
from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.memory.chart import MemoryChart, memory_chart
from proftui.analysis.query import Request
from proftui.analysis.tables import Output, Row, Table
from proftui.analysis.tables.overview import Overview
from proftui.analysis.views.summary import CONTEXT, SUMMARY, describe_stake, findings_title
from proftui.export.cells import cell
from proftui.export.shown_columns import candidates, cell_text, in_reading_order
from proftui.formatting import capitalized, pluralize, safe, shorten

_MAIN_VIEWS = ("rank", "line", "type", "node", "kernel", "layer", "collective", "alive", "allocator")
_ROWS = 10
_COLUMNS = 6
_MOST_FINDINGS = 12
_MOST_WARNINGS = 10
_LONGEST_CELL = 100
_LONGEST_SENTENCE = 500
_LONGEST_COMMAND = 4000
CHART_COLUMNS = 120
LONGEST_NAME = 60


class PageFinding(NamedTuple):
    sentence: str
    stake: str
    advice: str
    source: str
    evidence: str


class PageTable(NamedTuple):
    title: str
    remark: str
    headings: list[str]
    are_numbers: list[bool]
    rows: list[list[str]]
    bars: list[float]
    """Each row's size against the largest, or nothing."""


@dataclass(frozen=True)
class Page:
    title: str
    facts: list[str]
    command: str
    tables: list[PageTable]
    warnings: list[str]
    overview: Overview = field(default_factory=Overview)
    findings_title: str = ""
    findings: list[PageFinding] = field(default_factory=list)
    context: list[PageFinding] = field(default_factory=list)
    memory: MemoryChart | None = None
    maker: str = f"proftui {__version__}"


def brief(text: str | None, room: int = _LONGEST_SENTENCE) -> str:
    """Make a trace's text short and printable."""
    shortened = shorten(safe(text or ""), room)
    return shortened[: 2 * room]  # some characters have no width


def report(dataset: Dataset, request: Request, command: str, limit: int | None = None) -> tuple[Page, list[str]]:
    """Return the page of a whole dataset, and the warnings about its tables. `limit` is the rows of each."""
    request = Request(request.query, request.measure)
    rows = dataset.table(SUMMARY.name, request).frame().to_dicts()
    available = dataset.available_views(request.query)
    reviewed = dataset.reviewed(request)
    tables = [
        dataset.table(name, request if name == "alive" else reviewed) for name in _MAIN_VIEWS if name in available
    ]
    warnings = list(dict.fromkeys(warning for table in tables for warning in table.warnings))
    moment = dataset.moment(request.query) if "alive" in available else None
    query = [f"query {request.query}"] if request.query else []
    page = Page(
        title=brief(dataset.title),
        facts=[brief(fact) for fact in (*dataset.facts, *query)],
        command=brief(command, _LONGEST_COMMAND),
        tables=[_top_rows(table, _ROWS if limit is None else limit) for table in tables if len(table)],
        warnings=_listed([*dataset.warnings, *warnings]),
        overview=dataset.overview(request),
        findings_title=findings_title(dataset.has_baseline),
        findings=[_finding(row, dataset) for row in rows if row["kind"] != CONTEXT][:_MOST_FINDINGS],
        context=[_finding(row, dataset) for row in rows if row["kind"] == CONTEXT][:_MOST_FINDINGS],
        memory=memory_chart(moment, CHART_COLUMNS) if moment and moment.ledger.end else None,
    )
    return page, warnings


def of_tables(outputs: Sequence[Output], title: str, command: str, warnings: Sequence[str]) -> Page:
    """Make a page of whole tables, with every row and column that they have."""
    tables = []
    for view, frame in outputs:
        columns = [view.column(name) for name in frame.columns]
        rows = [list(map(cell, columns, row)) for row in frame.iter_rows()]
        are_numbers = [dtype.is_numeric() for dtype in frame.dtypes]
        tables.append(PageTable(capitalized(view.description), "", frame.columns, are_numbers, rows, []))
    return Page(brief(title), [], brief(command, _LONGEST_COMMAND), tables, _listed(warnings))


def _listed(warnings: Sequence[str]) -> list[str]:
    more = [f"and {len(warnings) - _MOST_WARNINGS} more"] if len(warnings) > _MOST_WARNINGS else []
    return [*map(brief, warnings[:_MOST_WARNINGS]), *more]


def _finding(row: Row, dataset: Dataset) -> PageFinding:
    return PageFinding(
        sentence=brief(row["finding"]),
        stake=describe_stake(row, is_loss=dataset.has_baseline),
        advice=brief(row["advice"]),
        source=brief(row["source"]),
        evidence=brief(row["evidence"]),
    )


def _top_rows(table: Table, limit: int) -> PageTable:
    columns = in_reading_order(candidates(table)[:_COLUMNS])
    rows = table.labelled(table.window(0, len(table) if limit < 0 else limit)).to_dicts()
    cells = [
        [
            brief("" if row[each.name] is None else cell_text(each.column, row[each.name]), _LONGEST_CELL)
            for each in columns
        ]
        for row in rows
    ]
    sizes = [row[table.view.bar] or 0 for row in rows] if table.view.bar else []
    largest = max(sizes, default=0)
    runs = table.request.query.only("run")
    scope = brief(f", {runs}", _LONGEST_CELL) if runs else ""
    return PageTable(
        title=capitalized(table.view.description),
        remark=f"{table.view.name} view, {len(rows)} of {pluralize(len(table), 'row')}{scope}",
        headings=[each.heading for each in columns],
        are_numbers=[each.is_number for each in columns],
        rows=cells,
        bars=[max(size, 0) / largest for size in sizes] if largest > 0 else [],
    )
