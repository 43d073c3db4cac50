"""The call tree, as a table whose rows fold."""

from bisect import bisect_left
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import polars as pl
from rich.style import Style
from textual.binding import BindingType

from proftui.analysis.core.kinds import kinds_by_name
from proftui.analysis.query import Clause, Query, equals
from proftui.analysis.query.keys import LIBRARY, SCOPE_KEYS
from proftui.analysis.tables import Display, Row
from proftui.analysis.views.tree import OWN_SOURCE, PARENT
from proftui.export.shown_columns import ShownColumn
from proftui.parsers.model import Kind
from proftui.parsers.names import strip_prefixes
from proftui.tui.panes.table import TablePane
from proftui.tui.panes.table_model import TableModel
from proftui.tui.styles import ACCENT, BOLD, DIM, PLAIN
from proftui.tui.widgets.bindings import bind, pair
from proftui.tui.widgets.names import fit_name
from proftui.work_kinds import WorkKind

_INDENT = 2
_FINE = 10**9  # turns a share into a whole number
_OPEN_AT_FIRST = 20  # percent
_NO_FRAMES = ~equals("kind", Kind.PYTHON)
_NO_LIBRARIES = ~equals("code", LIBRARY)
OWN_MARK = "●"
_KIND_STYLES = {"python": DIM, "module": BOLD, "annotation": BOLD}


def queries_beside_tree(query: Query) -> list[Query]:
    """List what the tree's query may mean in another view, the nearest first.

    Its keys hide frames, which is of no use elsewhere. Its names may be those of frames, which are no rows elsewhere,
    and then stand for what lies in them.
    """
    query = query.keeping(lambda clause: clause not in (_NO_FRAMES, _NO_LIBRARIES))
    inside = Query(tuple(tuple(map(_as_enclosure, part)) for part in query.parts))
    return list(dict.fromkeys((query, inside, query.only(*SCOPE_KEYS))))


def _as_enclosure(clause: Clause) -> Clause:
    if clause.key not in ("", "n", "t"):
        return clause
    written = clause.text.removeprefix(clause.key).lstrip()
    has_operator = written.startswith(("=", "~", "!=", "!~"))
    return replace(clause, key="in", text=f"in{written}" if has_operator else f"in={written}")


class TreeState:
    """Which rows are unfolded. They are numbered as in the view: every parent comes just before its descendants."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.parents: list[int | None] = rows[PARENT].to_list()
        self.shares: list[float] = rows["percent"].fill_null(0).to_list()
        self.children: dict[int | None, list[int]] = {None: []}
        for row, parent in enumerate(self.parents):
            self.children.setdefault(parent, []).append(row)
        largest = max(self.shares, default=0)
        self.open = {row for row, share in enumerate(self.shares) if share * 100 >= _OPEN_AT_FIRST * largest > 0}
        is_frame = (rows["kind"] == Kind.PYTHON.value).to_list()
        is_own = rows[OWN_SOURCE].is_not_null().to_list()
        self.chained = {
            row
            for row, below in self.children.items()
            if row is not None and is_frame[row] and not is_own[row] and len(below) == 1 and is_frame[below[0]]
        }
        """Libraries' frames that only call one other. Each is hidden in the row of the last of its chain."""
        self.shows_chains = False
        self.visible: list[int] = []
        self._list()

    def _list(self) -> None:
        self.visible, stack = [], self.children[None][::-1]
        while stack:
            if not (is_hidden := self.is_hidden(row := stack.pop())):
                self.visible.append(row)
            if row in self.open or is_hidden:
                stack += reversed(self.children.get(row, ()))

    def is_hidden(self, row: int) -> bool:
        return row in self.chained and not self.shows_chains

    def callers(self, row: int) -> list[int]:
        """Nearest first."""
        found = []
        while (parent := self.parents[row]) is not None:
            found.append(row := parent)
        return found

    def shown_callers(self, row: int) -> list[int]:
        return [caller for caller in self.callers(row) if not self.is_hidden(caller)]

    def shown_callees(self, row: int | None) -> list[int]:
        found = []
        for callee in self.children.get(row, ()):
            while self.is_hidden(callee):
                (callee,) = self.children[callee]
            found.append(callee)
        return found

    def toggle(self, row: int) -> None:
        self.open ^= {row}
        self._list()

    def reveal(self, row: int) -> int:
        """Unfold down to a row, and return its index among the visible, or that of the row that it is hidden in."""
        self.open.update(self.callers(row))
        self._list()
        return bisect_left(self.visible, row)

    def hottest_child(self, row: int | None) -> int | None:
        return max(self.children.get(row, ()), key=self.shares.__getitem__, default=None)

    def hottest_end(self, row: int) -> int:
        """Go down the costliest callees, for as long as they explain a fair part of their caller."""
        while (child := self.hottest_child(row)) is not None and self.shares[child] > self.shares[row] / 20:
            row = child
        return row


class TreeModel(TableModel):
    def complete(self, previous: "TreeModel | None") -> None:
        self.tree = TreeState(self.table.rows)
        self.shows_flame: bool = previous is not None and previous.shows_flame
        self.flame_root: int | None = None
        """The branch that fills the flame graph's width, if not the whole tree."""
        self._kinds = kinds_by_name(self.profile) if self.profile else {}

    @cached_property
    def kinds(self) -> list[WorkKind]:
        """Give each branch the kind of work that takes most of its time, its callees' included."""
        tree = self.tree
        times: list[Counter[WorkKind]] = [Counter() for _ in tree.parents]
        names = self.table.rows["_full_name"].to_list()
        for row in reversed(range(len(names))):
            own = max(round(_FINE * tree.shares[row]) - times[row].total(), 0)
            times[row][self._kinds.get(names[row], WorkKind.HOST)] += own
            if (parent := tree.parents[row]) is not None:
                times[parent].update(times[row])
        return [each.most_common(1)[0][0] for each in times]

    @property
    def length(self) -> int:
        return len(self.tree.visible)

    @property
    def branch(self) -> int:
        """The row of the view that is under the cursor."""
        return self.tree.visible[self.cursor]

    def window(self, start: int, count: int) -> pl.DataFrame:
        return self.table.rows[pl.Series(self.tree.visible[start : start + count], dtype=pl.UInt32)]

    def point_at(self, name: str) -> None:
        rows = self.table.rows
        self.move_to((rows["total_us"].fill_null(0) * (rows["_full_name"] == name)).arg_max())

    def move_to(self, branch: int | None) -> None:
        if branch is not None:
            self.cursor = self.tree.reveal(branch)


class TreePane(TablePane[TreeModel]):
    HELP_TITLE, DISPLAY, MODEL = "In the tree", Display.TREE, TreeModel
    BINDINGS: ClassVar[list[BindingType]] = [
        *bind(pair("left,h", "right,l", "fold"), "← →", "fold; unfold (h, l)", "fold"),
        *bind({"space": "fold(0)"}, "Space", "fold or unfold"),
        *bind({"x": "hottest_path"}, "x", "follow the hottest path", "hottest"),
        *bind({"v": "toggle_flame"}, "v", "flame graph, and back", "flame"),
        *bind({"p": "toggle_frames"}, "p", "hide or show Python frames", "python"),
        *bind({"o": "toggle_libraries"}, "o", "only your own frames, which are marked ●, and back", "own code"),
        *bind(
            {"u": "toggle_chains"}, "u", "unfold the chains of frames that are marked +N, and back", "chains", rank=6
        ),
        *bind(
            {"L": "screen.switch_to('function')"},
            "L",
            "list the Python functions flat, by self time",
            "functions",
            rank=2,
        ),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.model.length) or action in ("toggle_flame", "toggle_frames", "toggle_libraries")

    def unhinted(self) -> set[str]:
        has_frames = self.model.profile and len(self.model.profile.trace.stack_frames)
        return super().unhinted() | (
            set() if has_frames else {"toggle_frames", "toggle_libraries", "toggle_chains", "screen.switch_to"}
        )

    def layout_columns(self, least_name: int = 0) -> tuple[list[ShownColumn], int]:
        return super().layout_columns(self.size.width * 2 // 5)

    def fit_first_column(self, rows: list[dict[str, Any]], first: ShownColumn) -> None:
        """Indent the names. Deep stacks are shifted left and set closer, so that names keep their room."""
        tree, branches = self.model.tree, self.model.tree.visible[self.model.top :][: len(rows)]
        hidden = [[*map(tree.is_hidden, tree.callers(branch)), False] for branch in branches]
        depths = [above.count(False) for above in hidden]
        low, high = min(depths, default=0), max(depths, default=0)
        step = _INDENT if (high - low) * _INDENT <= first.width // 2 else 1
        for row, branch, depth, above in zip(rows, branches, depths, hidden, strict=True):
            sign = "  " if branch not in tree.children else "▾ " if branch in tree.open else "▸ "
            lead = " " * min((depth - low) * step, first.width // 2) + sign
            lead += f"+{chained} › " if (chained := above.index(False)) else ""
            lead += f"{OWN_MARK} " if row[OWN_SOURCE] else ""
            row["name"] = lead + fit_name(strip_prefixes(row["name"]), max(first.width - len(lead), 1))

    def style_of(self, column: ShownColumn, row: Row, is_first: bool) -> Style:
        if not is_first:
            return super().style_of(column, row, is_first)
        return ACCENT if row[OWN_SOURCE] else _KIND_STYLES.get(row["kind"], PLAIN)

    def action_fold(self, direction: int) -> None:
        """Fold (-1), unfold (1) or do either (0). If that is done already, go to the caller or the first callee."""
        tree, branch = self.model.tree, self.model.branch
        if not direction or (branch in tree.children and (branch in tree.open) == (direction < 0)):
            tree.toggle(branch)
        else:
            shown_caller = next(iter(tree.shown_callers(branch)), None)
            self.model.move_to(shown_caller if direction < 0 else tree.children.get(branch, [branch])[0])

    def action_hottest_path(self) -> None:
        self.model.move_to(self.model.tree.hottest_end(self.model.branch))

    def action_toggle_chains(self) -> None:
        branch, self.model.tree.shows_chains = self.model.branch, not self.model.tree.shows_chains
        self.model.move_to(branch)

    def action_toggle_flame(self) -> None:
        self.model.shows_flame = not self.model.shows_flame

    def action_toggle_frames(self) -> None:
        self._toggle(_NO_FRAMES)

    def action_toggle_libraries(self) -> None:
        self._toggle(_NO_LIBRARIES)

    def _toggle(self, hiding: Clause) -> None:
        state = self.model.state
        without = state.query.keeping(lambda clause: clause != hiding)
        self.navigator.go(state.with_query(state.query & hiding if without == state.query else without))
