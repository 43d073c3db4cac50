"""The command line that prints a table, written so that a shell gives back every name exactly."""

import os
import shlex
from collections.abc import Sequence

from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.query import Clause, Query, Request, search


def command_for(dataset: Dataset, view: str | None, request: Request, groups_file: str | None) -> str:
    paths = (
        f"./{word}" if word in dataset.paths and word[:1] == "-" and word[1:] else word for word in dataset.arguments
    )
    words = ["proftui", *paths, *dataset.options.flags]
    if view:
        words += ["--view", view]
    if query := str(Query(tuple(tuple(map(_without_nul, part)) for part in request.query.parts))):
        words += [f"--query={query}"] if query.startswith("-") else ["-q", query]
    if request.measure and request.measure != dataset.measures[0]:
        words += ["--measure", request.measure]
    if request.sort:
        words += ["--sort", request.sort]
    if request.what_if:
        words += ["--what-if", f"{request.what_if:g}"]
    if request.reverse:
        words.append("--reverse")
    if groups_file:
        words += ["--groups", groups_file]
    return shell_line(words)


def shell_line(words: Sequence[str]) -> str:
    return " ".join(shlex.quote(word) if word.isprintable() else _escaped(word) for word in words)


def _escaped(word: str) -> str:
    """Write `$'...'`, which bash, zsh and POSIX shells since 2024 read. It holds no control character itself."""
    return "$'" + "".join(c if c.isprintable() and c not in "'\\!" else _bytes_of(c) for c in word) + "'"


def _bytes_of(character: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(character))


def _without_nul(clause: Clause) -> Clause:
    """No argument can hold a NUL, but a pattern can spell one."""
    if "\0" not in clause.text or clause.operator != "=":
        return clause
    names = ("".join(c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in value.text) for value in clause.values)
    found = search(clause.key, f"(?-i)^(?:{'|'.join(names)})$")
    return ~found if clause.excludes else found
