"""The query language: text to clauses. It knows nothing of traces."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from proftui.errors import QueryError

KEYS = {
    "t": "operator type",
    "n": "name",
    "p": "provider",
    "s": "input shapes",
    "kind": "operator, annotation or runtime; in the tree also module or python",
    "in": "an enclosing annotation, module or operator",
    "k": "kernel",
    "g": "kernel group",
    "cause": "cause of the gap before a kernel: late, queued or unknown",
    "host": "what the host was in during that gap",
    "d": "one execution's duration",
    "id": "one execution, as numbered in the step view",
    "run": "run",
    "dev": "device",
    "rank": "rank",
    "time": "start time",
}
ADDING_KEYS = ("t", "n", "")
OP_KEYS = (*ADDING_KEYS, "p", "s", "kind")
KERNEL_KEYS = ("k", "g")
GAP_KEYS = ("cause", "host")
WORK_KEYS = (*KERNEL_KEYS, *GAP_KEYS, "dev")
"""These pick device work. In a host view they pick its launchers, and only its time counts."""
SCOPE_KEYS = ("run", "dev", "rank", "time")
_TIME_KEYS = ("d", "time")
_NUMERIC_KEYS = (*_TIME_KEYS, "id", "run", "dev", "rank")
WARM = "warm"

_UNITS_NS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "": 10**3, "ms": 10**6, "s": 10**9}
_HEAD = re.compile(r"\s*([A-Za-z_]\w*)?\s*(!=|!~|>=|<=|=|~|>|<)")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_LARGEST = 1 << 62


@dataclass(frozen=True)
class Value:
    text: str
    is_quoted: bool
    position: int


@dataclass(frozen=True)
class Clause:
    key: str
    operator: str
    """One of `=`, `~`, `<`, `<=`, `>`, `>=`."""
    excludes: bool
    values: tuple[Value, ...]
    text: str
    """As written."""
    ranges: tuple[tuple[int, int], ...] = ()
    """For a numeric key: the values, inclusive at both ends. Times are nanoseconds."""

    @property
    def adds(self) -> bool:
        return self.key in ADDING_KEYS and self.operator == "=" and not self.excludes

    @property
    def is_bare(self) -> bool:
        return self.adds and not self.key and not self.text.startswith("=")

    def holds(self, number: int) -> bool:
        return any(low <= number <= high for low, high in self.ranges) != self.excludes


@dataclass(frozen=True)
class Query:
    parts: tuple[tuple[Clause, ...], ...] = ()
    """The clauses of each `&` part."""

    def __str__(self) -> str:
        return " & ".join(";".join(clause.text for clause in part) for part in self.parts)

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __and__(self, other: "Query | str") -> "Query":
        parts = (parse(other) if isinstance(other, str) else other).parts
        written = [str(Query((part,))) for part in self.parts]
        return Query(self.parts + tuple(part for part in parts if str(Query((part,))) not in written))

    def clauses(self, *keys: str) -> list[Clause]:
        return [clause for part in self.parts for clause in part if not keys or clause.key in keys]

    def keeping(self, keep: Callable[[Clause], bool]) -> "Query":
        parts = (tuple(filter(keep, part)) for part in self.parts)
        return Query(tuple(filter(None, parts)))

    def only(self, *keys: str) -> "Query":
        return self.keeping(lambda clause: clause.key in keys)

    def without(self, *keys: str) -> "Query":
        return self.keeping(lambda clause: clause.key not in keys)


def parse(text: str) -> Query:
    parts: list[list[Clause]] = [[]]
    start = 0
    for end, separator in _separators(text):
        if text[start:end].strip():
            parts[-1].append(_clause(text, start, end))
        if separator == " & ":
            parts.append([])
        start = end + len(separator)
    return Query(tuple(tuple(part) for part in parts if part))


def quote(value: str, *, always: bool = False) -> str:
    """`value` as it must be written to mean just itself."""
    if not always and re.fullmatch(r"[\w:./#@+-]+", value):
        return value
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'


def equals(key: str, values: Iterable[str]) -> str:
    return f"{key}={','.join(map(quote, values))}"


def _separators(text: str) -> Iterator[tuple[int, str]]:
    position, may_open = 0, True
    while position < len(text):
        character = text[position]
        if character == '"' and may_open:
            position = _closing_quote(text, position)
        elif character == ";" or text.startswith(" & ", position):
            separator = ";" if character == ";" else " & "
            yield position, separator
            position, character = position + len(separator) - 1, ";"
        may_open = character in "=~,;" or (may_open and character.isspace())
        position += 1
    yield len(text), ""


def _closing_quote(text: str, opening: int) -> int:
    position = opening + 1
    while position < len(text) and text[position] != '"':
        position += 2 if text[position] == "\\" else 1
    if position >= len(text):
        raise QueryError("this quote is never closed", text, opening)
    return position


def _clause(text: str, start: int, end: int) -> Clause:
    key, operator, position = "", "=", start
    if head := _HEAD.match(text, start, end):
        compares = head[2][0] in "<>"
        if not compares or head[1] in KEYS:  # otherwise a name such as gemm<float>
            key, operator, position = head[1] or "", head[2], head.end()
            if key and key not in KEYS:
                raise QueryError(f"unknown key {key!r}; the keys are {', '.join(KEYS)}", text, head.start(1))
            if compares and key not in _NUMERIC_KEYS:
                raise QueryError(f"{key} takes =, !=, ~ or !~", text, head.start(2))
            if "~" in operator and key in _NUMERIC_KEYS:
                raise QueryError(f"{key} is a number; use =, !=, < or >", text, head.start(2))
    excludes, operator = operator.startswith("!"), operator.lstrip("!")
    values = tuple(_values(text, position, end))
    if not values:
        raise QueryError("a value is missing", text, position)
    ranges: tuple[tuple[int, int], ...] = ()
    if key in _NUMERIC_KEYS:
        numeric = [value for value in values if (key, operator, value.text) != ("run", "=", WARM)]
        ranges = tuple(_range(key, operator, value, text) for value in numeric)
    return Clause(key, operator, excludes, values, text[start:end].strip(), ranges)


def _values(text: str, position: int, end: int) -> Iterator[Value]:
    while position < end:
        if text[position].isspace() or text[position] == ",":
            position += 1
        elif text[position] == '"':
            closing = _closing_quote(text, position)
            if text[closing + 1 : end].lstrip()[:1] not in ("", ","):
                raise QueryError("a comma or a semicolon must follow a quoted value", text, closing + 1)
            yield Value(re.sub(r'\\(["\\])', r"\1", text[position + 1 : closing]), True, position)
            position = closing + 1
        else:
            stop = _end_of_value(text, position, end)
            yield Value(text[position:stop].rstrip(), False, position)
            position = stop


def _end_of_value(text: str, position: int, end: int) -> int:
    """The next comma outside brackets: shapes, templates and `a{1,3}` have commas of their own."""
    opened: list[tuple[str, int]] = []
    commas: list[int] = []
    for place in range(position, end):
        character = text[place]
        if character == "," and not opened:
            return place
        if character == ",":
            commas.append(place)
        elif character in _CLOSERS:
            opened.append((_CLOSERS[character], len(commas)))
        elif opened and character == opened[-1][0]:
            del commas[opened.pop()[1] :]
    return commas[0] if commas else end  # a bracket that never closes protects nothing


def _range(key: str, operator: str, value: Value, text: str) -> tuple[int, int]:
    def number(written: str) -> int:
        if key in _TIME_KEYS:
            time = re.fullmatch(r"\s*([0-9]{0,18})(?:\.([0-9]{1,18}))?\s*([nuµμm]?s|)\s*", written)
            if not time or not (time[1] or time[2]):
                raise QueryError("expected a time such as 100us, 2ms or 1.5s", text, value.position)
            decimals = time[2] or ""
            return min(int(time[1] + decimals) * _UNITS_NS[time[3]] // int(10 ** len(decimals)), _LARGEST)
        if not re.fullmatch(r"\s*-?[0-9]{1,18}\s*", written):
            extra = f", or {WARM}" if key == "run" else ""
            raise QueryError(f"expected a number or a range such as 2..5{extra}", text, value.position)
        return int(written)

    if operator != "=":
        edge = number(value.text)
        low, high = edge + (operator == ">"), edge - (operator == "<")
        return (low, _LARGEST) if operator[0] == ">" else (-_LARGEST, high)
    first, dots, last = value.text.partition("..")
    if not dots:
        return number(first), number(first)
    if key in _TIME_KEYS and first.strip()[-1:].isdigit():  # in 1..2ms the unit serves both ends
        first += last.strip().lstrip("0123456789. ")
    low, high = number(first) if first else -_LARGEST, number(last) if last else _LARGEST
    if low > high:
        raise QueryError("this range runs backwards", text, value.position)
    return low, high
