"""A JSON scanner that forgives what profilers get wrong.

It builds no values. It finds where an object ends and where its members lie, and lists the edits
that make it valid JSON.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import orjson

MAX_DEPTH = 500
LONG_EVENT_BYTES = 256 << 10
EVENT_KEYS = b"ph|cat|name|pid|tid|ts|dur|args|id|bp"

BARE_WORD = "a bare word such as inf or nan was read as unknown"
COMMA_IN_NUMBER = "a number written with a comma was mended"
CONTROL_CHARACTER = "a raw control character in a string was accepted"
BAD_UTF8 = "bytes that are not valid Unicode were replaced"
MISSING_VALUE = "a key with no value was read as unknown"
BARE_QUOTE = "an unescaped quote in a string was mended"
BARE_BACKSLASH = "an unescaped backslash in a string was mended"
STRAY_COMMA = "a stray comma was removed"
MISSING_COMMA = "a missing comma was inserted"
MISSING_QUOTE = "a key that lacks a quote was mended"
TOO_DEEP = f"the JSON nests more than {MAX_DEPTH} deep, which no profiler writes; check the file"
LOST = "text beyond mending was skipped, with any event in it"


class ScanError(Exception):
    """No value could be read."""


class UnfinishedError(ScanError):
    """The text ends inside the value."""


class UnreadableError(ScanError):
    """The text is beyond mending, or has a fault where none is allowed."""


class TooDeepError(ScanError):
    """The value nests deeper than MAX_DEPTH."""


_NUMBER = rb"-?(?:0|[1-9]\d*+)(?:\.\d++)?+(?:[eE](?:-\d++|\+?\d{1,2}))?+"
_SCALAR = rb'(?:"[ !#-\[\]-~]*+"|%b|true|false|null)' % _NUMBER
_ROW = rb"\[\s*+(?:%b(?:\s*+,\s*+%b)*+)?+\s*+\]" % (_SCALAR, _SCALAR)
_TABLE = rb"\[\s*+%b(?:\s*+,\s*+%b)*+\s*+\]" % (_ROW, _ROW)
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_BARE_KEY = rb'"?([A-Za-z_][\w ]*+)"?\s*+:'
_OBJECT_END = rb"\}(?=\s*+(?:[,}\]{]|\Z))"

# Nearly every member is this simple, and one match takes it whole.
_clean_member = re.compile(
    rb'\s*+"([ !#-\[\]-~]*+)"\s*+:\s*+(%b|%b|%b)\s*+(?:,(?=\s*+"[^"]*+"\s*+:)|(%b))'
    % (_SCALAR, _ROW, _TABLE, _OBJECT_END)
).match
_plain_text = re.compile(rb"[ !#-\[\]-~]*+").fullmatch
_space = re.compile(rb"[ \t\r\n]*+").match
_gap = re.compile(rb"[\s,]*+").match
_string = re.compile(_STRING, re.S).match
_key = re.compile(rb'"((?:[^"\\]++|\\.)*+)"\s*+:').match
_bare_key = re.compile(_BARE_KEY).match
_cut_key = re.compile(rb'"?(?:[^"\\\n]|\\.?)*+"?\s*+\Z').match
_word = re.compile(rb'[^\s,:{}\[\]"]++').match
_literal = re.compile(rb"%b|true|false|null" % _NUMBER).fullmatch
_comma_number = re.compile(
    rb"(?:(-?\d{1,3}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,}))|-?\d++,\d++(?:[eE][-+]?\d++)?)(?=\s*+[,}])"
).match
_after_member = re.compile(
    rb"[\s,]*%b|\s*+,[\s,]*+(?:%b\s*+:|%b)|\s++%b\s*+:" % (_OBJECT_END, _STRING, _BARE_KEY, _STRING)
).match
_after_item = re.compile(rb"\s*+[,\]]").match
_event_key_next = re.compile(rb'\s*+,\s*+"(?:%b)"\s*+:' % EVENT_KEYS).match
_valid_escapes = re.compile(r'(?:[^\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+').fullmatch
_escape_or_quote = re.compile(r'\\.|"', re.S)
_control = re.compile(r"[\x00-\x1f]").search


@dataclass
class Scan:
    """One object or array in `text`."""

    text: bytes
    start: int
    end: int = 0
    members: dict[bytes, tuple[int, int]] = field(default_factory=dict)
    args: dict[bytes, tuple[int, int]] = field(default_factory=dict)
    edits: list[tuple[int, int, bytes]] = field(default_factory=list)
    defects: set[str] = field(default_factory=set)

    def value(self) -> Any:
        parts: list[bytes] = []
        position = self.start
        for start, end, replacement in self.edits:
            parts += self.text[position:start], replacement
            position = end
        try:
            return orjson.loads(b"".join([*parts, self.text[position : self.end]]))
        except orjson.JSONDecodeError:
            raise UnreadableError from None


def scan(text: bytes, start: int = 0, stop: int | None = None, *, strict: bool = False) -> Scan:
    """Scan the object or array that opens at `start`, reading no further than `stop`."""
    scanner = _Scanner(text, len(text) if stop is None else stop, strict, Scan(text, start))
    scanner.found.end = scanner.container(start, 1, scanner.found.members)
    return scanner.found


def skip_gap(text: bytes, position: int) -> int:
    """Move past the white space and commas between two values."""
    gap = _gap(text, position)
    return gap.end() if gap else position


def starts_with_valid_object(text: bytes) -> bool:
    """Whether `text` opens with an object that has no fault, and no quote follows to cast doubt on its end."""
    try:
        return not text.startswith(b'"', scan(text, strict=True).end)
    except (UnfinishedError, UnreadableError):
        return False


def parse_sound(text: bytes) -> dict[str, Any] | None:
    """The object that `text` holds, if it needs no mending. This is far quicker than a scan."""
    if len(text) > 2 * MAX_DEPTH and text.count(b"[") + text.count(b"{") > MAX_DEPTH:
        return None  # the scanner checks the depth
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return value if type(value) is dict else None


def parse_all_sound(texts: list[bytes]) -> list[dict[str, Any]] | None:
    """As `parse_sound`, for many texts. Return None unless all of them are sound."""
    may_be_deep = max(map(len, texts)) > 2 * MAX_DEPTH
    try:
        values: list[Any] = list(map(parse_sound if may_be_deep else orjson.loads, texts))
    except orjson.JSONDecodeError:
        return None
    return values if set(map(type, values)) == {dict} else None


def is_cut_short(text: bytes | memoryview) -> bool:
    """Whether `text` is sound JSON that ends too early. On megabytes this is far quicker than a scan."""
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError as error:
        return "end of data" in error.msg
    return False


def parse(text: bytes, start: int = 0, stop: int | None = None) -> tuple[int, Any]:
    """The end and the value of the object at `start`, mended if need be."""
    piece = text[start:stop].rstrip(b", \t\r\n")
    try:
        return start + len(piece), orjson.loads(piece)
    except orjson.JSONDecodeError:
        found = scan(text, start, stop)
        return found.end, found.value()


@dataclass
class _Scanner:
    text: bytes
    stop: int
    strict: bool
    found: Scan

    def container(self, position: int, depth: int, spans: dict[bytes, tuple[int, int]] | None) -> int:
        if depth > MAX_DEPTH:
            raise TooDeepError
        text, stop = self.text, self.stop
        is_object = text[position] == ord("{")
        closer = ord("}" if is_object else "]")
        comma, wants_item, position = None, True, position + 1
        while True:
            while is_object and wants_item and (clean := _clean_member(text, position, stop)):
                if spans is not None:
                    spans[clean[1]] = clean.span(2)
                position = clean.end()
                if clean[3]:
                    return position
                comma = position - 1
            position = self.skip_space(position)
            if text[position] == closer:
                if wants_item and comma is not None:
                    self.repair(comma, comma + 1, b"", STRAY_COMMA)
                    self.found.edits.sort()
                return position + 1
            if text[position] == ord(","):
                if wants_item:
                    self.repair(position, position + 1, b"", STRAY_COMMA)
                else:
                    comma, wants_item = position, True
                position += 1
                continue
            if not wants_item:
                self.repair(position, position, b",", MISSING_COMMA)
            key, start = self.key(position) if is_object else (b"", position)
            if text[start] in b"{[":
                is_args = depth == 1 and key == b"args" and text[start] == ord("{")
                position = self.container(start, depth + 1, self.found.args if is_args else None)
            elif text[start] == ord('"'):
                position = self.string(start, is_object, depth)
            else:
                position = self.word(start, is_object)
            if spans is not None:
                spans[key] = start, position
            wants_item = False

    def skip_space(self, position: int) -> int:
        space = _space(self.text, position, self.stop)
        if not space or space.end() >= self.stop:
            raise UnfinishedError
        return space.end()

    def repair(self, start: int, end: int, replacement: bytes, *defects: str) -> None:
        if self.strict:
            raise UnreadableError
        self.found.edits.append((start, end, replacement))
        self.found.defects.update(defects)

    def key(self, position: int) -> tuple[bytes, int]:
        """The key at `position`, and where its value starts."""
        if key := _key(self.text, position, self.stop):
            self.repair_string(position, key.end(1) + 1)
        elif key := _bare_key(self.text, position, self.stop):
            self.repair(position, key.end(), b'"%b":' % key[1], MISSING_QUOTE)
        else:
            raise UnfinishedError if _cut_key(self.text, position, self.stop) else UnreadableError
        return key[1], self.skip_space(key.end())

    def word(self, start: int, in_object: bool) -> int:
        if in_object and (number := _comma_number(self.text, start, self.stop)):
            self.repair(start, number.end(), number[0].replace(b",", b"" if number[1] else b"."), COMMA_IN_NUMBER)
            return number.end()
        if not (word := _word(self.text, start, self.stop)):
            if not in_object or self.text[start] not in b",}":
                raise UnreadableError
            self.repair(start, start, b"null", MISSING_VALUE)
            return start
        if word.end() == self.stop:
            raise UnfinishedError
        if not _literal(word[0]):
            if number := re.fullmatch(rb"(-?)0*(\d+(?:\.\d+)?(?:[eE][-+]?[0-2]?\d{1,2})?)", word[0]):
                # Silently: to the fast reader, which masks digits, 007 is as good as 111.
                self.found.edits.append((start, word.end(), number[1] + number[2]))
            else:
                self.repair(start, word.end(), b"null", BARE_WORD)
        return word.end()

    def string(self, start: int, in_object: bool, depth: int) -> int:
        may_follow = _after_member if in_object else _after_item
        whole = _string(self.text, start, self.stop)
        if whole and (self.strict or may_follow(self.text, whole.end(), self.stop)):
            end = whole.end()
        elif self.strict:
            raise UnfinishedError
        else:
            end = self.guess_string_end(start, may_follow, depth)
        self.repair_string(start, end)
        return end

    def guess_string_end(self, start: int, may_follow: Any, depth: int) -> int:
        """Where a string with unescaped quotes ends: before an event's next key, or where quotes pair up."""
        ends, paired, quotes, quote = [], [], 0, start
        while (quote := self.text.find(b'"', quote + 1, self.stop)) >= 0:
            if depth == 1 and _event_key_next(self.text, quote + 1, self.stop):
                return quote + 1
            if may_follow(self.text, quote + 1, self.stop):
                ends.append(quote + 1)
                if quotes % 2 == 0:
                    paired.append(quote + 1)
            quotes += 1
        if not ends:
            raise UnfinishedError
        if paired and b"\n" not in self.text[ends[0] : paired[0]]:
            return paired[0]
        return ends[0]

    def repair_string(self, start: int, end: int) -> None:
        if _plain_text(self.text, start + 1, end - 1):
            return
        defects = []
        raw = self.text[start + 1 : end - 1]
        text = raw.decode(errors="replace")
        if text.encode() != raw:
            defects.append(BAD_UTF8)
        if _control(text):
            defects.append(CONTROL_CHARACTER)
        if '"' in _escape_or_quote.findall(text):
            defects.append(BARE_QUOTE)
        if _valid_escapes(text):
            quoted = _escape_or_quote.sub(lambda m: '\\"' if m[0] == '"' else m[0], text)
            decoded = json.loads(f'"{quoted}"', strict=False)
            text = decoded.encode(errors="replace").decode()
            if text != decoded:
                defects.append(BAD_UTF8)
        else:
            defects.append(BARE_BACKSLASH)  # then \t in C:\train.py is no tab either
        if defects:
            self.repair(start, end, orjson.dumps(text), *defects)
