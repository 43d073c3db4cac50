"""Keys of the call tree and its flame graph."""

from proftui.tui.actions import Actions
from proftui.tui.keys import direction

_NO_FRAMES = "kind!=python"


class TreeActions(Actions):
    def to_branch(self, row: int | None) -> None:
        if row is not None and self.place.sheet and self.place.sheet.folds:
            self.place.cursor = self.place.sheet.folds.reveal(row)

    def fold(self, key: int) -> None:
        if branch := self.place.branch:
            folds, row = branch
            if row in folds.children and (row in folds.open) == (direction(key) < 0):
                folds.toggle(row)
            else:
                self.to_branch(folds.parents[row] if direction(key) < 0 else folds.children.get(row, [row])[0])

    def toggle_fold(self, _: int) -> None:
        if branch := self.place.branch:
            branch[0].toggle(branch[1])

    def hottest_path(self, _: int) -> None:
        if branch := self.place.branch:
            self.to_branch(branch[0].hottest_end(branch[1]))

    def flame(self, _: int) -> None:
        self.place.shows_flame = not self.place.shows_flame

    def flame_climb(self, key: int) -> None:
        if branch := self.place.branch:
            folds, row = branch
            self.to_branch(folds.parents[row] if direction(key) < 0 else folds.hottest_child(row))

    def flame_sibling(self, key: int) -> None:
        if branch := self.place.branch:
            folds, row = branch
            siblings = folds.children[folds.parents[row]]
            self.to_branch(siblings[max(min(siblings.index(row) + direction(key), len(siblings) - 1), 0)])

    def flame_zoom(self, key: int) -> None:
        if branch := self.place.branch:
            self.place.flame_root = branch[1] if key == 0 else None

    def python_frames(self, _: int) -> None:
        query = self.place.query
        with_frames = query.keeping(lambda clause: clause.text != _NO_FRAMES)
        self.requery(query & _NO_FRAMES if with_frames == query else with_frames)
