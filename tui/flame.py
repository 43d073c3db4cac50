"""The tree as a flame graph, callers on top."""

from textual import events
from textual.message import Message

from proftui.tui.canvas import Canvas
from proftui.tui.folds import Folds
from proftui.tui.paint import CURSOR, DIM, SELECTED, Line, block_label, line, tone
from proftui.tui.place import Place

Block = tuple[int | None, float, float]
"""A row of the tree, its left edge and its width."""


class Flame(Canvas):
    class BlockClicked(Message):
        def __init__(self, row: int) -> None:
            super().__init__()
            self.row = row

    def __init__(self) -> None:
        super().__init__("flame")
        self.place: Place | None = None
        self._levels: list[list[Block]] = []

    def paint(self, width: int, height: int) -> list[Line]:
        place, self._levels = self.place, []
        if not place or not place.sheet or not (folds := place.sheet.folds):
            return [[], line(("  Nothing matches the query.", DIM))]
        selected, names = folds.visible[place.cursor], place.sheet.table.rows["name"]
        path = _path(folds, selected)
        root = place.flame_root if place.flame_root in path else None
        level: list[Block] = [(root, 1.0, width - 2.0)]
        level = level if root is not None else _below(folds, level)
        lines: list[Line] = []
        depth = len(path) - 1 - (path.index(root) if root is not None else 0)
        while level and len(lines) < max(height, depth + height // 3):
            row_line, x = line(), 0
            for row, start, size in level:
                left, right = max(round(start), x), round(start + size)
                if row is not None and (right > left or row == selected):
                    name = names[row]
                    style = SELECTED if row == selected else tone(name) + CURSOR
                    text = (">" if row == selected else "▏") + block_label(name, right - left - 1)
                    row_line += line(" " * (left - x), (text, style))
                    x = max(right, left + 1)
            lines.append(row_line)
            self._levels.append(level)
            level = [block for block in _below(folds, level) if block[2] >= 0.5 or block[0] in path]
        top = max(0, depth + height // 3 - height)
        del self._levels[:top]
        return lines[top:]

    def on_click(self, event: events.Click) -> None:
        for row, start, size in self._levels[event.y] if event.y < len(self._levels) else ():
            if row is not None and round(start) <= event.x < round(start + size):
                self.post_message(self.BlockClicked(row))


def _path(folds: Folds, row: int | None) -> list[int]:
    path = []
    while row is not None:
        path.append(row)
        row = folds.parents[row]
    return path[::-1]


def _below(folds: Folds, level: list[Block]) -> list[Block]:
    """The children of each (row, start, width), side by side beneath it."""
    blocks: list[Block] = []
    for row, start, size in level:
        children = folds.children.get(row, [])
        whole = max(0 if row is None else folds.shares[row], sum(folds.shares[child] for child in children))
        for child in children:
            blocks.append((child, start, size * folds.shares[child] / whole if whole else 0))
            start += blocks[-1][2]
    return blocks
