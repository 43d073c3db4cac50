"""Every key, declared once: dispatch, the hints and the help all come from here."""

from collections.abc import Collection
from dataclasses import dataclass

TABLE, TREE, FLAME, TIMELINE, DETAILS = "table", "tree", "flame", "timeline", "details"
ANYWHERE = "anywhere"
SECTIONS = {
    ANYWHERE: "Anywhere",
    TABLE: "In a table",
    TREE: "In the tree",
    FLAME: "In the flame graph",
    TIMELINE: "In the timeline",
    DETAILS: "In the details",
}


@dataclass(frozen=True)
class Key:
    where: str
    keys: tuple[str, ...]
    """Characters, or Textual's names. The action is told which of them was pressed, by its place."""
    action: str
    label: str
    help: str
    hint: str = ""
    needs_rows: bool = True
    """Whether it must wait for a table that is still being worked out. Other keys cancel that work."""


def _key(where: str, keys: str, action: str, label: str, help: str, hint: str = "", waits: bool = True) -> Key:
    return Key(where, tuple(keys.split()), action, label, help, hint, waits)


KEYS = (
    _key(FLAME, "up down k j", "flame_climb", "↑ ↓", "to the caller; to the costliest callee"),
    _key(FLAME, "left right h l", "flame_sibling", "← →", "to a neighbour"),
    _key(FLAME, "w s", "flame_zoom", "w s", "zoom in on the selection; zoom out", "zoom"),
    _key(TREE, "left right h l", "fold", "← →", "fold; unfold (h, l)", "fold"),
    _key(TREE, "space", "toggle_fold", "Space", "fold or unfold"),
    _key(TREE, "x", "hottest_path", "x", "follow the hottest path", "hottest"),
    _key(TREE, "v", "flame", "v", "flame graph, and back", "flame"),
    _key(TREE, "p", "python_frames", "p", "hide or show Python frames", "python", False),
    _key(DETAILS, "up down k j", "scroll_details", "↑ ↓", "scroll (k, j)", "scroll"),
    _key(DETAILS, "pageup pagedown", "page_details", "PgUp PgDn", "scroll a page"),
    _key(TIMELINE, "w s + -", "zoom", "w s", "zoom in; zoom out", "zoom"),
    _key(TIMELINE, "a d", "pan", "a d", "pan", "pan"),
    _key(TIMELINE, "f F", "fit", "f F", "fit the selection; fit all", "fit"),
    _key(TIMELINE, ", . left right h l", "neighbour", ", .", "previous, next event in the lane (← →)"),
    _key(TIMELINE, "up down k j", "change_lane", "↑ ↓", "the lane above; below"),
    _key(TIMELINE, "N n", "next_match", "n N", "next, previous event that the query picks", "next"),
    _key(TIMELINE, "enter", "follow_link", "Enter", "from a kernel to its launch, and back", "link"),
    _key(TIMELINE, "z", "scope_to_window", "z", "make this window the tables' scope", "scope"),
    _key(TABLE, "enter", "drill", "Enter", "drill down", "open"),
    _key(TABLE, "up down k j", "move", "↑ ↓", "move (k, j)"),
    _key(TABLE, "pageup pagedown", "page", "PgUp PgDn", "move a page"),
    _key(TABLE, "ctrl+u ctrl+d", "half_page", "Ctrl+U D", "move half a page"),
    _key(TABLE, "g G home end", "jump", "g G", "first row; last row"),
    _key(TABLE, "left right h l", "scroll_columns", "← →", "show the columns that do not fit (h, l)"),
    _key(TABLE, "< >", "sort_by", "< >", "sort by the previous, next column", "sort"),
    _key(TABLE, "r", "reverse", "r", "reverse the order", waits=False),
    _key(TABLE, "t", "timeline", "t", "show in the timeline", "timeline"),
    _key(TABLE, "w s a d f F", "steer_strip", "w s a d", "zoom and pan the timeline below, on a tall screen"),
    _key(ANYWHERE, "0 1 2 3 4 5 6 7 8 9", "tab", "0-9", "switch view; the query carries over", waits=False),
    _key(ANYWHERE, "shift+tab tab", "next_tab", "Tab", "next view (Shift+Tab: previous)", waits=False),
    _key(ANYWHERE, ":", "choose_view", ":", "any view by name", "views", False),
    _key(ANYWHERE, "/", "edit_query", "/", "filter: Tab completes, ↑ recalls, Enter keeps", "filter", False),
    _key(ANYWHERE, "escape backspace q", "back", "q Esc", "back; at the top, q quits and Esc clears", "back", False),
    _key(ANYWHERE, "i", "details", "i", "details, on the whole screen", "info"),
    _key(ANYWHERE, "K J", "scroll_details", "J K", "scroll the details beside or below a table"),
    _key(ANYWHERE, "I", "side_panes", "I", "hide or show a large screen's side panes"),
    _key(ANYWHERE, "m", "next_measure", "m", "next measure: self, total, device time", waits=False),
    _key(ANYWHERE, "[ ]", "step_run", "[ ]", "previous, next run: all, 0, 1, ..., warm", "run", False),
    _key(ANYWHERE, "e", "export", "e", "export", "export"),
    _key(ANYWHERE, "y", "copy_row", "y", "copy the row"),
    _key(ANYWHERE, "c", "show_command", "c", "show and copy the command that prints this table", "command"),
    _key(ANYWHERE, "!", "show_warnings", "!", "list the warnings", waits=False),
    _key(ANYWHERE, "?", "help", "?", "this help; Ctrl+C quits and Ctrl+Z suspends", "help", False),
)


def lookup(name: str, contexts: Collection[str]) -> tuple[Key, int] | None:
    """The first declaration that applies, and which of its keys this is."""
    return next(((key, key.keys.index(name)) for key in KEYS if key.where in contexts and name in key.keys), None)


def direction(place: int) -> int:
    """Paired keys are declared backwards first."""
    return 1 if place % 2 else -1
