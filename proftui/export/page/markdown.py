"""Writes a page as Markdown, for a pull request or a chat."""

import re
from collections.abc import Iterator, Sequence
from html import escape

from proftui.analysis.tables.overview import Breakdown
from proftui.export.page.content import LONGEST_NAME, Page, PageFinding, PageTable, brief
from proftui.export.text import escape_markdown
from proftui.formatting import capitalized, format_percent, sparkline

_BAR = 20
_CHART = 40
_STARTS_A_BLOCK = re.compile(r"^(\d*)([-+=.)])(?=[ -]|$)")
# Sites make links and notifications of these, whatever is escaped. A word joiner, which is invisible, stops that.
_STARTS_A_LINK = re.compile(r"@|#|:(?=//)|www(?=\.)", re.IGNORECASE)


def as_markdown(page: Page) -> Iterator[str]:
    yield "\n\n".join(filter(None, _blocks(page))) + "\n"


def _text(text: str) -> str:
    escaped = _STARTS_A_LINK.sub("\\g<0>\u2060", escape_markdown(text.strip()))
    return _STARTS_A_BLOCK.sub(r"\1\\\2", escaped)


def _blocks(page: Page) -> Iterator[str]:
    overview = page.overview
    yield f"## {_text(page.title)}"
    yield _text(" · ".join(page.facts))
    yield " · ".join(f"**{_text(brief(figure))}**" for figure in overview.verdict)
    yield _text(brief(overview.caveat))
    yield from (f"> Warning: {_text(warning)}" for warning in page.warnings)
    if overview.split:
        yield _split(overview.split)
    if page.findings or page.context:
        yield f"### {page.findings_title}"
        yield from (_finding(finding, f"{number}. ") for number, finding in enumerate(page.findings, 1))
        yield from (_finding(finding, "- ") for finding in page.context)
    if overview.about_runs:
        yield "### Over the runs"
    for each in overview.lengths:
        chart = sparkline(each.columns(_CHART), overview.longest_run_ns)
        yield f"{each.title}: `{chart}` {each.words}"
    yield from (f"{title}: {_text(brief(text))}" for title, text in overview.remarks)
    if page.memory:
        yield "### Memory over time"
        yield f"`{sparkline(page.memory.live, max(page.memory.live))}`"
    yield from map(_folded, page.tables)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", page.command)), default=0))
    yield f"Made by {page.maker} with\n\n{fence}\n{page.command}\n{fence}"


def _split(split: Breakdown) -> str:
    rows = [
        [brief(part.name, LONGEST_NAME), format_percent(part.percent, 100), "█" * round(_BAR * part.percent / 100)]
        for part in split.largest_first
    ]
    return _table([split.title, "Share", ""], [False, True, False], rows)


def _finding(finding: PageFinding, marker: str) -> str:
    headline = _text(finding.sentence)
    if marker != "- ":
        headline = f"**{headline}**"
    if finding.stake:
        headline += f" {capitalized(finding.stake)}."
    source = finding.source and f"Source: {finding.source}"
    lines = [headline, *(_text(text) for text in (finding.advice, source, finding.evidence) if text)]
    # Two spaces at its end break a line.
    return marker + f"  \n{' ' * len(marker)}".join(lines)


def _table(headings: Sequence[str], are_numbers: Sequence[bool], rows: Sequence[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(map(_text, row))} |" for row in (headings, *rows))
    alignment = f"|{'|'.join('---:' if is_number else '---' for is_number in are_numbers)}|"
    return "\n".join([header, alignment, *body])


def _folded(table: PageTable) -> str:
    rows = _table(table.headings, table.are_numbers, table.rows)
    return f"<details><summary>{table.title} ({escape(table.remark)})</summary>\n\n{rows}\n\n</details>"
