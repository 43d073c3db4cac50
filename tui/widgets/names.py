"""Cuts names so that what tells them apart stays."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from string import ascii_letters, digits

from rich.cells import set_cell_size

from proftui.formatting import safe, shared_start, width
from proftui.parsers.names import strip_prefixes
from proftui.tui.widgets.drawing import fit

_between_slashes = re.compile(r"[^/]*/|[^/]+").findall
_between_dots = re.compile(r"[^.]+(?:\.\d+)*\.?|\.").findall  # layers.3. is one part
_LONGEST_PATH = 400
_SHORTEST_LABEL = 9


def fit_name(name: str, room: int, usual: Mapping[str, int] | None = None) -> str:
    """Fit a name. It first loses the prefix that nearly all have; and a path, the parts that are most `usual`."""
    if width(name) > room:
        name = _without_usual_parts(safe(strip_prefixes(name, thoroughly=True)), room, usual or {})
    return fit(name, room)


def _path_parts(name: str) -> list[str]:
    if len(name) > _LONGEST_PATH or "<" in name:
        return []
    return _between_slashes(name) if "/" in name else _between_dots(name) if name.count(".") > 1 else []


def _without_usual_parts(name: str, room: int, usual: Mapping[str, int]) -> str:
    """The last part stays, and those with a number go last."""
    parts = _path_parts(name)
    for place in sorted(
        range(len(parts) - 1), key=lambda at: (any(map(str.isdigit, parts[at])), -usual.get(parts[at], 0))
    ):
        if width(name) <= room:
            break
        parts[place] = "…"
        name = re.sub("…+", "…", "".join(parts))
    return name


def fit_names(names: Sequence[str], room: int) -> list[str]:
    """Fit neighbours. Where different ones would be cut to look the same, keep the word that parts them."""
    usual = Counter(part for name in set(names) if width(name) > room for part in set(_path_parts(name)))
    fitted = [fit_name(name, room, usual) for name in names]
    alike: dict[str, set[str]] = {}
    for name, text in zip(names, fitted, strict=True):
        alike.setdefault(text, set()).add(name)
    for index, name in enumerate(names):
        if len(others := alike[fitted[index]]) > 1:
            rest = name[len(shared_start(others).rstrip(ascii_letters + digits)) :]
            head = set_cell_size(safe(name), max(room - width(safe(rest)) - 1, 0))
            fitted[index] = head + "…" + fit(rest, room - width(head) - 1)
    return fitted


def block_label(name: str, room: int) -> str:
    """Label a block of a timeline or a flame graph. In a narrow one, a path or a Python frame keeps only its end."""
    name = safe(strip_prefixes(name, thoroughly=True))
    if width(name) > room and (ending := re.search(r"(?:\): |^run )(\w.*)", name)):
        name = ending[1]
    if room > 24:
        return fit_name(name, room)
    while width(name) > room and (rest := name.partition("/")[2]):
        name = rest
    if width(name) > room:  # a stump of a few letters would only be noise
        name = set_cell_size(name, room - 1) + "…" if room >= _SHORTEST_LABEL else ""
    return set_cell_size(name, max(room, 0))
