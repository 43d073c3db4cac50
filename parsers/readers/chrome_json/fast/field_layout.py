"""Finds where the fields lie in a template.

Templates that differ only in the lengths of their numbers share one `FieldLayout`, and only those are scanned.
"""

import re
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

from proftui.parsers.readers import json_repair
from proftui.parsers.readers.chrome_json.fields import SIGNATURE_KEYS, Fields
from proftui.parsers.readers.chrome_json.plain import FLOWS
from proftui.parsers.readers.json_repair import skip_gap

_SIGNATURE_KEYS = [key.encode() for key in SIGNATURE_KEYS]
_FLOWS = [b'"%b"' % phase.encode() for phase in FLOWS]
_plain_number = re.compile(rb'("?)[-+.\w]++\1').fullmatch
_is_decimal = re.compile(rb"\.|^-?1+[eE]").search
_split_at_numbers = re.compile(b"(11*)").split
_SURROGATE = re.compile(rb"\\u[dD]").search
FIELD_GROUPS = {"signature": 5, "inputs": 3}
"""The intern tables, and how many runs of text may hold the digits of each one's fields."""

Span = tuple[int, int]


class MatchStatus(IntEnum):
    UNMATCHED = 0
    FLOW = 1
    EVENT = 2


class FieldLayout(NamedTuple):
    row: list[int]
    """The fixed columns, then a start and a length for each slot: a stretch of text to slice out."""
    slots: list[tuple[int, int, int, int, int]]
    """The column; then for the start and the end, how many other bytes and how many numbers come before."""


class FieldLocator:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._labels = [key.encode() for key in fields.labels]
        self._numbers = [(key.encode(), column) for key, column in fields.numbers.items()]
        self._texts: dict[tuple[tuple[bytes, bytes], ...], int] = {}
        self.defect_sets: list[frozenset[str]] = [frozenset()]
        self._layouts: dict[bytes, FieldLayout | None] = {}
        self.slots = ["ts_ns", "dur_ns", *fields.number_columns]
        """The numbers, and `signature0`, `inputs0`, ...: the runs of text with each group's digits."""
        self.slots += [f"{group}{run}" for group, runs in FIELD_GROUPS.items() for run in range(runs)]
        self.slots_in_use: set[str] = set()
        self.input_slots = {key: f"whole {key}" for key in fields.inputs}
        """Further slots, with each input's whole value. They are sliced out only where inputs seldom repeat."""
        every_slot = (*self.slots, *self.input_slots.values())
        self.columns = ["status", "defects", *FIELD_GROUPS, *(slot + part for slot in every_slot for part in "@#")]
        """`defects` indexes `defect_sets`. Each group has a number for its fields' text without digits.

        `SLOT@` and `SLOT#` are each slot's start and size.
        """

    def measure(self, template: bytes) -> list[int] | None:
        """The template's value for each of `columns`."""
        # In an escape such as \u00e9 the number of digits is structure.
        parts = [template] if b"\\u" in template else _split_at_numbers(template)
        text = b"1".join(parts[::2])
        if text not in self._layouts:
            self._layouts[text] = self._locate(text, count_numbers=len(parts) > 1)
        if not (layout := self._layouts[text]):
            return None
        digits_before = [0, *accumulate(map(len, parts[1::2]))]
        row = layout.row.copy()
        for column, start, numbers_before, end, numbers_before_end in layout.slots:
            row[column] = start = start + digits_before[numbers_before]
            row[column + 1] = end + digits_before[numbers_before_end] - start
        return row

    def _locate(self, text: bytes, count_numbers: bool) -> FieldLayout | None:
        """None unless `text` is one whole event whose fields can be sliced out as they stand."""
        if _SURROGATE(text):  # masking makes pairs of halves, and halves of pairs
            return None
        if not (found := _scan_whole(text)) or b"ph" not in found.members:
            return None
        members, args = found.members, found.args
        if (defects := frozenset(found.defects)) not in self.defect_sets:
            self.defect_sets.append(defects)
        row = [0] * len(self.columns)
        is_flow = text[slice(*members[b"ph"])] in _FLOWS
        if is_flow and self._fields.keeps_flows:
            is_flow, args = False, {key: span for key, span in members.items() if key == b"id"}
        row[:2] = int(MatchStatus.FLOW if is_flow else MatchStatus.EVENT), self.defect_sets.index(defects)
        if is_flow:
            return FieldLayout(row, [])

        spans: dict[str, Span] = {}
        numbers = [("ts_ns", members.get(b"ts")), ("dur_ns", members.get(b"dur"))]
        for slot, span in numbers + [(slot, args.get(key)) for key, slot in self._numbers]:
            if span and slot not in spans and text[span[0] : span[1]] != b"null":
                if not (digits := number_in(text, span, is_time=slot.endswith("_ns"))):
                    return None
                spans[slot] = digits

        cat, name = (text[slice(*members.get(key, (0, 0)))].strip(b'"') for key in (b"cat", b"name"))
        title = (cat + b" " + name).decode(errors="replace")
        inputs = [key.encode() for key in self._fields.inputs if self._fields.wants(key, title)]
        groups = (
            [(members[key], key) for key in _SIGNATURE_KEYS if key in members]
            + [(args[key], b"args " + key) for key in self._labels if key in args],
            [(args[key], key) for key in inputs if key in args],
        )
        for column, ((group, most_runs), fields) in enumerate(zip(FIELD_GROUPS.items(), groups, strict=True), 2):
            fields.sort()
            written = tuple([(key, text[start:end]) for (start, end), key in fields])
            row[column] = self._texts.setdefault(written, len(self._texts))
            runs = _runs_with_digits(text, [span for span, _ in fields])
            if len(runs) > most_runs:
                return None
            spans.update((f"{group}{index}", run) for index, run in enumerate(runs))

        spans.update((self.input_slots[key.decode()], args[key]) for key in inputs if key in args)
        slots = []
        self.slots_in_use.update(spans)
        for slot, (start, end) in spans.items():
            first, last = (text.count(b"1", 0, start), text.count(b"1", 0, end)) if count_numbers else (0, 0)
            slots.append((self.columns.index(f"{slot}@"), start - first, first, end - last, last))
        return FieldLayout(row, slots)


def number_in(text: bytes, span: Span, *, is_time: bool = False) -> Span | None:
    """The span without its quotes, if polars can cast it. The plain reader knows more, such as that 17.0 is 17."""
    if not (number := _plain_number(value := text[span[0] : span[1]])) or (not is_time and _is_decimal(value)):
        return None
    return span[0] + len(number[1]), span[1] - len(number[1])


def _scan_whole(text: bytes) -> json_repair.Scan | None:
    try:
        found = json_repair.scan(text) if text.startswith(b"{") else None
        if found and found.edits:
            found.value()
            # The plain reader would end the event there, and mend nothing.
            if json_repair.starts_with_valid_object(text):
                return None
    except json_repair.ScanError:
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
