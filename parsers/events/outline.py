"""An event's outline: its text with every run of digits written as one `1`, and where its fields lie."""

import re
from enum import IntEnum
from typing import NamedTuple

from proftui.parsers.events import lenient
from proftui.parsers.events.layout import skip_gap
from proftui.parsers.events.plain import FLOWS
from proftui.parsers.events.table import KIND_KEYS, Fields

_KIND_KEYS = [key.encode() for key in KIND_KEYS]
_FLOWS = [b'"%b"' % phase.encode() for phase in FLOWS]
_plain_number = re.compile(rb'("?)[-+.\w]++\1').fullmatch
FACETS = {"kind": 5, "inputs": 3}
"""The catalogues, and how many runs of text may hold the digits of each one's fields."""

Span = tuple[int, int]


class Verdict(IntEnum):
    UNPROVED = 0
    FLOW = 1
    EVENT = 2


class Outline(NamedTuple):
    row: list[int]
    """The facts, then room for the slots."""
    slots: list[tuple[int, int, int, int, int]]
    """The column; then for the start and the end, how many other bytes and how many numbers come before."""


class Outliner:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._labels = [key.encode() for key in fields.labels]
        self._numbers = [(key.encode(), column) for key, column in fields.numbers.items()]
        self._texts: dict[tuple[tuple[bytes, bytes], ...], int] = {}
        self.fault_sets: list[frozenset[str]] = [frozenset()]
        self.facts = ["verdict", "faults", *FACETS, *(f"only {key}" for key in fields.only)]
        """`faults` indexes `fault_sets`. Each facet has a number for its fields' text without digits."""
        self.slots = ["ts_ns", "dur_ns", *fields.number_columns]
        """The numbers, and `kind0`, `inputs0`, ...: the runs of text with each facet's digits."""
        self.slots += [f"{facet}{run}" for facet, runs in FACETS.items() for run in range(runs)]
        self.slots_in_use: set[str] = set()
        self._columns = {slot: len(self.facts) + 2 * place for place, slot in enumerate(self.slots)}

    def outline(self, text: bytes, count_numbers: bool) -> Outline | None:
        """None unless `text` is one whole event whose fields can be sliced out as they stand."""
        if not (found := _scan_whole(text)) or b"ph" not in found.members:
            return None
        members, args = found.members, found.args
        if (faults := frozenset(found.faults)) not in self.fault_sets:
            self.fault_sets.append(faults)
        row = [0] * (len(self.facts) + 2 * len(self.slots))
        is_flow = text[slice(*members[b"ph"])] in _FLOWS
        row[:2] = int(Verdict.FLOW if is_flow else Verdict.EVENT), self.fault_sets.index(faults)
        if is_flow:
            return Outline(row, [])

        spans: dict[str, Span] = {}
        numbers = [("ts_ns", members.get(b"ts")), ("dur_ns", members.get(b"dur"))]
        for slot, span in numbers + [(slot, args.get(key)) for key, slot in self._numbers]:
            if span and slot not in spans and (value := text[span[0] : span[1]]) != b"null":
                if not (number := _plain_number(value)) or (b"." in value and not slot.endswith("_ns")):
                    return None  # the plain reader knows that 17.0 is 17
                spans[slot] = span[0] + len(number[1]), span[1] - len(number[1])

        cat, name = (text[slice(*members.get(key, (0, 0)))].strip(b'"') for key in (b"cat", b"name"))
        title = (cat + b" " + name).decode(errors="replace")
        unwanted = [key for key in self._fields.only if not self._fields.wants(key, title)]
        row[2 + len(FACETS) : len(self.facts)] = [int(key not in unwanted) for key in self._fields.only]
        inputs = [key.encode() for key in self._fields.inputs if key not in unwanted]
        facets = (
            [(members[key], key) for key in _KIND_KEYS if key in members]
            + [(args[key], b"args " + key) for key in self._labels if key in args],
            [(args[key], key) for key in inputs if key in args],
        )
        for column, ((facet, most_runs), fields) in enumerate(zip(FACETS.items(), facets, strict=True), 2):
            fields.sort()
            written = tuple([(key, text[start:end]) for (start, end), key in fields])
            row[column] = self._texts.setdefault(written, len(self._texts))
            runs = _runs_with_digits(text, [span for span, _ in fields])
            if len(runs) > most_runs:
                return None
            spans.update((f"{facet}{place}", run) for place, run in enumerate(runs))

        slots = []
        self.slots_in_use.update(spans)
        for slot, (start, end) in spans.items():
            first, last = (text.count(b"1", 0, start), text.count(b"1", 0, end)) if count_numbers else (0, 0)
            slots.append((self._columns[slot], start - first, first, end - last, last))
        return Outline(row, slots)


def _scan_whole(text: bytes) -> lenient.Scan | None:
    try:
        found = lenient.scan(text) if text.startswith(b"{") else None
        if found and found.edits:
            found.value()
            if lenient.opens_soundly(text):  # the plain reader would end the event there, and mend nothing
                return None
    except lenient.ScanError:
        return None
    return found if found and skip_gap(text, found.end) == len(text) else None


def _runs_with_digits(text: bytes, spans: list[Span]) -> list[Span]:
    """Cover the spans that have digits with as few runs as take in no other digit."""
    runs: list[Span] = []
    for start, end in spans:
        if text.find(b"1", start, end) >= 0:
            if runs and text.find(b"1", runs[-1][1], start) < 0:
                start = runs.pop()[0]
            runs.append((start, end))
    return runs
