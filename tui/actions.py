"""What the keys do. Each action is named in `keys.py`, and is told which of its keys was pressed."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from proftui.analysis.query import KEYS as QUERY_KEYS
from proftui.analysis.query import WARM, Query
from proftui.analysis.request import Request
from proftui.analysis.view import Drill
from proftui.tui import dialogs, steering
from proftui.tui.keys import direction
from proftui.tui.paint import BAD, DIM
from proftui.tui.place import TIMELINE, Place, Sheet, Viewport
from proftui.tui.sharing import Sharing

if TYPE_CHECKING:
    from proftui.analysis.job.ranks import Job

_NO_FRAMES = "kind!=python"


class Actions(Sharing):
    def unavailable(self) -> set[str]:
        """Actions that are not worth a hint here."""
        place, profile = self.place, self.place.subject.profile
        hidden = {"sort_by", "details", "step_run"} if place.view == "summary" else set()
        hidden |= {"export"} if place.view == TIMELINE else set()
        hidden |= set() if profile and profile.is_timed else {"timeline"}
        hidden |= set() if place.subject.run_count > 1 else {"step_run"}
        hidden |= set() if profile and len(profile.trace.frames) else {"python_frames"}
        hidden |= set() if profile and profile.has_work else {"follow_link"}
        return hidden | ({"fold", "sort_by"} if place.shows_flame and place.view == "tree" else set())

    # Views and levels

    def tab(self, key: int) -> None:
        if name := self.place.tabs.get(str(key)):
            self.switch_to(name)

    def next_tab(self, key: int) -> None:
        views = list(
            dict.fromkeys(
                v for v in (*self.place.tabs.values(), *self.place.subject.views) if v in self.place.subject.views
            )
        )
        present = views.index(self.place.view) if self.place.view in views else 0
        self.switch_to(views[(present + direction(key)) % len(views)])

    def choose_view(self, _: int) -> None:
        subject = self.place.subject
        entries = [(name, subject.catalogue[name].about) for name in subject.views]
        entries += [(TIMELINE, "events over time, by thread and stream")] * ("timeline" not in self.unavailable())
        entries += [
            (name, "not in this trace; Enter says why") for name in subject.catalogue if name not in subject.views
        ]
        self.browser.open(dialogs.Menu("Views", entries, lambda chosen: self.switch_to(entries[chosen][0])))

    def switch_to(self, view: str) -> None:
        place = self.place
        self.browser.body.close_full_details()
        if view == TIMELINE:
            self.browser.go(Place(place.subject, TIMELINE, place.request, TIMELINE), deeper=place.view != TIMELINE)
        elif view not in place.subject.catalogue:
            self.browser.say(f"The {view} view is of one rank: open one from the rank view (6).", BAD)
        elif reason := place.subject.lacks(view):
            self.browser.say(f"No {view} view: {reason}", BAD)
        elif view != place.view:
            self.browser.go(
                Place(place.subject, view, Request(place.query, place.request.measure), place.label, place.typed)
            )

    def drill(self, _: int) -> None:
        place = self.place
        if not (row := place.row):
            return
        drill = place.subject.drill(place.view, row)
        is_end = place.view == "step" and not row["device_total_us"]
        if drill and drill.rank is not None:
            self._open_rank(drill, drill.rank)
        elif not drill or is_end or drill.view not in place.subject.views:
            if not self.browser.body.reveal_details():
                self.browser.say("Nothing lies below this row; its details are on the right.", DIM)
        else:
            request = Request(drill.query(place.query), drill.measure or place.request.measure)
            self.browser.go(Place(place.subject, drill.view, request, drill.label), deeper=True)

    def _open_rank(self, drill: Drill, rank: int) -> None:
        job, query = cast("Job", self.place.subject), self.place.query.without("rank")

        def load(place: Place) -> None:
            place.subject = job.open_rank(rank)

        view = "node" if query.without("run", "time", "dev") else drill.view
        self.browser.go(Place(job, view, Request(query), drill.label), deeper=True, first=load)

    def back(self, key: int) -> None:
        browser, is_q = self.browser, key == 2
        if browser.body.details_fill_it:
            browser.body.toggle_details()
        elif len(browser.places) > 1:
            browser.back()
        elif is_q:
            browser.session.leave()
        elif browser.tables.busy:
            browser.abandon()
        elif self.place.query:
            self._requery(Query())
        elif browser.session.has_list:
            browser.session.leave()

    # The request

    def edit_query(self, _: int) -> None:
        self.browser.body.close_full_details()
        self.browser.edit_query()

    def _requery(self, query: Query) -> None:
        self.browser.go(replace(self.place, request=self.place.request.with_query(query), typed=None))

    def _reorder(self, request: Request) -> None:
        if self.place.view != TIMELINE:
            self.browser.go(replace(self.place, request=request, cursor=0, top=0))

    def next_measure(self, _: int) -> None:
        request, measures = self.place.request, self.place.subject.measures
        following = measures[(measures.index(request.measure or measures[0]) + 1) % len(measures)]
        self._reorder(replace(request, measure=following, sort=None, reverse=False))

    def sort_by(self, key: int) -> None:
        grid = self.browser.body.grid
        if self.place.view != "summary" and (names := [column.name for column in grid.columns_of(self.place)]):
            present = grid.sorted_by(self.place)
            self.sort_on(names[(names.index(present) + direction(key)) % len(names) if present in names else 0])

    def sort_on(self, column: str) -> None:
        request = self.place.request
        again = column == self.browser.body.grid.sorted_by(self.place)
        self._reorder(
            replace(request, reverse=not request.reverse) if again else replace(request, sort=column, reverse=False)
        )

    def reverse(self, _: int) -> None:
        self._reorder(replace(self.place.request, reverse=not self.place.request.reverse))

    def step_run(self, key: int) -> None:
        """Round a ring: all runs, each run, and all but the warm-up."""
        place = self.place
        if not (count := place.subject.run_count):
            reason = place.subject.lacks("run") if "run" in place.subject.catalogue else "no rank marks runs"
            self.browser.say(f"No run view: {reason}", BAD)
            return
        ring = ["", *(f"run={run}" for run in range(count)), *[f"run={WARM}"] * (count > 1)]
        present = str(place.query.only("run"))
        scope = ring[((ring.index(present) if present in ring else 0) + direction(key)) % len(ring)]
        request = place.request.with_query(place.query.without("run") & scope)
        self.browser.go(replace(place, request=request, typed=None, viewport=None))

    def python_frames(self, _: int) -> None:
        query = self.place.query
        shown = query.keeping(lambda clause: clause.text != _NO_FRAMES)
        self._requery(query & _NO_FRAMES if shown == query else shown)
        self.place.cursor = 0

    # The cursor

    def _move_to(self, cursor: int) -> None:
        place = self.place
        if place.sheet:
            place.cursor = max(min(cursor, len(place.sheet) - 1), 0)
            if not place.sheet.table.is_ready(place.cursor + Sheet.MARGIN):  # only the head is sorted so far
                self.browser.go(replace(place))
                place.cursor = place.top

    def move(self, key: int) -> None:
        self._move_to(self.place.cursor + direction(key))

    def page(self, key: int, fraction: int = 1) -> None:
        step = direction(key) * max(self.browser.body.grid.page // fraction, 1)
        self.place.top += step
        self._move_to(self.place.cursor + step)

    def half_page(self, key: int) -> None:
        self.page(key, 2)

    def jump(self, key: int) -> None:
        self._move_to(0 if direction(key) < 0 else 1 << 62)

    def scroll_columns(self, key: int) -> None:
        place = self.place
        if place.sheet is not None and place.view != "summary":
            shown = {column.name for column in self.browser.body.grid.columns_of(place)}
            if direction(key) < 0 or place.sheet.columns[-1].name not in shown:
                place.skipped_columns = max(
                    min(place.skipped_columns + direction(key), len(place.sheet.columns) - 3), 0
                )

    # The tree

    def _to_branch(self, row: int | None) -> None:
        if row is not None and self.place.sheet and self.place.sheet.folds:
            self.place.cursor = self.place.sheet.folds.reveal(row)

    def fold(self, key: int) -> None:
        if branch := self.place.branch:
            folds, row = branch
            if row in folds.children and (row in folds.open) == (direction(key) < 0):
                folds.toggle(row)
            else:
                self._to_branch(folds.parents[row] if direction(key) < 0 else folds.children.get(row, [row])[0])

    def toggle_fold(self, _: int) -> None:
        if branch := self.place.branch:
            branch[0].toggle(branch[1])

    def hottest_path(self, _: int) -> None:
        if branch := self.place.branch:
            self._to_branch(branch[0].hottest_end(branch[1]))

    def flame(self, _: int) -> None:
        self.place.shows_flame = not self.place.shows_flame

    def flame_climb(self, key: int) -> None:
        if branch := self.place.branch:
            folds, row = branch
            self._to_branch(folds.parents[row] if direction(key) < 0 else folds.hottest_child(row))

    def flame_sibling(self, key: int) -> None:
        if branch := self.place.branch:
            folds, row = branch
            siblings = folds.children[folds.parents[row]]
            self._to_branch(siblings[max(min(siblings.index(row) + direction(key), len(siblings) - 1), 0)])

    def flame_zoom(self, key: int) -> None:
        if branch := self.place.branch:
            self.place.flame_root = branch[1] if key == 0 else None

    # The timeline

    def timeline(self, _: int) -> None:
        place, profile, row = self.place, self.place.subject.profile, self.place.row
        if not profile:
            self.browser.say("The timeline is of one rank: open one from the rank view (6).", BAD)
        elif not profile.is_timed:
            self.browser.say(f"No timeline: {profile.lacking('times', 'this file has totals, not times')}", BAD)
        else:

            def aim(new: Place) -> None:
                new.viewport = steering.aim_at_row(profile, place, row)

            self.browser.go(Place(place.subject, TIMELINE, place.request_for(row), TIMELINE), deeper=True, first=aim)

    @property
    def _viewport(self) -> Viewport:
        assert self.place.viewport is not None, "timeline keys wait until it is worked out"
        return self.place.viewport

    def zoom(self, key: int) -> None:
        steering.zoom(self._viewport, 2.0 ** direction(key))

    def pan(self, key: int) -> None:
        steering.pan(self._viewport, direction(key))

    def fit(self, key: int) -> None:
        steering.fit(self._viewport, everything=key == 1)

    def steer_strip(self, key: int) -> None:
        strip = self.browser.body.strip
        if strip.display and (viewport := strip.viewport):
            if key < 2:
                steering.zoom(viewport, 2.0 ** direction(key))
            elif key < 4:
                steering.pan(viewport, direction(key))
            else:
                steering.fit(viewport, everything=key == 5)

    def neighbour(self, key: int) -> None:
        steering.neighbour(self._viewport, direction(key))

    def change_lane(self, key: int) -> None:
        steering.change_lane(self._viewport, direction(key))

    def next_match(self, key: int) -> None:
        viewport = self._viewport
        if viewport.picked is None or not viewport.mark:
            self.neighbour(key)
        elif mark := viewport.lanes.following(viewport.mark, viewport.picked, direction(key)):
            steering.select(viewport, mark)
        else:
            self.browser.say("No more events that the query picks.", DIM)

    def follow_link(self, _: int) -> None:
        viewport = self._viewport
        if mark := viewport.mark and viewport.lanes.linked(viewport.mark):
            steering.select(viewport, mark)
        else:
            self.browser.say("No kernel or launch is linked to this event.", DIM)

    def scope_to_window(self, _: int) -> None:
        start, end = self._viewport.window
        places, window = self.browser.places, f"time={start / 1000:.3f}us..{end / 1000:.3f}us"
        below = places[-2] if len(places) > 1 else self.place
        view = "type" if below.view in (TIMELINE, "summary") else below.view
        request = Request(below.query.without("time", "id") & window, below.request.measure)
        self.browser.go(Place(self.place.subject, view, request, "window"))

    # Reading

    def details(self, _: int) -> None:
        self.browser.body.toggle_details()

    def scroll_details(self, key: int) -> None:
        self.browser.body.details.top += 3 * direction(key)

    def show_warnings(self, _: int) -> None:
        self.browser.open(dialogs.paragraphs("Warnings", self.place.subject.warnings or ["None."], "! "))

    def help(self, _: int) -> None:
        self.browser.open(dialogs.help_text(QUERY_KEYS, self.browser.body.contexts(self.place)[0]))
