"""The tree as a flame graph, callers on top."""

from rich.style import Style

from proftui.tui.canvas import Canvas
from proftui.tui.folds import Folds
from proftui.tui.paint import CURSOR, DIM, Line, block_label, line, tone
from proftui.tui.place import Place

_SELECTED = Style(reverse=True, bold=True, underline=True)


class Flame(Canvas):
    def __init__(self) -> None:
        super().__init__("flame")
        self.place: Place | None = None

    def paint(self, width: int, height: int) -> list[Line]:
        place = self.place
        if not place or not place.sheet or not (folds := place.sheet.folds):
            return [[], line(("  Nothing matches the query.", DIM))]
        selected, names = folds.visible[place.cursor], place.sheet.table.rows["name"]
        path = _path(folds, selected)
        root = place.flame_root if place.flame_root in path else None
        level = [(root, 1.0, width - 2.0)]
        level = level if root is not None else _below(folds, level)
        lines: list[Line] = []
        depth = len(path) - 1 - (path.index(root) if root is not None else 0)
        while level and len(lines) < max(height, depth + height // 3):
            row_line, x = line(), 0
            for row, start, size in level:
                left, right = max(round(start), x), round(start + size)
                if row is not None and (right > left or row == selected):
                    name = names[row]
                    style = _SELECTED if row == selected else tone(name) + CURSOR
                    text = (">" if row == selected else "▏") + block_label(name, right - left - 1)
                    row_line += line(" " * (left - x), (text, style))
                    x = max(right, left + 1)
            lines.append(row_line)
            level = [block for block in _below(folds, level) if block[2] >= 0.5 or block[0] in path]
        return lines[max(0, depth + height // 3 - height) :]


def _path(folds: Folds, row: int | None) -> list[int]:
    path = []
    while row is not None:
        path.append(row)
        row = folds.parents[row]
    return path[::-1]


def _below(folds: Folds, level: list[tuple[int | None, float, float]]) -> list[tuple[int | None, float, float]]:
    """The children of each (row, start, width), side by side beneath it."""
    blocks: list[tuple[int | None, float, float]] = []
    for row, start, size in level:
        children = folds.children.get(row, [])
        whole = max(0 if row is None else folds.shares[row], sum(folds.shares[child] for child in children))
        for child in children:
            blocks.append((child, start, size * folds.shares[child] / whole if whole else 0))
            start += blocks[-1][2]
    return blocks
