"""The widget that every pane is: it paints lines, and only those that changed reach the terminal."""

from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from proftui.tui.paint import Line, clip


class RowClicked(Message):
    def __init__(self, row: int, twice: bool) -> None:
        super().__init__()
        self.row, self.twice = row, twice


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, name: str) -> None:
        super().__init__(id=name)
        self._painted: list[Line] = []

    def paint(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        if not self.display or width < 1 or height < 1:
            return
        before, lines = self._painted, self.paint(width, height)[:height]
        self._painted = [clip(line, width) for line in lines + [[]] * (height - len(lines))]
        for y, line in enumerate(self._painted):
            if y >= len(before) or line != before[y]:
                same = _shared_start(line, before[y]) if y < len(before) else 0
                self.refresh(Region(same, y, width - same, 1))

    def on_resize(self) -> None:
        self._painted = []
        self.redraw()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        return Strip(clip(self._painted[y], width), width) if y < len(self._painted) else Strip.blank(width)


def _shared_start(new: Line, old: Line) -> int:
    cells = 0
    for ours, theirs in zip(new, old, strict=False):
        if ours != theirs:
            break
        cells += ours.cell_length
    return cells
