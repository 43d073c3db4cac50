"""A trace's text and numbers, made fit for a terminal."""

import re
from collections.abc import Callable, Collection

# C0 and C1 controls, line separators, bidirectional overrides, and the surrogates of undecodable file names
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    """With every control character spelled out, so that none can command the terminal."""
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


def say_progress(done: int, size: int | None, seconds: float) -> str:
    """Bytes, rate and time left."""
    words = [f"{done / 1e6:,.0f} of {size / 1e6:,.0f} MB" if size else f"{done / 1e6:,.0f} MB"]
    if done and seconds > 0.1:
        words.append(f"{done / seconds / 1e6:,.0f} MB/s")
        if size:
            words.append(f"{seconds * (size - done) / done:,.0f} s left" if done < size else "linking")
    return ", ".join(words)
