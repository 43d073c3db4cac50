"""The dialog that asks what to export, in which format, and where to."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.widgets import Label, RadioButton, RadioSet, Static

from proftui.analysis.tables import Display
from proftui.errors import Error, InputError, UsageError
from proftui.export.files import destinations, refuse_to_replace
from proftui.export.formats import FILE_FORMATS, PAGE_FORMATS, format_of
from proftui.formatting import pluralize, shared_start
from proftui.parsers.io.compression import SUFFIX
from proftui.tui.panes.table_model import TableModel
from proftui.tui.screens.dialogs import Dialog, Question
from proftui.tui.styles import BAD, DIM
from proftui.tui.widgets.drawing import as_text, line
from proftui.tui.widgets.text_input import TextInput

_FORMATS = list(FILE_FORMATS)
_LISTED = 8
_TRACE_SUFFIXES = re.compile(rf"({SUFFIX}|\.(json|csv|txt|sqlite|db|pt|trace))+$")


@dataclass(frozen=True)
class Export:
    path: str = ""
    format: str = "csv"
    everything: bool = False

    @property
    def is_page(self) -> bool:
        return self.everything and self.format in PAGE_FORMATS


class _Choice(RadioSet, inherit_bindings=False):
    """Left and right choose at once, since Enter writes the file."""

    BINDINGS: ClassVar[list[BindingType]] = [("left,h", "choose(-1)"), ("right,l,space", "choose(1)")]

    def __init__(self, labels: Sequence[str], chosen: int, stepping: Callable[[], None] = lambda: None) -> None:
        self._stepping = stepping
        self.buttons = [RadioButton(label, index == chosen, compact=True) for index, label in enumerate(labels)]
        super().__init__(*self.buttons, compact=True)

    def press(self, index: int) -> None:
        self.buttons[index % len(self.buttons)].value = True

    def action_choose(self, step: int) -> None:
        self._stepping()
        self.press(self.pressed_index + step)


class ExportScreen(Dialog[Export]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("up", "app.focus_previous"),
        ("down", "app.focus_next"),
        Binding("enter", "submit", priority=True),
        Binding("tab", "complete", priority=True),
    ]

    def __init__(
        self, model: TableModel, inputs: Sequence[str], failed: Export | None = None, problem: str = ""
    ) -> None:
        """`failed` and `problem` are an export to try again, and what went wrong with it."""
        super().__init__()
        dataset = model.state.dataset
        usual = Export(format="html", everything=True) if model.view.display is Display.SUMMARY else Export()
        self._view, self._views = model.view.name, model.state.available_views
        self._inputs, self._problem = inputs, problem
        title = Path(dataset.arguments[0]).name if dataset.has_baseline else dataset.title
        self._stem = re.sub(r"[^\w.]+", "-", _TRACE_SUFFIXES.sub("", title)).strip("-.")[:100] or "trace"
        self._export = failed or replace(usual, path=self._suggest(usual))
        scopes = f"this table ({pluralize(len(model.table), 'row')})", self._name_everything(self._export)
        self._path, self._note = TextInput(self._export.path), Static(classes="note")
        self._format, self._scope = (
            _Choice(list(FILE_FORMATS.values()), _FORMATS.index(self._export.format)),
            _Choice(scopes, self._export.everything, self._prefer_workbook),
        )

    def _suggest(self, export: Export) -> str:
        what = "report" if export.is_page else "views" if export.everything else self._view
        return f"{self._stem}-{what}.{export.format}"

    def _name_everything(self, export: Export) -> str:
        return "a report of one page" if export.format in PAGE_FORMATS else f"all {len(self._views)} views"

    def compose(self) -> ComposeResult:
        fields = (("Path", self._path), ("Format", self._format), ("Rows", self._scope))
        rows = (HorizontalGroup(Label(label), field, classes="field") for label, field in fields)
        yield self.box(
            "Export",
            *rows,
            self._note,
            keys=[("Enter", "write"), ("Tab", "complete"), ("↑ ↓", "field"), ("← →", "choose"), ("Esc", "cancel")],
        )

    def on_mount(self) -> None:
        self._path.cursor_position = len(self._path.value)
        self._change(self._export)

    def _change(self, export: Export) -> None:
        self._problem, self._export = self._problem if export == self._export else "", export
        if self._path.value != export.path:
            self._path.set_text(export.path)
        self._scope.buttons[1].label = self._name_everything(export)
        many = "a file for each view, " if len(self._destinations()) > 1 else ""
        note = (self._problem, BAD) if self._problem else (f"{many}in {_folder_of(self._expanded)}", DIM)
        self._note.update(as_text(line(note)))

    def on_input_changed(self) -> None:
        if (path := self._path.value) != self._export.path:
            export = replace(self._export, path=path)
            if "." in os.path.basename(path):
                with suppress(UsageError):  # the extension may be half typed
                    export = replace(export, format=format_of(path))
            self._change(export)
            self._format.press(_FORMATS.index(self._export.format))

    def action_complete(self) -> None:
        """Complete the path before the cursor as far as its candidates agree, and list them."""
        if not self._path.has_focus:
            self.focus_next()
            return
        folder, typed = os.path.split(before := self._path.value[: self._path.cursor_position])
        names = []
        with suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder) or ".") as entries:
            names = sorted(
                f"{each.name}/" if each.is_dir() else each.name for each in entries if each.name.startswith(typed)
            )
        names = [name for name in names if typed or not name.startswith(".")]
        if len(shared := shared_start(names)) > len(typed):
            self._path.replace(shared, len(before) - len(typed), len(before))
        else:
            listed = "  ".join(names[:_LISTED])
            if len(names) > _LISTED:
                listed += "  …"
            self._note.update(as_text(line((listed or "No name here begins like that.", DIM))))

    def _prefer_workbook(self) -> None:
        """One file suits all the views best, unless the user has chosen a name or a format."""
        if self._export == Export(self._suggest(Export())):
            self._format.press(_FORMATS.index("xlsx"))

    def on_radio_set_changed(self) -> None:
        old = self._export
        new = Export(old.path, _FORMATS[self._format.pressed_index], bool(self._scope.pressed_index))
        if old.path == self._suggest(old):
            new = replace(new, path=self._suggest(new))
        elif new.format != old.format:
            new = replace(new, path=f"{os.path.splitext(old.path)[0]}.{new.format}")
        self._change(new)

    @property
    def _expanded(self) -> str:
        return os.path.expanduser(self._export.path.strip())

    def _destinations(self) -> list[str]:
        views = self._views if self._export.everything else [self._view]
        return destinations(self._expanded, self._export.format, views)

    def action_submit(self) -> None:
        paths, export = self._destinations(), replace(self._export, path=self._expanded)
        try:
            if not export.path or any(map(os.path.isdir, paths)):
                raise InputError("Give the name of a file.")
            format_of(export.path)  # which refuses an extension that names no format
            if not os.path.isdir(os.path.dirname(export.path) or os.curdir):
                raise InputError(f"{export.path}: cannot write: there is no such folder; choose another path")
            for path in paths:
                refuse_to_replace(path, self._inputs)
        except Error as error:
            self._problem = str(error)
            self._change(self._export)
            return

        def answered(overwrite: bool | None) -> None:
            if overwrite:
                self.dismiss(export)

        if existing := [path for path in paths if os.path.lexists(path)]:
            others = f" and {len(existing) - 1} more exist" if existing[1:] else " exists"
            question = Question("Export", f"{existing[0]}{others}. Overwrite?", "overwrite", "keep it")
            self.app.push_screen(question, answered)
        else:
            self.dismiss(export)


def _folder_of(path: str) -> str:
    try:
        return os.path.abspath(os.path.dirname(path))
    except FileNotFoundError:
        return "the current folder, which has been removed"
