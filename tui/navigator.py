"""The history of the drill-down, and the work that prepares its next level."""

from collections.abc import Callable
from typing import TypeVar

from rich.style import Style
from textual.message_pump import MessagePump

from proftui.errors import Error
from proftui.tui.key_queue import WorkFailed
from proftui.tui.state import Model, ViewState
from proftui.tui.styles import BAD, BOLD, GOOD
from proftui.tui.worker import LatestOnlyWorker

T = TypeVar("T")
SLOW_SECONDS = 0.3


class Navigator:
    """Panes and the query bar move through this. The present rows stay on screen until the next are ready."""

    def __init__(
        self, first: Model, owner: MessagePump, prepare: Callable[..., Model], changed: Callable[[], None]
    ) -> None:
        self.history, self.prepare, self.changed = [first], prepare, changed
        self.worker, self._owner = LatestOnlyWorker(owner, self._failed), owner
        self.pending: ViewState | None = None
        """The state that is being prepared to replace the top level. Other work cannot be overtaken by a key."""
        self.is_typing = False
        self._is_going_deeper = False
        self.status = _warnings(first), BOLD

    @property
    def model(self) -> Model:
        return self.history[-1]

    @property
    def state(self) -> ViewState:
        return self.pending or self.model.state

    @property
    def takes_clicks(self) -> bool:
        return not (self.is_typing or self.worker.busy)

    def go(self, state: ViewState) -> None:
        """Replace the top level."""
        previous = self.model if self.model.state.view is state.view and self.model.is_whole else None
        self.wait_for(lambda: self.prepare(state, previous), self.show)
        self.pending = state
        self.changed()

    def push(self, prepare: Callable[[], Model]) -> None:
        """Go one level deeper."""
        self.wait_for(prepare, lambda model: self.show(model, deeper=True))
        self._is_going_deeper = True

    def wait_for(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Run `work` off the UI thread, and then `done` on it. Keys wait meanwhile."""

        def finish(result: T) -> None:
            done(result)
            self.changed()

        self.cancel()
        self.worker.start(work, finish)
        self._owner.set_timer(SLOW_SECONDS * 1.1, self.show_if_waiting)

    def show_if_waiting(self) -> None:
        if self.worker.busy:
            self.changed()

    def show(self, model: Model, deeper: bool = False) -> None:
        self.cancel()
        self.history[len(self.history) - (not deeper) :] = [model]
        self.status = self.status if self.status[0] else (_warnings(model), BOLD)

    def cancel(self) -> None:
        self.worker.cancel()
        self.pending, self._is_going_deeper = None, False

    def back(self) -> bool:
        """Leave the top level, or the one that is being prepared below it. Return False if there is none."""
        if not self._is_going_deeper:
            if len(self.history) == 1:
                return False
            self.history.pop()
        self.cancel()
        return True

    def show_status(self, text: str, style: Style = GOOD) -> None:
        """Show a message in the status line, until the next action."""
        self.status = text, style
        self.changed()

    def _failed(self, error: Error) -> None:
        self.cancel()
        self._owner.post_message(WorkFailed())
        self.show_status(str(error).removeprefix(f"{self.state.dataset.title}: "), BAD)


def _warnings(model: Model) -> str:
    return f"Warning: {'; '.join(model.warnings)}" if model.warnings else ""
