"""Which rows of a tree are unfolded."""

from bisect import bisect_left

import polars as pl

_OPEN_AT_FIRST = 20  # percent


class Folds:
    """Rows are numbered as in the tree view: every parent comes just before its descendants."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.parents: list[int | None] = rows["_parent"].to_list()
        self.shares: list[float] = rows["percent"].fill_null(0).to_list()
        self.children: dict[int | None, list[int]] = {None: []}
        for row, parent in enumerate(self.parents):
            self.children.setdefault(parent, []).append(row)
        largest = max(self.shares, default=0)
        self.open = {row for row, share in enumerate(self.shares) if share * 100 >= _OPEN_AT_FIRST * largest > 0}
        self.visible: list[int] = []
        self._list()

    def _list(self) -> None:
        self.visible, stack = [], self.children[None][::-1]
        while stack:
            self.visible.append(row := stack.pop())
            if row in self.open:
                stack += reversed(self.children.get(row, ()))

    def toggle(self, row: int) -> None:
        self.open ^= {row}
        self._list()

    def reveal(self, row: int) -> int:
        """Unfold down to a row, and return its place among the visible."""
        parent = self.parents[row]
        while parent is not None:
            self.open.add(parent)
            parent = self.parents[parent]
        self._list()
        return bisect_left(self.visible, row)

    def hottest_child(self, row: int | None) -> int | None:
        return max(self.children.get(row, ()), key=self.shares.__getitem__, default=None)

    def hottest_end(self, row: int) -> int:
        """Down the costliest callees, for as long as they explain a fair part of their caller."""
        while (child := self.hottest_child(row)) is not None and self.shares[child] > self.shares[row] / 20:
            row = child
        return row
