"""Keys that lead to another view or level, or open something to read."""

from typing import TYPE_CHECKING, cast

from proftui.analysis.query import Query
from proftui.analysis.request import Request
from proftui.analysis.view import Drill
from proftui.tui import dialogs
from proftui.tui.actions import Actions, pointless
from proftui.tui.help import help_text
from proftui.tui.keys import direction
from proftui.tui.paint import BAD
from proftui.tui.place import TIMELINE, Place
from proftui.tui.working_out import face_the_point

if TYPE_CHECKING:
    from proftui.analysis.job.ranks import Job


class ViewActions(Actions):
    def tab(self, key: int) -> None:
        if name := self.place.tabs.get(str(key)):
            self.switch_to(name)

    def next_tab(self, key: int) -> None:
        offered = self.place.subject.views
        views = [view for view in dict.fromkeys((*self.place.tabs.values(), *offered)) if view in offered]
        present = views.index(self.place.view) if self.place.view in views else 0
        self.switch_to(views[(present + direction(key)) % len(views)])

    def choose_view(self, _: int) -> None:
        subject = self.place.subject
        entries = [(name, subject.catalogue[name].about) for name in subject.views]
        if "timeline" not in pointless(self.place):
            entries.append((TIMELINE, "events over time, by thread and stream"))
        entries += [(name, "not here; Enter says why") for name in subject.catalogue if name not in subject.views]
        self.browser.open(dialogs.Menu("Views", entries, lambda chosen: self.switch_to(entries[chosen][0])))

    def switch_to(self, view: str) -> None:
        place = self.place
        self.browser.body.details_fill_it = False
        if view == TIMELINE:
            self.browser.go(Place(place.subject, TIMELINE, place.request, TIMELINE), deeper=place.view != TIMELINE)
        elif view not in place.subject.views:
            self.browser.say(f"No {view} view: {place.subject.lacks(view)}", BAD)
        elif view != place.view:
            label = view if place.label in (place.view, TIMELINE) else place.label
            self.browser.go(Place(place.subject, view, Request(place.query, place.request.measure), label, place.typed))

    def drill(self, _: int) -> None:
        place = self.place
        if not (row := place.row):
            return
        drill = place.subject.drill(place.view, row)
        is_end = place.view == "step" and not row["device_total_us"]
        if drill and drill.rank is not None:
            self._open_rank(drill, drill.rank)
        elif not drill or is_end or drill.view not in place.subject.views:
            self.browser.body.details_fill_it = True
        else:
            request = Request(drill.query(place.query), drill.measure or place.request.measure)
            self.browser.go(Place(place.subject, drill.view, request, drill.label), deeper=True, first=face_the_point)

    def _open_rank(self, drill: Drill, rank: int) -> None:
        job, query = cast("Job", self.place.subject), self.place.query.without("rank")

        def load(place: Place) -> None:
            place.subject = job.open_rank(rank)

        view = "node" if query.without("run", "time", "dev") else drill.view
        self.browser.go(Place(job, view, Request(query), drill.label), deeper=True, first=load)

    def back(self, key: int) -> None:
        browser, is_q = self.browser, key == 2
        if browser.body.details_fill_it:
            browser.body.details_fill_it = False
        elif browser.says_working and not is_q:
            browser.abandon()
        elif len(browser.places) > 1:
            browser.back()
        elif is_q:
            browser.leave()
        elif self.place.query:
            self.requery(Query())
        elif browser.session.has_list:
            browser.leave()

    def details(self, _: int) -> None:
        self.browser.body.details_fill_it = not self.browser.body.details_fill_it

    def side_panes(self, _: int) -> None:
        self.browser.body.wants_side_panes = not self.browser.body.wants_side_panes

    def scroll_details(self, key: int, lines: int = 3) -> None:
        for pane in (self.browser.body.details, self.browser.body.event):
            pane.top += lines * direction(key)

    def page_details(self, key: int) -> None:
        self.scroll_details(key, max(self.browser.body.details.size.height - 2, 1))

    def show_warnings(self, _: int) -> None:
        self.browser.open(dialogs.paragraphs("Warnings", self.place.subject.warnings or ["None."], "! "))

    def help(self, _: int) -> None:
        self.browser.open(help_text(self.browser.body.contexts(self.place)[0]))
