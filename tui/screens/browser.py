"""The main screen: the bars, the body, and the keys that apply in every pane."""

from collections.abc import Awaitable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType

from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.query import WARM, Query, Request, equals
from proftui.analysis.tables import Display, View
from proftui.analysis.views.registry import QUESTIONS, VIEW_KEYS
from proftui.analysis.views.runs import RUN
from proftui.analysis.views.summary import SUMMARY
from proftui.tui.key_queue import WaitingScreen
from proftui.tui.navigator import SLOW_SECONDS, Navigator
from proftui.tui.panes.details import DetailsPane
from proftui.tui.panes.registry import PANES, prepare
from proftui.tui.panes.summary import SummaryPreview
from proftui.tui.panes.table_model import TableModel
from proftui.tui.panes.timeline import TIMELINE, TimelineModel
from proftui.tui.panes.tree import queries_beside_tree
from proftui.tui.prefetch import LONG_TRACE_EVENTS, prefetch
from proftui.tui.screens.body import Body
from proftui.tui.screens.dialogs import Question, TextDialog, ViewMenu
from proftui.tui.screens.help import help_dialog
from proftui.tui.screens.sharing import Sharing
from proftui.tui.session import Session
from proftui.tui.state import Model, ViewState
from proftui.tui.styles import BAD, DIM
from proftui.tui.widgets import bars
from proftui.tui.widgets.bindings import bind, declared, pair
from proftui.tui.widgets.drawing import Line, line, wrap
from proftui.tui.widgets.line_widget import LineWidget
from proftui.tui.widgets.menu import Entry
from proftui.tui.widgets.query_bar import QueryBar
from proftui.tui.widgets.tabs import KEYS, has_timeline, tab_names, tabs
from proftui.tui.worker import LatestOnlyWorker

_SWITCHES = {key.replace("#", "number_sign"): f"switch_to({name!r})" for name, key in VIEW_KEYS.items()}
_PATIENCE_SECONDS = 0.06  # most tables are ready sooner, and a frame drawn meanwhile would only delay them


def first_model(dataset: Dataset, request: Request) -> Model:
    state = ViewState(dataset, dataset.views[dataset.main_table if request.sort else SUMMARY.name], request)
    is_long = dataset.profile and dataset.profile.event_count > LONG_TRACE_EVENTS
    return SummaryPreview(state) if is_long and state.view.name == SUMMARY.name else prepare(state)


def _first_with_rows(state: ViewState) -> Model:
    """Prepare the view that follows the tree, under the nearest form of the tree's query that selects something."""
    for query in queries_beside_tree(state.query):
        model = prepare(state if query == state.query else state.with_query(query))
        if not isinstance(model, TableModel) or model.length:
            break
    return model


def _why_absent(dataset: Dataset) -> str:
    if not dataset.measures:
        return "a snapshot has no times; press : for its views."
    return "it needs one trace for each rank; open their folder."


class Browser(WaitingScreen):
    HELP_TITLE, AUTO_FOCUS = "Anywhere", ""
    _is_in_action = False
    BINDINGS: ClassVar[list[BindingType]] = [
        *bind(_SWITCHES, "0-9 # C", "switch view; the query carries over", waits=False),
        *bind(pair("shift+tab", "tab", "next_tab"), "Tab", "next tab (Shift+Tab: previous)", waits=False),
        *bind({":": "choose_view"}, ":", "every view, by the question that it answers", waits=False),
        *bind({"/": "edit_query"}, "/", "filter: Tab completes, ↑ recalls, Enter keeps", "filter", rank=2, waits=False),
        *bind(
            {"escape,backspace": "back", "q": "back(True)"},
            "q Esc",
            "back; at the top, q quits and Esc clears",
            waits=False,
        ),
        *bind({"t": "timeline"}, "t", "show the row in the timeline"),
        *bind({"m": "next_measure"}, "m", "next measure: self, total, device time", waits=False),
        *bind(
            pair("[", "]", "step_run"), "[ ]", "previous, next run: all, 0, 1, ..., warm", "run", rank=5, waits=False
        ),
        *bind({"e": "export"}, "e", "export", "export", rank=3),
        *bind({"y": "copy_row"}, "y", "copy the row"),
        *bind({"c": "show_command"}, "c", "show and copy the command that prints this table", "command", rank=7),
        *bind({"!": "show_warnings"}, "!", "list the warnings", waits=False),
        *bind({"?": "help"}, "?", "this help; Ctrl+C quits and Ctrl+Z suspends", waits=False),
    ]

    def __init__(self, first: Model, session: Session) -> None:
        super().__init__()
        self.navigator = navigator = Navigator(first, self, prepare, self.redraw)
        self.body, self.query_bar = Body(navigator), QueryBar(navigator, session.history)
        self._session, self._sharing = session, Sharing(self, navigator, session)
        self._bars: list[LineWidget] = [
            bars.Bar(lambda width: bars.header(navigator.state, width)),
            bars.Bar(lambda width: tabs(navigator.state)),
            bars.Bar(lambda width: bars.top_edge(navigator.state, width)),
            bars.StatusBar(self._status),
            bars.Bar(self._hints),
        ]

    def compose(self) -> ComposeResult:
        yield from (*self._bars[:3], self.query_bar, self.body, *self._bars[3:])

    def on_mount(self) -> None:
        self.call_next(self.redraw)
        if notes := self.navigator.state.dataset.notes_on_options():
            self.navigator.status = f"Note: {'; '.join(notes)}", DIM
        if not self.navigator.model.is_whole:
            self.navigator.go(self.navigator.state)
        work = partial(
            prefetch, self.navigator.history[0].state, lambda: self.navigator.worker.busy and self.is_running
        )
        LatestOnlyWorker(self, lambda error: None).start(work, lambda _: None)

    def on_resize(self) -> None:
        self.redraw()

    @property
    def is_busy(self) -> bool:
        workers = [self.navigator.worker, *self.query_bar.workers_in_use]
        workers += self.body.details_worker, self._sharing.writer
        return any(worker.busy for worker in workers)

    # Keys that arrive while work is under way

    def holds(self, key: str) -> bool:
        if self.navigator.is_typing:
            return self.query_bar.holds(key)
        if not self.navigator.worker.busy or key in ("escape", "backspace", "q"):
            return False
        return not self.navigator.pending or all(b.waits or key not in b.key.split(",") for b in declared(Browser))

    def overtakes(self, key: str, waiting: Sequence[str]) -> bool:
        workers = (self.navigator.worker, *self.query_bar.workers_in_use)
        return key == "escape" and any(worker.seconds >= SLOW_SECONDS for worker in workers)

    async def perform(self, action: Awaitable[bool]) -> bool:
        """Run an action of this screen or of one of its widgets, and draw the result, so that no action needs to."""
        if not self.navigator.is_typing:
            self.navigator.status = "", DIM
        self._is_in_action = True
        try:
            was_handled = await action
        finally:
            self._is_in_action = False
        if self.navigator.worker.busy and not (self.navigator.is_typing or self.query_bar.display):
            self.set_timer(_PATIENCE_SECONDS, self.navigator.show_if_waiting)
        else:
            self.redraw()
        return was_handled

    # Drawing

    def redraw(self) -> None:
        if not self.is_mounted or self._is_in_action:
            return
        body, is_typing = self.body, self.navigator.is_typing
        body.show(self.navigator.model)
        self.query_bar.display, self._bars[2].display = is_typing, not is_typing
        self.set_focus(
            self.query_bar.input if is_typing else body.details if body.details_maximized else body.pane,
            scroll_visible=False,
        )
        for bar in self._bars:
            bar.redraw()

    def _status(self, width: int) -> list[Line]:
        if self.navigator.worker.seconds >= SLOW_SECONDS:
            return [line((" Working… Esc cancels", DIM))]
        text, style = self.navigator.status
        if text:
            return [line((" " + part, style)) for part in wrap(text, width - 2)]
        return [bars.bottom_edge(self.navigator.history, *self.body.pane.status(), width)]

    def _key_owners(self) -> list[type]:
        """List the classes whose keys apply now, the most specific first."""
        return [*type(self.body.details if self.body.details_maximized else self.body.pane).__mro__, Body, Browser]

    def _hints(self, width: int) -> Line:
        if self.navigator.is_typing:
            return self.query_bar.hints(width)
        model, unhinted = self.navigator.model, self.body.pane.unhinted()
        unhinted |= {"step_run"} if model.state.dataset.run_count < 2 else set()
        keys = [key for owner in self._key_owners() for key in declared(owner)]
        keys = [key for key in keys if key.action.partition("(")[0] not in unhinted]
        is_top = len(self.navigator.history) == 1 and not self.body.details_maximized and not self._session.has_list
        return bars.key_hints(keys, is_top, width)

    def on_mouse_scroll_down(self) -> None:
        self._scroll("down")

    def on_mouse_scroll_up(self) -> None:
        self._scroll("up")

    def _scroll(self, key: str) -> None:
        if not self.navigator.is_typing:
            self.app.post_message(events.Key(key, None))

    # Other views

    def action_next_tab(self, step: int) -> None:
        state = self.navigator.state
        names = [name for name in tab_names(state.dataset) if name in (*state.available_views, TIMELINE.name)]
        # Any other view stands after the last tab.
        present = names.index(state.view.name) if state.view.name in names else len(names) - (step > 0)
        self.action_open_tab(names[(present + step) % len(names)])

    def action_open_tab(self, name: str) -> None:
        """Replace the present view, even by the timeline, which `t` would open a level deeper."""
        if name == TIMELINE.name and not self.navigator.is_typing:
            self._replace_view(TIMELINE)
        else:
            self.action_switch_to(name)

    def _replace_view(self, view: View) -> None:
        state = self.navigator.state
        self.body.details_maximized = False
        label = view.name if state.label == state.view.name else state.label
        following = ViewState(state.dataset, view, Request(state.query, state.request.measure), label, state.typed)
        if state.view.display is Display.TREE and state.query:
            self.navigator.wait_for(partial(_first_with_rows, following), self.navigator.show)
        else:
            self.navigator.go(following)

    def action_choose_view(self) -> None:
        state = self.navigator.state
        offered = {name: state.dataset.views[name] for name in state.available_views}
        if has_timeline(self.navigator.model.source):
            offered[TIMELINE.name] = TIMELINE
        entries = [
            Entry(name, f"{KEYS.get(name, ' ')}  {offered[name].description}", question)
            for question, names in QUESTIONS.items()
            for name in names
            if name in offered
        ]
        absent = [name for name in state.dataset.views if name not in offered]
        entries += [Entry(name, "   Enter says why", "Not in this trace") for name in absent]
        self.app.push_screen(ViewMenu(entries), self.action_switch_to)

    def action_switch_to(self, name: str | None) -> None:
        state = self.navigator.state
        if name and not self.navigator.is_typing:
            self.body.details_maximized = False
            if name == TIMELINE.name:
                self._open_timeline(state.request, of_work=False)
            elif name not in state.dataset.views:
                self.navigator.show_status(f"No {name} view: {_why_absent(state.dataset)}", BAD)
            elif reason := state.dataset.unavailable_reason(name, state.query):
                self.navigator.show_status(f"No {name} view: {reason}", BAD)
            elif name != state.view.name or not self.navigator.model.is_whole:
                self._replace_view(state.dataset.views[name])

    def action_timeline(self) -> None:
        row = self.navigator.model.selected
        self._open_timeline(*self.navigator.model.events_of(row), row.get("rank") if isinstance(row, dict) else None)

    def _open_timeline(self, request: Request, of_work: bool, rank: int | None = None) -> None:
        if not self.navigator.state.dataset.measures:
            self.navigator.show_status("A snapshot has no timeline. The alive view charts its memory.", DIM)
        elif (state := self.navigator.state).view is not TIMELINE:
            self.body.details_maximized = False
            below = ViewState(state.dataset, TIMELINE, request, TIMELINE.name)
            self.navigator.push(lambda: TimelineModel(below, of_work=of_work, rank=rank))

    def action_back(self, may_quit: bool = False) -> None:
        navigator = self.navigator
        if self.body.details_maximized:
            self.body.details_maximized = False
        elif navigator.worker.seconds >= SLOW_SECONDS and not may_quit:
            navigator.cancel()
        elif navigator.back():
            return
        elif navigator.state.query and not may_quit:
            navigator.go(navigator.state.with_query(Query()))
        elif may_quit or self._session.has_list:
            if self._sharing.writer.busy:
                self.app.push_screen(
                    Question(
                        "Export", "An export is still being written. Abandon it?", "abandon it, and leave", "wait"
                    ),
                    self._leave,
                )
            else:
                self._leave(True)

    def _leave(self, is_sure: bool | None) -> None:
        if is_sure:
            self.navigator.cancel()
            self._sharing.writer.cancel()
            if self._session.has_list:
                self.dismiss()
            else:
                self.app.exit()

    # The request

    def action_edit_query(self) -> None:
        if not self.navigator.is_typing:
            self.body.details_maximized = False
            self.query_bar.open()

    def action_next_measure(self) -> None:
        state, measures = self.navigator.state, self.navigator.state.dataset.measures
        if state.view.measures:
            following = measures[(measures.index(state.request.measure or measures[0]) + 1) % len(measures)]
            self.navigator.go(replace(state, request=Request(state.query, following)))
        else:
            self.navigator.show_status(f"The {state.view.name} view has only one measure.", DIM)

    def action_step_run(self, step: int) -> None:
        """Go round a ring: all runs, each run, and all but the warm-up, which is thus one `[` from all."""
        state, dataset = self.navigator.state, self.navigator.state.dataset
        if not (count := dataset.run_count):
            reason = dataset.unavailable_reason(RUN.name) if dataset.profile else None
            self.navigator.show_status(f"No runs to step through: {reason or 'a trace marks none'}", BAD)
            return
        warm, present = equals("run", WARM), state.query.clauses("run")
        ring = [None, *(equals("run", run) for run in range(count))]
        if count > 1:
            ring.append(warm)
        scope = ring[((ring.index(present[0]) if len(present) == 1 and present[0] in ring else 0) + step) % len(ring)]
        self.navigator.go(state.with_query(state.query.without("run") & scope))
        if scope == warm and dataset.profile and not dataset.profile.has_warm_up:
            self.navigator.show_status("No run stands out as warm-up, so this keeps them all.", DIM)

    # Dialogs and the clipboard

    def action_export(self) -> None:
        self._sharing.export()

    def action_copy_row(self) -> None:
        self._sharing.copy_selected()

    def action_show_command(self) -> None:
        self._sharing.show_command()

    def action_show_warnings(self) -> None:
        warnings = self.navigator.state.dataset.warnings or ["None."]
        self.app.push_screen(TextDialog.of_paragraphs("Warnings", warnings, "! "))

    def action_help(self) -> None:
        self.app.push_screen(help_dialog([*self._key_owners(), *PANES, DetailsPane], self.app.size.width))
