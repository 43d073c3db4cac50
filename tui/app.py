"""The app: its first frame, loading, and the routing of keys.

Nothing here imports polars. The first frame is drawn while the loading thread does that.
"""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.filter import LineFilter

from proftui.errors import ChoiceError, Error
from proftui.export.display import safe
from proftui.parsers.source import Progress
from proftui.tui.background import Background
from proftui.tui.dialogs import EntryClicked, Menu
from proftui.tui.lobby import Lobby
from proftui.tui.session import Session
from proftui.tui.terminal import AsciiOnly

if TYPE_CHECKING:
    from proftui.analysis.request import Request
    from proftui.analysis.view import Subject
    from proftui.tui.browser import Browser
    from proftui.tui.place import Place

_PROGRESS_SECONDS = 0.2
_LONGEST_PASTE = 10_000


class Opener(Protocol):
    def __call__(self, picked: str | None, progress: Progress) -> "tuple[Subject, Request]":
        """Open what the user named, or the trace that they picked from it."""


@dataclass(frozen=True)
class Settings:
    title: str
    ascii_only: bool = False
    groups_file: str | None = None
    other_inputs: tuple[str, ...] = ()


class ProftuiApp(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(self, opener: Opener, settings: Settings) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.browser: Browser | None = None
        self.failure: Error | None = None
        self.session = Session(self._leave, settings.groups_file, list(settings.other_inputs))
        self._opener, self._settings = opener, settings
        self._lobby, self._loader = Lobby(), Background(self, self._not_opened)
        self._picker: Menu | None = None
        self._early_keys: list[str] = []
        self._ascii = [AsciiOnly()] if settings.ascii_only else []

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def compose(self) -> ComposeResult:
        yield self._lobby

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_PROGRESS_SECONDS, self._lobby.redraw, pause=True)
        self._lobby.begin(self._settings.title)
        # Textual does not repaint after Ctrl+Z and `fg` unless the size has changed.
        self.app_resume_signal.subscribe(self, lambda _: self.screen.refresh(layout=True))

    def _fatal_error(self) -> None:
        """A bug's traceback, without Textual's pages of local variables."""
        self.panic(Text("\n".join(map(safe, traceback.format_exc().splitlines()))))

    def on_ready(self) -> None:
        self._open(None)

    @property
    def is_settled(self) -> bool:
        """Whether nothing is being worked out, so that the screen will stay as it is."""
        if self.browser:
            return self.browser.is_mounted and self.browser.is_settled
        return self._lobby.menu is not None

    def _open(self, picked: str | None) -> None:
        def load() -> "Place":
            import proftui.tui.browser  # noqa: F401  (here, so that the UI thread need not wait for it)
            from proftui.tui.place import Place
            from proftui.tui.working_out import work_out

            subject, request = self._opener(picked, self._lobby.report)
            return work_out(Place(subject, "type" if request.sort else "summary", request))

        self._lobby.begin(Path(picked).name if picked else self._settings.title)
        self._lobby.redraw()
        self._ticker.resume()
        self._loader.start(load, self._opened)

    async def _opened(self, first: "Place") -> None:
        from proftui.tui.browser import Browser

        self._ticker.pause()
        self.browser = Browser(first, self.session)
        with self.batch_update():
            self._lobby.display = False
            await self.mount(self.browser)
        self._take_early_keys()

    def _not_opened(self, error: Error) -> None:
        self._ticker.pause()
        if isinstance(error, ChoiceError):
            from proftui.tui.picker import picker

            self._picker, self.session.has_list = picker(error.choices, self._open), True
            self.session.inputs += [found.path for found in error.choices]
            self._show_picker(self._picker)
            self._take_early_keys()
        elif self._picker:
            self._early_keys.clear()
            self._show_picker(self._picker, str(error))
        else:
            self.failure = error
            self.exit()

    def _show_picker(self, picker: Menu, problem: str = "") -> None:
        picker.is_open = True
        self._lobby.menu, self._lobby.problem, self._lobby.display = picker, problem, True
        self._lobby.redraw()

    def _leave(self) -> None:
        if self._picker and self.browser:
            self.browser.remove()
            self.browser = None
            self._show_picker(self._picker)
        else:
            self.exit()

    def _take_early_keys(self) -> None:
        early, self._early_keys = self._early_keys, []
        for key in early:
            self._press(key)

    def on_entry_clicked(self, _: EntryClicked) -> None:
        self._press("enter")

    async def on_event(self, event: events.Event) -> None:
        """Keys are taken here, one by one in order, and not through focus and bubbling."""
        if isinstance(event, events.Key):
            if event.key.startswith("alt+") and event.is_printable:  # Esc and a letter, arriving together
                self._press("escape")
            self._press(_name_of(event))
        elif isinstance(event, events.Paste):
            if self.browser and self.browser.takes_text:
                self.browser.press(*(c if c.isprintable() else " " for c in event.text.strip()[:_LONGEST_PASTE]))
        else:
            await super().on_event(event)

    def _press(self, key: str) -> None:
        if key in ("ctrl+c", "ctrl+q"):
            self.exit()
        elif key == "ctrl+z":
            self.action_suspend_process()
        elif self.browser:
            self.browser.press(key)
        elif menu := self._lobby.menu:
            is_quit = key == "q" and not menu.typed
            menu.press("escape" if is_quit else key)
            if menu is self._lobby.menu and not menu.is_open:
                self.exit()
            self._lobby.redraw()
        elif key == "q" and not {"/", ":", "e"} & set(self._early_keys):  # after these, q is a letter
            self.exit()
        else:
            self._early_keys.append(key)


def _name_of(event: events.Key) -> str:
    return event.character if event.is_printable and event.character and event.key != "space" else event.key
