"""Writes a trace's text and numbers for people, safely for a terminal."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

# C0 and C1 controls, line separators, bidirectional overrides, and the surrogates of undecodable file names
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    """Spell out every control character, so that none can command the terminal."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # 20 ms that most tables need not pay

    return cell_len(text)


def shorten(text: str, room: int, ellipsis: str = "…") -> str:
    """Cut from the middle: names differ most at their ends."""
    if width(text) <= room:
        return text
    if room <= len(ellipsis):
        return ellipsis[: max(room, 0)]
    kept = room - len(ellipsis)
    head = _fitting(text, (kept + 1) // 2, lambda count: text[:count])
    return head + ellipsis + _fitting(text, kept - width(head), lambda count: text[len(text) - count :])


def _fitting(text: str, room: int, part: Callable[[int], str]) -> str:
    count = min(room, len(text))
    while width(part(count)) > room:
        count -= 1
    return part(count)


def shared_start(texts: Collection[str]) -> str:
    first, last = min(texts, default=""), max(texts, default="")
    return first[: next((place for place, character in enumerate(first) if character != last[place]), len(first))]


def pad(text: str, room: int, *, right: bool = False) -> str:
    space = " " * (room - width(text))
    return space + text if right else text + space


def format_progress(done: int, size: int | None, seconds: float) -> str:
    """Bytes, rate and time left."""
    words = [f"{format_bytes(done)} of {format_bytes(size)}" if size else format_bytes(done)]
    if done and seconds > 0.1:
        words.append(f"{format_bytes(done / seconds)}/s")
        if size:
            words.append(f"{seconds * (size - done) / done:,.0f} s left" if done < size else "linking")
    return ", ".join(words)


def format_duration(nanoseconds: float) -> str:
    """A time for a sentence: three or four digits and a unit."""
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if abs(value := nanoseconds / size) >= 1:
            return f"{value:,.{0 if abs(value) >= 1000 else 1 if abs(value) >= 10 else 2}f} {unit}"
    return f"{nanoseconds:.0f} ns" if nanoseconds else "0 us"


def format_bytes(count: float) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if abs(count) >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:.0f} B"


def format_change_in_bytes(count: float) -> str:
    return f"{'-' if count < 0 else '+'}{format_bytes(abs(count))}"


def format_percent(part: float, whole: float) -> str:
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.05 or 99.95 <= share < 100:
        return "<0.1%" if share < 1 else ">99.9%"
    return f"{share:.0f}%" if 9.5 <= abs(share) < 99.5 or share == 0 or share >= 100 else f"{share:.1f}%"


def pluralize(count: int, noun: str) -> str:
    if count != 1:
        noun = re.sub("(?<=[^aeiou])y$", "ie", noun) + ("es" if noun.endswith("ch") else "s")
    return f"{count:,} {noun}"


@lru_cache(maxsize=1024)
def brief_shapes(shapes: str | None) -> str:
    """Write [[2,3],[4],[],[]] as 2x3, 4: what tells two calls apart, in few cells."""
    inner = re.sub(r"(?<!,\[\])(?:,\[\])++\]( \+.*)?$", r"]\1", shapes or "")
    inner = re.sub(r"^\[(?:\[\],)*(.*)\]", r"\1", inner)
    brief = re.sub(r"\[([-\dx]+)\]", r"\1", re.sub(r"(\d),", r"\1x", inner)).replace(",", ", ")
    return "" if brief == "[]" else brief


def brief_types(dtypes: str | None) -> str:
    """Leave out the arguments at the end that are no tensors."""
    types = (dtypes or "").split(", ")
    while types and types[-1] in ("", "Scalar", "ScalarList"):
        types.pop()
    return ", ".join(types)


def sparkline(values: Sequence[float], highest: float) -> str:
    """Draw values as one row of columns that rise from zero."""
    return "".join("▁▂▃▄▅▆▇█"[round(7 * max(value, 0) / (highest or 1))] for value in values)


def capitalized(text: str) -> str:
    """Begin with a capital, and leave names such as GPU as they are."""
    return text[:1].upper() + text[1:]


def join_words(words: Sequence[str], most: int = 3) -> str:
    """Write "a, b and c". Past `most` words, the rest are counted."""
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"
