"""The help: every key, and the query language in brief."""

from proftui.analysis.query import KEYS as QUERY_KEYS
from proftui.tui.dialogs import Text
from proftui.tui.keys import ANYWHERE, KEYS, SECTIONS, TABLE
from proftui.tui.paint import BOLD, KEY, Line, beside, fit, line, wrap

_LABEL_ROOM, _TWO_COLUMNS = 11, 140
_QUERIES = [
    ("; ,", "join clauses; join values"),
    ("= !=", 'is; is not. * and ? are wildcards, "quotes" make literal'),
    ("~ !~", "search by regular expression, in any case"),
    ("A & B", "what both keep. t= and n= add up; all else narrows"),
    ("word", "a type or a name, or else a search for it"),
    *QUERY_KEYS.items(),
    ("", "d>100us  run=warm  run=2..5  time=1.2s..1.3s"),
]


def help_text(first: str) -> Text:
    """`first` is the section of keys that applies where the user is."""

    def lines(width: int) -> list[Line]:
        room = width // 2 - 2 if width >= _TWO_COLUMNS else width
        keys: list[Line] = []
        for where in dict.fromkeys((first, TABLE, ANYWHERE, *SECTIONS)):
            keys += _section(SECTIONS[where], [(key.label, key.help) for key in KEYS if key.where == where], room)
        queries = _section("Queries, such as t=Conv,Gemm;n!=stem;d>1ms", _QUERIES, room)
        return (beside([keys, queries], width) if width >= _TWO_COLUMNS else keys + queries)[:-1]

    return Text("Keys", lines, widest=156)


def _section(title: str, entries: list[tuple[str, str]], room: int) -> list[Line]:
    lines = [line((title, BOLD))]
    for label, text in entries:
        for place, part in enumerate(wrap(text, room - _LABEL_ROOM)):
            lines.append(line((fit("" if place else label, _LABEL_ROOM), KEY), part))
    return [*lines, []]
