"""Actions that take figures out of the app: export, copy, and the equivalent command."""

import shlex
from typing import TYPE_CHECKING

from proftui.analysis.numbers import say_count
from proftui.errors import Error, InputError
from proftui.export import files, text
from proftui.export.display import safe
from proftui.tui import dialogs
from proftui.tui.actions import Actions
from proftui.tui.background import Background
from proftui.tui.export_dialog import Export, ExportDialog
from proftui.tui.paint import BAD, DIM
from proftui.tui.place import TIMELINE, Place
from proftui.tui.terminal import copy_through_tmux

if TYPE_CHECKING:
    from proftui.tui.browser import Browser


def command_for(place: Place, groups_file: str | None) -> str:
    request, subject = place.request, place.subject
    words = ["proftui", *subject.arguments, "--view", "step" if place.view == TIMELINE else place.view]
    if query := str(request.query):
        words += [f"--query={query}"] if query.startswith("-") else ["-q", query]
    words += ["--measure", request.measure] if request.measure and request.measure != subject.measures[0] else []
    words += ["--sort", request.sort] if request.sort else []
    words += ["--reverse"] * request.reverse + (["--groups", groups_file] if groups_file else [])
    return shlex.join(words)


class ShareActions(Actions):
    def __init__(self, browser: "Browser") -> None:
        super().__init__(browser)
        self._writer = Background(browser, self._export_failed)
        self._dialog: ExportDialog | None = None

    @property
    def is_busy(self) -> bool:
        return self._writer.busy

    def export(self, _: int) -> None:
        place, session = self.place, self.browser.session
        if place.view == TIMELINE or place.sheet is None:
            self.browser.say("A timeline is no table: press 3 for these events as steps, then e.", DIM)
            return
        if self._writer.busy:
            self.browser.say("The last export is still being written.", DIM)
            return
        subject, table = place.subject, place.sheet.table
        inputs = [path for level in self.browser.places for path in level.subject.paths]
        inputs += session.inputs

        def write(export: Export) -> str:
            frames, notes = (
                files.every_view(subject, place.request)
                if export.everything
                else ({table.view: table.frame()}, list(table.notes))
            )
            try:
                files.save(export.path, export.format, frames, inputs=inputs, warnings=subject.warnings + notes)
            except BrokenPipeError:
                raise InputError(f"{export.path}: cannot write: nothing reads this pipe any more") from None
            paths = files.destinations(export.path, export.format, list(frames))
            session.written += paths
            what = say_count(len(frames), "view") if export.everything else say_count(len(table), "row")
            return f"Wrote {what} to {paths[0]}" + " and its siblings" * (len(paths) > 1)

        def start(export: Export) -> None:
            self._writer.start(lambda: write(export), self.browser.say)
            self.browser.say(f"Writing {export.path}…", DIM)

        self._dialog = ExportDialog(subject.title, table.view, len(table), subject.views, inputs, start)
        self.browser.open(self._dialog)

    def _export_failed(self, error: Error) -> None:
        if self._dialog and not self.browser.takes_text:
            self._dialog.failed(str(error))
            self.browser.open(self._dialog)
        self.browser.say(str(error), BAD)

    def copy_row(self, _: int) -> None:
        place = self.place
        if place.view == TIMELINE and place.viewport and place.viewport.mark:
            self._copy(place.viewport.mark.name, "the name")
        elif place.sheet:
            row = place.sheet.table.public(place.sheet.window(place.cursor, 1))
            self._copy("".join(text.pieces(row, "tsv")), "the row, with its headings")

    def show_command(self, _: int) -> None:
        command = command_for(self.place, self.browser.session.groups_file)
        self._copy(safe(command), "the command")
        self.browser.open(dialogs.paragraphs("This table, as a command", [command]))

    def _copy(self, content: str, what: str) -> None:
        self.browser.app.copy_to_clipboard(content)
        copy_through_tmux(content)
        self.browser.say(f"Copied {what}, if the terminal allows it (OSC 52).")
