"""Writes a page as one HTML file, which has no script and loads nothing."""

from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files

from proftui.analysis.memory.chart import MemoryChart
from proftui.analysis.tables.overview import OTHER, Breakdown, Overview, Share
from proftui.export.page.content import CHART_COLUMNS, LONGEST_NAME, Page, PageFinding, PageTable, brief
from proftui.formatting import format_bytes, format_duration, format_percent

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_SHADES = (1, 0.7, 0.45)
_RANKED = 8
_FEWEST_COLUMNS = 24


def as_html(page: Page) -> Iterator[str]:
    yield '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
    yield f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    yield _tag("title", f"{page.title} - proftui")
    yield f"<style>\n{files(__package__).joinpath('page.css').read_text()}</style>\n"
    yield _tag("h1", page.title)
    yield _tag("p", " · ".join(page.facts), "quiet")
    yield from _verdict(page)
    for warning in page.warnings:
        yield _tag("p", f"Warning: {warning}", "warning")
    if page.findings or page.context:
        yield _tag("h2", page.findings_title)
        yield from map(_finding, page.findings)
        yield from (_finding(finding, "context") for finding in page.context)
    yield '<div class="columns">\n'
    yield from (_ranking(ranking) for ranking in page.overview.rankings if ranking.parts)
    yield "</div>\n"
    yield from _runs(page.overview)
    if page.memory:
        yield from _memory(page.memory)
    for table in page.tables:
        yield from _table(table)
    yield f"<footer>{_tag('p', f'Made by {page.maker} with', 'quiet')}{_tag('pre', page.command)}</footer>\n</html>\n"


def _tag(name: str, text: str, style: str = "") -> str:
    """Write an element that holds text, if there is any. All of a trace's text passes through here or `_cell`."""
    attribute = f' class="{style}"' if style else ""
    return f"<{name}{attribute}>{escape(text, quote=False)}</{name}>\n" if text else ""


def _cell(name: str, text: str, is_number: bool = False) -> str:
    return _tag(name, text, "number" if is_number else "") or f"<{name}></{name}>"


def _verdict(page: Page) -> Iterator[str]:
    overview = page.overview
    if overview.verdict:
        yield f'<ul class="verdict">{"".join(_tag("li", brief(figure)) for figure in overview.verdict)}</ul>\n'
    yield _tag("p", brief(overview.caveat), "quiet")
    if not overview.split:
        return
    pieces = []
    legend = []
    for index, part in enumerate(overview.split.largest_first):
        look = f'class="{_colour(part)}" style="opacity:{_SHADES[index % len(_SHADES)]}'
        pieces.append(f'<span {look};width:{part.percent:.2f}%"></span>')
        words = f"{brief(part.name, LONGEST_NAME)} {format_percent(part.percent, 100)}"
        legend.append(f'<li><i {look}"></i>{_tag("span", words)}</li>')
    yield _tag("h2", overview.split.title)
    yield f'<div class="split">{"".join(pieces)}</div>\n<ul class="legend">{"".join(legend)}</ul>\n'


def _colour(part: Share) -> str:
    if part.kind:
        return part.kind.name.lower()
    return "host" if part.name == OTHER else "accent"


def _finding(finding: PageFinding, style: str = "finding") -> str:
    return (
        f'<article class="{style}">\n'
        + _tag("span", finding.stake, "stake")
        + _tag("h3", finding.sentence)
        + _tag("p", finding.advice)
        + _tag("code", finding.source)
        + _tag("p", finding.evidence, "quiet")
        + "</article>\n"
    )


def _bar(share: float, colour: str) -> str:
    return f'<td class="bar"><span class="{colour}" style="width:{100 * share:.1f}%"></span></td>'


def _ranking(ranking: Breakdown) -> str:
    parts = ranking.parts[:_RANKED]
    largest = max(abs(part.size) for part in parts) or 1
    rows = []
    for part in parts:
        colour = ("lost" if part.size > 0 else "matrix") if ranking.is_change else _colour(part)
        name = _cell("td", brief(part.name, LONGEST_NAME))
        figures = _cell("td", ranking.written(part), True) + _cell("td", ranking.written_share(part), True)
        rows.append(f"<tr>{name}{figures}{_bar(abs(part.size) / largest, colour)}</tr>\n")
    return f"<section>{_tag('h2', ranking.title)}<table>{''.join(rows)}</table></section>\n"


def _columns(values: Sequence[float], highest: float, colour: str, width: float) -> str:
    """Draw columns that rise from the foot of a chart, which is 100 units high and one unit wide for each."""
    heights = (100 * value / (highest or 1) for value in values)
    shapes = (f"M{place} 100v-{height:.1f}h{width}V100z" for place, height in enumerate(heights))
    return f'<path class="{colour}" d="{"".join(shapes)}"/>'


def _chart(shapes: str, columns: int, top: str, label: str) -> str:
    picture = f'<svg viewBox="0 0 {columns} 100" preserveAspectRatio="none" role="img" aria-label="{label}">'
    return f'<div class="chart"><div><span>{top}</span><span>0</span></div>{picture}{shapes}</svg></div>\n'


def _runs(overview: Overview) -> Iterator[str]:
    if overview.about_runs:
        yield _tag("h2", "Over the runs")
    longest = overview.longest_run_ns
    for each in overview.lengths:
        if len(times := each.columns(CHART_COLUMNS)) > 1:
            shapes = _columns(times, longest, "accent", 0.8)
            yield _chart(shapes, max(len(times), _FEWEST_COLUMNS), format_duration(longest), "The length of each run")
        yield _tag("p", f"{each.title}: {each.words}")
    for title, text in overview.remarks:
        yield _tag("p", f"{title}: {brief(text)}")


def _memory(memory: MemoryChart) -> Iterator[str]:
    highest = max(*memory.live, *memory.reserved)
    failures = [highest * (column in memory.failures) for column in range(len(memory.live))]
    shapes = _columns(memory.reserved, highest, "host", 1) + _columns(memory.live, highest, "accent", 1)
    shapes += _columns(failures, highest, "lost", 0.3)
    yield _tag("h2", "Memory over time")
    yield _chart(shapes, len(memory.live), format_bytes(highest), "Live and reserved bytes")
    keys = {
        "accent": "alive",
        "host": "reserved" if any(memory.reserved) else "",
        "lost": "failure" if any(failures) else "",
    }
    entries = (f'<li><i class="{colour}"></i>{name}</li>' for colour, name in keys.items() if name)
    yield f'<ul class="legend">{"".join(entries)}</ul>\n'


def _table(table: PageTable) -> Iterator[str]:
    yield f"<h2>{_tag('span', table.title)}{_tag('small', table.remark)}</h2>\n"
    headings = "".join(_cell("th", *each) for each in zip(table.headings, table.are_numbers, strict=True))
    yield f'<div class="wide"><table>\n<tr>{headings}</tr>\n'
    for number, row in enumerate(table.rows):
        cells = "".join(_cell("td", *each) for each in zip(row, table.are_numbers, strict=True))
        yield f"<tr>{cells}{_bar(table.bars[number], 'accent') if table.bars else ''}</tr>\n"
    yield "</table></div>\n"
