"""Asks what to export, in which format, and where to."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from proftui.errors import InputError
from proftui.export.files import destinations, refuse_inputs
from proftui.export.formats import FILE_FORMATS, format_of
from proftui.parsers.decoding import SUFFIX
from proftui.tui.dialogs import Dialog
from proftui.tui.editor import Editor
from proftui.tui.paint import BAD, BOLD, CHOSEN, DIM, KEY, PLAIN, Line, fit, hints, line, wrap

_PATH, _FORMAT, _SCOPE = range(3)
_LABELS = ("CSV", "TSV", "JSON", "Markdown", "XLSX")
_TRACE_SUFFIXES = re.compile(rf"({SUFFIX}|\.(json|csv|txt|sqlite|db|pt|trace))+$")


@dataclass(frozen=True)
class Export:
    path: str
    format: str
    everything: bool


class ExportDialog(Dialog):
    title = "Export"

    def __init__(
        self,
        title: str,
        view: str,
        rows: int,
        views: Sequence[str],
        inputs: Sequence[str],
        chosen: Callable[[Export], object],
    ) -> None:
        self._view, self._rows, self._views, self._inputs, self._chosen = view, rows, views, inputs, chosen
        self._stem = (
            re.sub(r"[^\w.]+", "-", _TRACE_SUFFIXES.sub("", title.partition(" vs ")[0])).strip("-.")[:100] or "trace"
        )
        self._field, self._format, self._everything = _PATH, "csv", False
        self._path = Editor(self._suggestion)
        self._problem = ""
        self._in_the_way: list[str] = []

    @property
    def _suggestion(self) -> str:
        return f"{self._stem}-{'views' if self._everything else self._view}.{self._format}"

    def paint(self, width: int, height: int) -> list[Line]:
        def row(field: int, label: str, content: Line) -> Line:
            return line((f"> {label:<8}", KEY) if field == self._field else f"  {label:<8}", content)

        def choices(labels: Sequence[str], chosen: int) -> Line:
            return line(
                *((f"[{text}]", CHOSEN) if n == chosen else (f" {text} ", PLAIN) for n, text in enumerate(labels))
            )

        scopes = (
            f"this table ({self._rows:,} row{'s' * (self._rows != 1)})",
            f"all {len(self._views)} views",
        )
        lines = [
            row(
                _PATH,
                "Path",
                self._path.draw(width - 10) if self._field == _PATH else line(fit(self._path.text, width - 10)),
            ),
            row(_FORMAT, "Format", choices(_LABELS, FILE_FORMATS.index(self._format))),
            row(_SCOPE, "Rows", choices(scopes, self._everything)),
        ]
        keys = [("Enter", "write"), ("↑ ↓", "field"), ("← →", "choose"), ("Esc", "cancel")]
        if self._in_the_way:
            others = f" and {len(self._in_the_way) - 1} more exist" if self._in_the_way[1:] else " exists"
            note = [line((text, BOLD + BAD)) for text in wrap(f"{self._in_the_way[0]}{others}. Overwrite?", width)]
            keys = [("y", "overwrite"), ("n", "keep it")]
        elif self._problem:
            note = [line((text, BAD)) for text in wrap(self._problem, width)]
        else:
            many = "a file for each view, " if len(self._destinations()) > 1 else ""
            note = [line((fit(f"{many}in {_folder_of(self._expanded)}", width), DIM))]
        return [*lines, [], *note[: max(height - 5, 1)], hints(keys, width)]

    @property
    def _expanded(self) -> str:
        return os.path.expanduser(self._path.text.strip())

    def _destinations(self) -> list[str]:
        return destinations(self._expanded, self._format, self._views if self._everything else [self._view])

    def failed(self, problem: str) -> None:
        self._problem, self.is_open = problem, True

    def press(self, key: str) -> None:
        self._problem = ""
        if self._in_the_way:
            if key in ("y", "Y"):
                self._write()
            elif key in ("n", "N", "escape", "backspace", "q"):
                self._in_the_way = []
        elif key == "escape":
            self.is_open = False
        elif key == "enter":
            self._submit()
        elif key in ("up", "down", "tab", "shift+tab"):
            self._field = (self._field + (1 if key in ("down", "tab") else -1)) % 3
        elif self._field == _PATH:
            self._path.press(key)
            self._format = format_of(self._path.text) if "." in os.path.basename(self._path.text) else self._format
        elif key in ("left", "right", "space", "h", "l"):
            self._choose(-1 if key in ("left", "h") else 1)

    def _choose(self, step: int) -> None:
        is_suggested = self._path.text == self._suggestion
        if self._field == _SCOPE:
            self._everything = not self._everything
            if is_suggested:
                self._format = "xlsx" if self._everything and self._format == "csv" else self._format
        else:
            self._format = FILE_FORMATS[(FILE_FORMATS.index(self._format) + step) % len(FILE_FORMATS)]
            self._path.set(f"{os.path.splitext(self._path.text)[0]}.{self._format}")
        if is_suggested:
            self._path.set(self._suggestion)

    def _submit(self) -> None:
        paths = self._destinations()
        try:
            if not self._expanded or any(map(os.path.isdir, paths)):
                raise InputError("Give the name of a file.")
            for path in paths:
                refuse_inputs(path, self._inputs)
        except InputError as error:
            self._problem = str(error)
            return
        self._in_the_way = [path for path in paths if os.path.lexists(path)]
        if not self._in_the_way:
            self._write()

    def _write(self) -> None:
        self._in_the_way, self.is_open = [], False
        self._chosen(Export(self._expanded, self._format, self._everything))


def _folder_of(path: str) -> str:
    try:
        return os.path.abspath(os.path.dirname(path))
    except FileNotFoundError:
        return "the current folder, which has been removed"
