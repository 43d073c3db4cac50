"""Takes figures out of the app: into a file, onto the clipboard, or as the command that prints them."""

from textual.screen import Screen

from proftui.analysis.query import Request
from proftui.analysis.tables import Output
from proftui.errors import Error, InputError
from proftui.export import files, text
from proftui.export.command import command_for, shell_line
from proftui.formatting import pluralize
from proftui.tui.navigator import Navigator
from proftui.tui.panes.table_model import TableModel
from proftui.tui.screens.dialogs import TextDialog
from proftui.tui.screens.export import Export, ExportScreen
from proftui.tui.session import Session
from proftui.tui.state import Model
from proftui.tui.styles import BAD, DIM
from proftui.tui.terminal import copy_through_tmux
from proftui.tui.worker import LatestOnlyWorker


class Sharing:
    def __init__(self, screen: Screen[None], navigator: Navigator, session: Session) -> None:
        self._screen, self._navigator, self._session = screen, navigator, session
        self.writer = LatestOnlyWorker(screen, self._not_written)

    @property
    def _inputs(self) -> list[str]:
        return [path for model in self._navigator.history for path in model.state.dataset.paths] + self._session.inputs

    def export(self) -> None:
        if not (model := self._navigator.model).is_whole:
            self._navigator.show_status("The summary is not worked out yet: press 0.", DIM)
        elif not isinstance(model, TableModel):
            self._navigator.show_status("A timeline is no table: press 3 for these events as steps, then e.", DIM)
        elif self.writer.busy:
            self._navigator.show_status("The last export is still being written.", DIM)
        else:
            self._exported = model
            self._screen.app.push_screen(ExportScreen(model, self._inputs), self._start)

    def _start(self, export: Export | None) -> None:
        if export:
            self._export, inputs = export, self._inputs
            self.writer.start(lambda: self._write(self._exported, export, inputs), self._navigator.show_status)
            self._navigator.show_status(f"Writing {export.path}…", DIM)

    def _write(self, model: TableModel, export: Export, inputs: list[str]) -> str:
        try:
            return (self._write_page if export.is_page else self._write_tables)(model, export, inputs)
        except BrokenPipeError:
            raise InputError(f"{export.path}: cannot write: nothing reads this pipe any more") from None

    def _write_page(self, model: TableModel, export: Export, inputs: list[str]) -> str:
        dataset = model.state.dataset
        request = Request(model.state.query, model.state.request.measure)
        command = f"{command_for(dataset, None, request, self._session.groups_file)} {shell_line(['-o', export.path])}"
        pieces, _ = files.one_page(dataset, request, export.format, command)
        files.save_text(export.path, pieces, inputs)
        self._session.written.append(export.path)
        return f"Wrote the report to {export.path}"

    def _write_tables(self, model: TableModel, export: Export, inputs: list[str]) -> str:
        dataset, request, table = model.state.dataset, model.state.request, model.table
        outputs, warnings = (
            files.every_view(dataset, request) if export.everything else ([table.output()], table.warnings)
        )
        about = files.About(dataset.paths, str(request.query), self._command(model), [*dataset.warnings, *warnings])
        paths = files.save(export.path, export.format, outputs, inputs=inputs, about=about)
        self._session.written += paths
        what = pluralize(len(outputs), "view") if export.everything else pluralize(len(table), "row")
        return f"Wrote {what} to {paths[0]}" + (" and its siblings" if len(paths) > 1 else "")

    def _not_written(self, error: Error) -> None:
        if self._screen.is_active and not self._navigator.is_typing:
            again = ExportScreen(self._exported, self._inputs, self._export, str(error))
            self._screen.app.push_screen(again, self._start)
        self._navigator.show_status(str(error), BAD)

    def copy_selected(self) -> None:
        if isinstance(model := self._navigator.model, TableModel) and model.length:
            row = Output(model.view, model.table.public(model.window(model.cursor, 1)))
            self._copy("".join(text.pieces(row, "tsv")), "the row, with its headings")
        elif model.selected:
            self._copy(model.selected.name, "the name")

    def _command(self, model: Model) -> str:
        state = model.state
        # A timeline is no table, but its events are.
        view = state.view.name if state.view.name in state.dataset.views else "step" if model.profile else "rank"
        return command_for(state.dataset, view, state.request, self._session.groups_file)

    def show_command(self) -> None:
        self._copy(command := self._command(self._navigator.model), "the command")
        self._screen.app.push_screen(TextDialog.of_paragraphs("This table, as a command", [command]))

    def _copy(self, content: str, what: str) -> None:
        self._screen.app.copy_to_clipboard(content)
        copy_through_tmux(content)
        self._navigator.show_status(f"Copied {what}, if the terminal allows it (OSC 52).")
