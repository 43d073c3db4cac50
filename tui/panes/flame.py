"""The tree as a flame graph, callers on top."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import BindingType

from proftui.analysis.views.tree import OWN_SOURCE
from proftui.formatting import format_duration, format_percent, safe, shorten
from proftui.parsers.names import strip_prefixes
from proftui.tui.panes.tree import OWN_MARK, TreeModel, TreePane, TreeState
from proftui.tui.state import Model
from proftui.tui.styles import CURSOR, DIM, SELECTED, WORK
from proftui.tui.widgets.bindings import bind, pair
from proftui.tui.widgets.drawing import Line, legend, line
from proftui.tui.widgets.names import block_label

Block = tuple[int | None, float, float]
"""A row of the tree, its left edge and its width."""


class FlamePane(TreePane):
    HELP_TITLE = "In the flame graph"
    BINDINGS: ClassVar[list[BindingType]] = [
        *bind(pair("up,k", "down,j", "climb"), "↑ ↓", "to the caller; to the costliest callee"),
        *bind(pair("left,h", "right,l", "sibling"), "← →", "to a neighbour"),
        *bind(pair("w", "s", "zoom"), "w s", "zoom in on the selection; zoom out", "zoom"),
    ]
    _levels: Sequence[list[Block]] = ()

    def accepts(self, model: Model) -> bool:
        return isinstance(model, TreeModel) and model.shows_flame

    def unhinted(self) -> set[str]:
        return super().unhinted() | {"sort_by", "fold"}

    def figures(self) -> str:
        if not (row := self.model.selected):
            return ""
        time = format_duration(1000 * (row[self.model.view.measures[self.model.table.request.measure or ""]] or 0))
        return f"{shorten(safe(strip_prefixes(row['name'])), 36)}  {time} ({format_percent(row['percent'] or 0, 100)})"

    def paint(self, width: int, height: int) -> list[Line]:
        model, tree, levels, self._levels = self.model, self.model.tree, [], ()
        if not model.length:
            return [[], line(("  Nothing matches the query.", DIM))]
        selected, names = model.branch, model.table.rows["name"]
        path = [*reversed(tree.shown_callers(selected)), selected]
        root = model.flame_root if model.flame_root in path else None
        level: list[Block] = [(root, 1.0, width - 2.0)]
        level = level if root is not None else _below(tree, level)
        lines: list[Line] = []
        kinds = set()
        height -= 1  # for the legend
        depth = len(path) - 1 - (path.index(root) if root is not None else 0)
        while level and len(lines) < max(height, depth + height // 3):
            row_line, x = line(), 0
            for row, start, size in level:
                left, right = max(round(start), x), round(start + size)
                if row is not None and (right > left or row == selected):
                    name = names[row]
                    kinds.add(kind := model.kinds[row])
                    style = SELECTED if row == selected else WORK[kind] + CURSOR
                    edge = OWN_MARK if model.table.rows[OWN_SOURCE][row] else "▏"
                    text = (">" if row == selected else edge) + block_label(name, right - left - 1)
                    row_line += line(" " * (left - x), (text, style))
                    x = max(right, left + 1)
            lines.append(row_line)
            levels.append(level)
            level = [block for block in _below(tree, level) if block[2] >= 0.5 or block[0] in path]
        top = max(0, depth + height // 3 - height)
        self._levels = levels[top : top + height]
        return [*lines[top : top + height], line(" ", legend(kinds))]

    def click_at(self, x: int, y: int, twice: bool) -> None:
        for row, start, size in self._levels[y] if y < len(self._levels) else ():
            if round(start) <= x < round(start + size):
                self.model.move_to(row)

    def action_climb(self, direction: int) -> None:
        tree, branch = self.model.tree, self.model.branch
        self.model.move_to(
            next(iter(tree.shown_callers(branch)), None) if direction < 0 else tree.hottest_child(branch)
        )

    def action_sibling(self, step: int) -> None:
        tree = self.model.tree
        siblings = tree.shown_callees(next(iter(tree.shown_callers(self.model.branch)), None))
        self.model.move_to(siblings[max(min(siblings.index(self.model.branch) + step, len(siblings) - 1), 0)])

    def action_zoom(self, direction: int) -> None:
        self.model.flame_root = self.model.branch if direction < 0 else None


def _below(tree: TreeState, level: list[Block]) -> list[Block]:
    """The children of each (row, start, width), side by side beneath it."""
    blocks: list[Block] = []
    for row, start, size in level:
        children = tree.shown_callees(row)
        whole = max(0 if row is None else tree.shares[row], sum(tree.shares[child] for child in children))
        for child in children:
            blocks.append((child, start, size * tree.shares[child] / whole if whole else 0))
            start += blocks[-1][2]
    return blocks
