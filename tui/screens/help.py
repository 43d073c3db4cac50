"""The help: every key, and the query language in brief."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from proftui.analysis.query.keys import KEYS
from proftui.tui.screens.dialogs import TextDialog
from proftui.tui.styles import BOLD, KEY
from proftui.tui.widgets.bindings import declared

_LABEL_ROOM, _TWO_COLUMNS = 10, 146
_QUERIES = [
    ("; ,", "join clauses; join values"),
    ("= !=", 'is; is not. * and ? are wildcards, "quotes" make literal'),
    ("~ !~", "search by regular expression, in any case"),
    ("A & B", "what both keep. t= and n= add up; all else narrows"),
    ("word", "a type or a name, or else a search for it"),
    *((key.name, key.help) for key in KEYS.values() if key.name),
    ("", "d>100us  run=warm  run=2..5  time=1.2s..1.3s"),
]
_COMMANDS = [("record", "proftui record -- python train.py"), ("compare", "proftui diff OLD NEW")]


def help_entries(owner: type) -> list[tuple[str, str]]:
    return [(key.key_display, key.tooltip) for key in declared(owner) if key.key_display]


def help_dialog(owners: Sequence[Any], screen_width: int) -> TextDialog:
    """Give a section for each class that declares keys, in the order given."""
    keys = Group(*(_section(each.HELP_TITLE, help_entries(each)) for each in dict.fromkeys(owners) if declared(each)))
    queries = _section("Queries, such as t=Conv,Gemm;n!=stem;d>1ms", _QUERIES)
    queries = Group(queries, _section("From the shell", _COMMANDS))
    if screen_width < _TWO_COLUMNS:
        return TextDialog("Keys", Group(keys, queries), 76)
    columns = Table.grid(padding=(0, 3))
    columns.add_row(keys, queries)
    return TextDialog("Keys", columns, 156)


def _section(title: str, entries: Iterable[tuple[str, str]]) -> Group:
    table = Table.grid(padding=(0, 1))
    table.add_column(width=_LABEL_ROOM, style=KEY)
    for label, text in entries:
        table.add_row(Text(label), Text(text))
    return Group(Text(title, BOLD), table, "")
