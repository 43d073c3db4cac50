"""The table. It draws only its visible rows, so their number does not matter."""

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.message import Message

from proftui.analysis.view import Row
from proftui.tui.canvas import Canvas, RowClicked
from proftui.tui.columns import GAP, Column, labelled, lay_out
from proftui.tui.folds import Folds
from proftui.tui.paint import (
    ACCENT,
    BAD,
    BOLD,
    CURSOR,
    DIM,
    GOOD,
    KEY,
    PLAIN,
    Line,
    bar,
    familiar,
    fit,
    fit_name,
    fit_names,
    line,
    tone,
)
from proftui.tui.place import Place, Sheet

_STATUS_STYLES = {"slower": BAD, "new": BAD, "faster": GOOD, "gone": GOOD, "same": DIM}
_QUIET = ("shapes", "kind", "provider", "next_kernel", "file", "device_name")
_NAMES = ("name", "short_name", "op_type")
_INDENT = 2


class Grid(Canvas):
    class HeadingClicked(Message):
        def __init__(self, column: str) -> None:
            super().__init__()
            self.column = column

    def __init__(self) -> None:
        super().__init__("grid")
        self.place: Place | None = None
        self.shown: list[Column] = []
        self._drawn: tuple[object, list[Line]] = (None, [])

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    def paint(self, width: int, height: int) -> list[Line]:
        place = self.place
        if not place or (sheet := place.sheet) is None:
            return []
        self._follow_cursor(place, len(sheet))
        # A cursor move repaints two rows, so the others are kept.
        state = (sheet, place.top, place.skipped_columns, width, height, sheet.folds and sheet.folds.visible)
        if state != self._drawn[0]:
            self._drawn = state, self._lines(place, sheet, width)
        lines, y = list(self._drawn[1]), place.cursor - place.top + 1
        if len(sheet):
            text = "".join(segment.text for segment in lines[y][1:-1])
            lines[y] = line((">" + text, CURSOR), lines[y][-1:])
        return lines

    def _follow_cursor(self, place: Place, count: int) -> None:
        """Scroll by half pages: over a slow link, scrolling costs ten times as much as moving the cursor."""
        if not place.top <= place.cursor < place.top + self.page:
            place.top = place.cursor - self.page // 2
        place.top = max(min(place.top, count - self.page), 0)

    def _lines(self, place: Place, sheet: Sheet, width: int) -> list[Line]:
        self.shown, bar_room = _layout(place, sheet, width)
        rows = labelled(sheet.window(place.top, self.page)).to_dicts()
        if sheet.folds:
            rows = _indented(rows, sheet.folds, place.top, self.shown[0].width)
        elif (first := self.shown[0]).name in _NAMES:
            for row, text in zip(rows, fit_names([row[first.name] or "" for row in rows], first.width), strict=True):
                row[first.name] = text
        lines = [self._headings(place, sheet), *(self._row(row, sheet, bar_room) for row in rows)]
        return lines if rows else [*lines, [], *(line((f"  {text}", DIM)) for text in _why_empty(place))]

    def _headings(self, place: Place, sheet: Sheet) -> Line:
        table, pieces = sheet.table, line(" ")
        for column in self.shown:
            is_sorted = column.name == self.sorted_by(place)
            descending = table.descending if table.sort else column.is_number != place.request.reverse
            arrow = ("▼" if descending else "▲") * is_sorted
            title = arrow + column.heading if column.is_number else column.heading + arrow
            pieces += line((fit(title, column.width, right=column.is_number), KEY if is_sorted else BOLD), " " * GAP)
        return pieces

    def columns_of(self, place: Place) -> list[Column]:
        return [] if place.sheet is None else _layout(place, place.sheet, self.size.width or self.app.size.width)[0]

    @staticmethod
    def sorted_by(place: Place) -> str | None:
        sort = place.request.sort or (place.sheet.table.sort if place.sheet is not None else None)
        return "delta_us" if sort == "_change" else sort

    def _row(self, row: Row, sheet: Sheet, bar_room: int) -> Line:
        pieces = line()
        for column in self.shown:
            value = row[column.name]
            text = "" if value is None else column.text(value)
            if column.name == "shapes" and len(text) > column.width:  # the first inputs matter most
                text = text[: column.width - 1] + "…"
            text = fit(text, column.width, right=True) if column.is_number else fit_name(text, column.width)
            gap = " " * (1 if column is self.shown[-1] else GAP)
            pieces += line((text + gap, _style(column, row, column is self.shown[0])))
        share = (row[sheet.bar] or 0) / sheet.longest_bar if sheet.bar and sheet.longest_bar else 0
        style = _STATUS_STYLES.get(row.get("status", ""), ACCENT)
        return line(" ", list(Segment.simplify(pieces)), (bar(share, bar_room), style))

    def on_click(self, event: events.Click) -> None:
        if event.y > 0 and self.place:
            self.post_message(RowClicked(self.place.top + event.y - 1, event.chain > 1))
            return
        edge = 1
        for column in self.shown:
            edge += column.width + GAP
            if event.x < edge:
                self.post_message(self.HeadingClicked(column.name))
                return


def _layout(place: Place, sheet: Sheet, width: int) -> tuple[list[Column], int]:
    least_name = width * 2 // 5 if sheet.folds else 0
    return lay_out(sheet.columns, width - 2, bool(sheet.bar), place.skipped_columns, least_name)


def _style(column: Column, row: Row, is_first: bool) -> Style:
    value = row[column.name]
    if column.name in ("status", "delta_us", "delta_percent"):
        return _STATUS_STYLES[row["status"]]
    if column.name == "group":
        return tone(value)
    if column.name == "note":
        return BAD
    if column.name == "name" and "depth" in row:
        return {"python": DIM, "kernel": GOOD, "module": BOLD, "annotation": BOLD}.get(row["kind"], PLAIN)
    return DIM if (column.name in _QUIET and not is_first) or (column.is_number and value == 0) else PLAIN


def _indented(rows: list[dict[str, object]], folds: Folds, top: int, room: int) -> list[dict[str, object]]:
    """Deep stacks are shifted left and set closer, so that names keep their room."""
    depths = [int(str(row["depth"])) for row in rows]
    low, high = min(depths, default=0), max(depths, default=0)
    step = _INDENT if (high - low) * _INDENT <= room // 2 else 1
    for row, depth, number in zip(rows, depths, folds.visible[top:], strict=False):
        sign = "  " if not row["_children"] else "▾ " if number in folds.open else "▸ "
        lead = " " * min((depth - low) * step, room // 2) + sign
        row["name"] = lead + fit_name(familiar(str(row["name"])), max(room - len(lead), 1))
    return rows


def _why_empty(place: Place) -> list[str]:
    if not place.query:
        return [
            "The device is never idle between its kernels." if place.view == "gap" else "This trace has no such rows."
        ]
    reasons = ["Nothing matches the query. Press / to change it, or Esc to leave it."]
    if place.view in ("kernel", "group") and place.query.clauses("t", "n", ""):
        reasons.append("t= and n= pick the kernels that an operator launched itself; in=NAME adds its children's.")
    elif any(clause.adds for clause in place.query.clauses()):
        reasons.append("= wants the whole name, and ~ searches: t~conv. Tab completes.")
    return reasons
