"""A table as aligned text, for people."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from proftui.analysis.tables import Display, Output
from proftui.export.cells import cell_writer, widest_cell
from proftui.formatting import pad, shorten, width
from proftui.parsers.model.polars_utils import has_values

_GAP = "  "
_BATCH_ROWS = 50_000
_TEXT_ROOM = 22
_NAME_BONUS = 10
_DEEPEST_INDENT = 256


def aligned(
    output: Output,
    totals: Mapping[str, float],
    label: str | None,
    *,
    header: bool,
    max_width: int | None = None,
    ranking: Sequence[str] = (),
) -> Iterator[str]:
    """Write lines that fit `max_width`, if given, many at a time. `label` heads the total row, if there is to be one.

    `ranking` names columns, most important first, and lets empty and minor ones give way before names do.
    """
    view, frame = output
    if ranking and view.display is Display.TREE:
        frame = frame.with_columns(
            name=pl.lit("").str.pad_end(2 * pl.col("depth").clip(0, _DEEPEST_INDENT)) + pl.col("name")
        ).drop("path")
    if ranking and len(frame):
        frame = frame.select(c for c in frame if has_values(c) or c.name == ranking[0])
    columns = {name: view.column(name) for name in frame.columns}
    writers = {name: cell_writer(column, frame[name], is_exact=not header) for name, column in columns.items()}
    texts = [name for name in columns if not frame[name].dtype.is_numeric()]
    ranked = [name for name in dict.fromkeys((*ranking, *columns)) if name in columns]
    footer = {}
    if header and label and any(name in totals for name in columns):
        footer = {name: write(totals.get(name)) for name, write in writers.items()}
        footer |= dict.fromkeys([name for name in ranked if name not in totals][:1], label)
    widths = {
        name: max(
            len(name) if header else 0,
            width(footer.get(name, "")),
            widest_cell(columns[name], frame[name], writers[name]),
        )
        for name in ranked
    }
    if max_width:
        repeats = {"name", "op_type"} <= columns.keys() and frame["name"].equals(frame["op_type"])
        if ranking and repeats and _span(widths) > max_width:
            del widths["op_type"]  # PyTorch names an operator after its type
        widths = _fitted(widths, texts, max_width, may_drop=bool(ranking))
    shown = [name for name in columns if name in widths]

    def fit(name: str, text: str) -> str:
        return pad(shorten(text, widths[name], "..."), widths[name], right=name not in texts)

    def line(row: Mapping[str, str]) -> str:
        return _GAP.join(fit(name, row[name]) for name in shown).rstrip() + "\n"

    rule = line({name: "-" * size for name, size in widths.items()})
    if header:
        yield from (line({name: name for name in shown}), rule)
    for batch in frame.iter_slices(_BATCH_ROWS):
        cells = [[fit(name, writers[name](value)) for value in batch[name].to_list()] for name in shown]
        yield "".join(_GAP.join(row).rstrip(" ") + "\n" for row in zip(*cells, strict=True))
    if footer:
        yield from (rule, line(footer))
    hidden = [name for name in columns if name not in widths]
    if header and max_width and hidden:
        yield textwrap.fill(f"(more with --columns: {', '.join(hidden)})", max_width) + "\n"


def _span(widths: Mapping[str, int]) -> int:
    return sum(widths.values()) + len(_GAP) * (len(widths) - 1)


def _fitted(widths: Mapping[str, int], texts: Sequence[str], max_width: int, *, may_drop: bool) -> dict[str, int]:
    """The columns that fit, taken in order. Text is cut only so far: past that, a wrapped line is the lesser harm."""
    first, *others = widths
    bonus = {first: _NAME_BONUS}

    def capped(names: Sequence[str], cap: int) -> dict[str, int]:
        return {name: min(widths[name], cap + bonus.get(name, 0)) if name in texts else widths[name] for name in names}

    kept = [first]
    for name in others:
        if not may_drop or len(kept) == 1 or _span(capped([*kept, name], _TEXT_ROOM)) <= max_width:
            kept.append(name)
    caps = (cap for cap in range(max_width, _TEXT_ROOM, -1) if _span(capped(kept, cap)) <= max_width)
    return capped(kept, next(caps, _TEXT_ROOM))
