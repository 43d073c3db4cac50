"""A table of the user's lines, and below it the source around the line under the cursor."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import polars as pl
from textual.app import SuspendNotSupported
from textual.binding import BindingType

from proftui.analysis.tables import Display, Unit
from proftui.errors import Error
from proftui.formatting import format_bytes, format_duration
from proftui.parsers.names.frames import Place, place_of
from proftui.tui.panes.table import TablePane
from proftui.tui.panes.table_model import TableModel
from proftui.tui.source_files import edit, find_source, read_source
from proftui.tui.styles import ACCENT, BAD, BOLD, CURSOR, DIM, PLAIN
from proftui.tui.widgets.bindings import bind
from proftui.tui.widgets.drawing import Line, fit, line, titled_rule

_SHORTEST_WITH_SOURCE = 12
_FIGURE = 10
_WRITERS: dict[Unit, Callable[[float], str]] = {
    Unit.SUM_US: lambda time: format_duration(1000 * time),
    Unit.BYTES: format_bytes,
}


class SourceModel(TableModel):
    def complete(self, previous: Any) -> None:
        self.folders = self.source.source_folders()
        self.headings, self.margins = self._margins()

    def _margins(self) -> tuple[list[str], dict[Place, list[str]]]:
        """Give the headings of the source's margin, and each line's figures."""
        rows = self.table.rows
        figures = [column for column in self.view.columns if column.additive and column.unit in _WRITERS]
        columns = [column for column in figures if rows[column.name].sum()]
        sums: dict[Place, list[float]] = {}
        for source, *values in rows.group_by("source").agg(pl.col(column.name).sum() for column in columns).iter_rows():
            if place := place_of(source):
                sums[place] = [a + b for a, b in zip(values, sums.get(place, [0] * len(columns)), strict=True)]
        margins = {
            place: [_WRITERS[column.unit](value) if value else "" for column, value in zip(columns, own, strict=True)]
            for place, own in sums.items()
        }
        return [column.title for column in columns], margins

    @property
    def place(self) -> Place | None:
        return place_of((self.selected or {}).get("source"))


M = TypeVar("M", bound=SourceModel)


class SourcePane(TablePane[M]):
    HELP_TITLE = "Beside your source"
    DISPLAY = Display.SOURCE
    MODEL: ClassVar[type[SourceModel]] = SourceModel
    HAS_MINI_TIMELINE = False
    BINDINGS: ClassVar[list[BindingType]] = [*bind({"E": "edit"}, "E", "open $EDITOR at this line", "edit", rank=1)]

    def paint(self, width: int, height: int) -> list[Line]:
        room = height - self.first_line
        if room < _SHORTEST_WITH_SOURCE or not any(map(self._text_of, self._files)):
            self.lines_below = 0
            return super().paint(width, height)
        table_lines = min(self.model.length + 2, room * 2 // 5)
        self.lines_below = room - table_lines
        table = super().paint(width, height)
        padding: list[Line] = [[]] * (table_lines - len(table))
        return table + padding + self._source(width, self.lines_below)

    @property
    def _files(self) -> set[str]:
        return {place.file for place in self.model.margins}

    def _text_of(self, file: str) -> list[str]:
        path = find_source(file, self.model.folders)
        return read_source(path) if path else []

    def _source(self, width: int, height: int) -> list[Line]:
        model = self.model
        place = model.place
        text = self._text_of(place.file) if place else []
        if not place or place.line > len(text):
            reason = f"{place.file} is not on this machine, or has changed." if place else "This row has no source."
            return [titled_rule("Source", width), line((f" {reason}", DIM))]
        first = max(min(place.line - height // 2, len(text) - height + 2), 0)
        headings = "".join(fit(heading, _FIGURE, right=True) for heading in model.headings)
        lines = [titled_rule(place.file, width), line((headings, BOLD))]
        for number, code in enumerate(text[first : first + height - 2], first + 1):
            figures = model.margins.get(Place(place.file, number), [""] * len(model.headings))
            margin = "".join(fit(figure, _FIGURE, right=True) for figure in figures)
            is_here = number == place.line
            numbered = f"{number:>5}{'>' if is_here else ' '} "
            lines.append(line((margin, ACCENT), (numbered, DIM), (code, CURSOR if is_here else PLAIN)))
        return lines

    def unhinted(self) -> set[str]:
        return super().unhinted() | (set() if any(map(self._text_of, self._files)) else {"edit"})

    def action_edit(self) -> None:
        place = self.model.place
        path = place and find_source(place.file, self.model.folders)
        if not place or not path:
            self.navigator.show_status("This row has no Python file on this machine.", BAD)
            return
        problem = None
        try:
            with self.app.suspend():
                try:
                    edit(path, place.line)
                except Error as error:  # the app must get its terminal back first
                    problem = str(error)
        except SuspendNotSupported:
            problem = "This terminal cannot be handed to an editor."
        if problem:
            self.navigator.show_status(problem, BAD)
