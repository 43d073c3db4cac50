"""A table as aligned text, for people."""

import textwrap
from collections.abc import Iterator, Mapping

import polars as pl

from proftui.analysis.numbers import say_share, say_time
from proftui.analysis.overview import Overview
from proftui.export.display import pad, safe, shorten, width

_GAP = "  "
_NAME_ROOM = 32
_IDENTIFIERS = ("run", "id", "rank", "slowest_rank", "device", "pid", "tid", "ts", "graph_index", "depth")
_SPARE = (  # dropped from a narrow terminal in this order
    *(
        "path",
        "dtypes",
        "file",
        "device_name",
        "p50_us",
        "max_us",
        "kind",
        "id",
        "device_total_us",
        "gb_per_s",
    ),
    *("base_count", "new_count", "p95_us", "tflops", "memcpy_us", "memcpy_nodes", "provider", "mean_us"),
)


def aligned(
    frame: pl.DataFrame,
    totals: Mapping[str, float],
    label: str,
    *,
    header: bool,
    room: int | None,
    chosen: bool,
) -> Iterator[str]:
    """Lines that fit `room`, if given. Unless the columns were `chosen`, minor ones give way before names do."""
    if not chosen and "depth" in frame.columns:
        frame = frame.with_columns(name=pl.lit("").str.pad_end(2 * pl.col("depth")) + pl.col("name")).drop("path")
    if not chosen and len(frame):
        frame = frame.select(c for c in frame if c.null_count() < len(frame) or c.name == frame.columns[0])
    cells = {column.name: [_cell(column.name, value) for value in column] for column in frame}
    is_number = {column.name: column.dtype.is_numeric() for column in frame}
    footer = {name: _cell(name, totals.get(name)) for name in cells} if header and len(frame) > 1 else {}
    if any(footer.values()):
        first = next(iter(footer))
        footer[first] = footer[first] or label
    else:
        footer = {}
    widths = {name: max(map(width, [name * header, footer.get(name, ""), *texts])) for name, texts in cells.items()}
    if room:
        _fit(widths, [name for name in cells if not is_number[name]], room, () if chosen else _SPARE)

    def line(texts: Mapping[str, str]) -> str:
        fitted = (pad(shorten(texts[n], size, "..."), size, right=is_number[n]) for n, size in widths.items())
        return _GAP.join(fitted).rstrip()

    rule = line({name: "-" * size for name, size in widths.items()})
    if header:
        yield from (line({name: name for name in widths}), rule)
    for row in zip(*cells.values(), strict=True):
        yield line(dict(zip(cells, row, strict=True)))
    if footer:
        yield from (rule, line(footer))


def _fit(widths: dict[str, int], texts: list[str], room: int, spare: tuple[str, ...]) -> None:
    def excess(cap: int) -> int:
        return (
            sum(min(size, cap) if name in texts else size for name, size in widths.items())
            + len(_GAP) * (len(widths) - 1)
            - room
        )

    first = next(iter(widths))
    if spare and {"name", "short_name"} <= set(widths) and excess(room) > 0:
        del widths["name"]
    for name in spare:
        if name in widths and name != first and excess(_NAME_ROOM) > 0:
            del widths[name]
    cap = room
    while cap > _NAME_ROOM * 3 // 4 and excess(cap) > 0:  # past that, a wrapped line is the lesser harm
        cap -= 1
    widths.update({name: min(widths[name], cap) for name in texts if name in widths})


def _cell(column: str, value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return safe(value)
    if column in _IDENTIFIERS:
        return f"{value:.3f}" if isinstance(value, float) else str(value)
    if isinstance(value, float):
        return f"{value:,.3f}" if column.endswith("_us") or column == "dur" else f"{value:,.2f}"
    return f"{value:,}"


def first_screen(
    title: str, facts: list[str], overview: Overview, findings: pl.DataFrame, room: int | None
) -> Iterator[str]:
    """The summary as plain text."""
    yield safe(f"{title}: {', '.join(facts)}")
    if split := overview.split:
        parts = (f"{part.name} {say_share(part.percent, 100)}" for part in split.parts)
        yield safe(f"{split.title}: {', '.join(parts)}")
    if overview.runs:
        yield f"Runs: {overview.runs}"
    for top in (top for top in overview.tops if top.parts):
        yield from ("", top.title)
        parts_shown = top.parts[:8]
        names = [shorten(safe(part.name), 50, "...") for part in parts_shown]
        for name, part in zip(names, parts_shown, strict=True):
            yield f"  {pad(name, max(map(width, names)))}  {say_time(part.time_ns):>10}  {part.percent:5.1f}%"
    yield from ("", "Findings")
    for number, row in enumerate(findings.iter_rows(named=True), 1):
        stake = f" At stake: {say_time(1000 * row['stake_us'])}." if row["stake_us"] else ""
        yield safe(f"{number:>3}. {row['finding']}{stake}")
        for text in filter(None, (row["evidence"], row["advice"])):
            yield from textwrap.wrap(safe(text), room or 1000, initial_indent="     ", subsequent_indent="     ")
