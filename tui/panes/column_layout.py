"""Which of a table's columns fit on the screen, and how wide each is."""

from collections.abc import Sequence
from dataclasses import replace

from proftui.analysis.tables import View
from proftui.export.shown_columns import ShownColumn, in_reading_order

GAP = 2
_SQUEEZED_TEXT, _FAIR_TEXT, _WIDEST_TEXT = 12, 28, 70
_SQUEEZED_NAME, _FAIR_NAME = 20, 40
_CUT_HARD = 32
_BAR_ROOM = (6, 24)


def lay_out(
    columns: Sequence[ShownColumn], room: int, view: View, skip: int, least_name: int = 0
) -> tuple[list[ShownColumn], int]:
    """Return those that fit, in reading order, and the bar's width. Minor columns go before names do."""
    name, *others = columns
    room -= 1  # for the cursor's mark
    others = others[:1] + others[1 + skip :]
    wanted = {name.name: max(name.width, least_name)} | {each.name: min(each.width, _WIDEST_TEXT) for each in others}
    widths = {name.name: min(wanted[name.name], _SQUEEZED_NAME, room // 2)}
    left, major = room - widths[name.name], view.essential - 1 + any(each.tells_rows_apart for each in others)

    briefs = {column.name for column in columns if column.column.brief}  # already as short as they can be

    def widen(column: str, most: int) -> None:
        nonlocal left
        extra = max(min(wanted[column] - widths[column], most - widths[column], left), 0)
        widths[column], left = widths[column] + extra, left - extra

    def add(column: ShownColumn) -> None:
        nonlocal left
        least = column.width if column.is_number else min(column.width, _SQUEEZED_TEXT)
        if least + GAP <= left:
            widths[column.name], left = least, left - least - GAP

    for column in others[:major]:
        add(column)
    # The bar only repeats a figure, so it goes before names are cut hard.
    lacking = sum(max(min(wanted[each], _CUT_HARD) - size, 0) for each, size in widths.items())
    has_bar = bool(view.bar) and left - lacking > _BAR_ROOM[0]
    left -= (_BAR_ROOM[0] + 1) * has_bar
    for placed in widths:
        fair = min(room // (3 if placed in briefs else 4), _FAIR_TEXT)
        widen(placed, max(room // 3, _FAIR_NAME, least_name) if placed == name.name else fair)
    for column in others[major:]:
        add(column)
    for placed in widths:
        widen(placed, room)
    bar_room = max(min(_BAR_ROOM[0] + left, max(_BAR_ROOM[1], room // 6)), 0) * has_bar

    shown = in_reading_order([name, *(column for column in others if column.name in widths)])
    return [replace(column, width=widths[column.name]) for column in shown], bar_room
