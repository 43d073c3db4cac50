"""What the `*_actions` modules share.

An action is a method named in `keys.py`. It is told which of its keys was pressed.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from proftui.analysis.query import Query
from proftui.tui.place import TIMELINE, Place

if TYPE_CHECKING:
    from proftui.tui.browser import Browser


class Actions:
    def __init__(self, browser: "Browser") -> None:
        self.browser = browser

    @property
    def place(self) -> Place:
        return self.browser.place

    def requery(self, query: Query) -> None:
        self.browser.go(replace(self.place, request=self.place.request.with_query(query), typed=None, cursor=0, top=0))


def pointless(place: Place) -> set[str]:
    """The actions that are not worth a hint here."""
    profile = place.subject.profile
    is_summary, is_flame = place.view == "summary", place.view == "tree" and place.shows_flame
    useless = {
        "drill": not place.sheet,
        "sort_by": is_summary or is_flame,
        "details": is_summary,
        "fold": is_flame,
        "export": place.view == TIMELINE,
        "step_run": place.subject.run_count < 2,
        "timeline": not (profile and profile.is_timed),
        "python_frames": not (profile and len(profile.trace.frames)),
        "follow_link": not (profile and profile.has_work),
    }
    return {action for action, is_useless in useless.items() if is_useless}
