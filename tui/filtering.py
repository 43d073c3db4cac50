"""Keeps the table in step with the query bar. Reading a query consults the trace, so it runs off the UI thread."""

from dataclasses import replace
from typing import TYPE_CHECKING

from proftui.analysis.matching import checked
from proftui.analysis.query import Query
from proftui.analysis.typing_aid import completions, idle_exclusion, loosened
from proftui.errors import Error, QueryError
from proftui.tui.background import Background
from proftui.tui.paint import BAD, DIM
from proftui.tui.place import Place
from proftui.tui.query_bar import QueryPrompt

if TYPE_CHECKING:
    from proftui.tui.browser import Browser


def _read(place: Place, text: str) -> tuple[Query, str]:
    """The query, and what the user should know of how it was taken."""
    query, searches = loosened(place.subject, checked(text), place.view)
    if searches:
        return query, f"Nothing has exactly that name, so searching for {' '.join(searches)}"
    return query, idle_exclusion(place.subject, query) or ""


class Filtering:
    def __init__(self, browser: "Browser") -> None:
        self.prompt: QueryPrompt | None = None
        self._browser, self._before = browser, browser.place
        self._reader, self._completer = Background(browser, self._refused), Background(browser, self._refused)
        self._text, self._is_sound = "", True

    @property
    def is_busy(self) -> bool:
        return self._reader.busy or self._completer.busy

    @property
    def seconds(self) -> float:
        return max(self._reader.seconds, self._completer.seconds)

    def open(self) -> None:
        place = self._before = self._browser.place
        self._text, self._is_sound = str(place.query) if place.typed is None else place.typed, True
        self.prompt = QueryPrompt(self._text, self._browser.session.history)

    def take(self, prompt: QueryPrompt, key: str) -> bool:
        """False if the key must wait."""
        if key == "escape" or (key == "backspace" and not prompt.editor.text and not prompt.original):
            self._cancel()
        elif self._completer.busy:
            return False
        elif key == "enter":
            self.catch_up()
            if self._reader.busy:
                return False
            if self._is_sound:
                prompt.remember()
                self.prompt = None
        elif key in ("tab", "shift+tab") and not prompt.candidates:
            self._complete(prompt, key)
        else:
            prompt.press(key)
        return True

    def catch_up(self) -> None:
        """Filter by what is typed. Called after a burst of keys, and not for each."""
        if self.prompt and self.prompt.editor.text != self._text:
            place, text = self._browser.place, self.prompt.editor.text
            self._text, self._is_sound = text, False
            self._reader.start(lambda: _read(place, text), self._apply)

    def _apply(self, reading: tuple[Query, str]) -> None:
        (query, remark), browser = reading, self._browser
        self._is_sound = True
        if str(query) != str(browser.place.query):
            browser.go(replace(browser.place, request=browser.place.request.with_query(query), cursor=0, top=0))
        browser.place.typed = self._text
        browser.say(remark, DIM)
        browser.take_keys()

    def _refused(self, error: Error) -> None:
        problem = f"At {error.position + 1}: {error.problem}" if isinstance(error, QueryError) else str(error)
        self._browser.say(problem, BAD)
        self._browser.take_keys()

    def _complete(self, prompt: QueryPrompt, key: str) -> None:
        subject, typed = self._browser.place.subject, prompt.editor.text[: prompt.editor.cursor]

        def offer(completion: tuple[int, list[str]]) -> None:
            prompt.offer(*completion, key)
            if not completion[1]:
                self._browser.say("Nothing in this trace completes that.", DIM)
            self._browser.take_keys()

        self._completer.start(lambda: completions(subject, typed), offer)

    def _cancel(self) -> None:
        self._reader.cancel()
        self._completer.cancel()
        self.prompt = None
        self._browser.say("")
        if self._browser.place is not self._before:
            self._browser.go(replace(self._before))
