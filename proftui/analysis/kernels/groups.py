"""Put a kernel in a group, by the user's rules and then the built-in ones."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import polars as pl

from proftui.analysis.kernels.names import parse
from proftui.analysis.kernels.rules import EXPERT_PARALLEL, FAMILIES, LOCAL, MISC, OPERATOR_RULES, RULES, SILENT_SCOPES
from proftui.errors import InputError

# Enough for any function's name; bounds the work on text that is not one.
_WORD_BOUNDARIES = ("([A-Z])([A-Z][a-z])", "([a-z])([A-Z])", "([A-Za-z])([0-9])", "([0-9])([A-Za-z])")
_WORDS_LIMIT = 300
_LAYOUT = "write each group as a [[group]] table with name = \"...\" and match = 'REGEX'"


class CustomRule(NamedTuple):
    group: str
    pattern: str
    is_communication: bool | None = None


@dataclass(frozen=True)
class Groups:
    """`Groups()` has the built-in rules alone."""

    custom: tuple[CustomRule, ...] = ()  # tried in order

    @classmethod
    def from_file(cls, path: str | os.PathLike[str] | None) -> "Groups":
        """Read the `[[group]]` tables of a TOML file, if one is given, or raise `InputError`."""
        if not path:
            return cls()
        try:
            return cls(_custom_rules(_read_toml(path)))
        except ValueError as fault:
            raise InputError(" ".join(f"{os.fspath(path)}: {fault}".splitlines())) from None

    def of(self, name: str) -> str:
        """The group of the kernel with this full name."""
        if rule := self._rule_for(name):
            return rule.group
        kernel = parse(name)
        return _built_in_group(kernel.function, kernel.functor, kernel.scopes)

    def of_operators(self, op_types: pl.Series) -> pl.Series:
        """The group of each operator type. There may be very many, so the built-in rules are applied in bulk."""
        name = pl.col("name")
        last_part = pl.when(name.str.starts_with("aten::")).then(name.str.replace("(?s)^.*::", "")).otherwise(name)
        words = last_part.str.slice(0, _WORDS_LIMIT)
        for boundary in _WORD_BOUNDARIES:
            words = words.str.replace_all(boundary, "${1}_${2}")
        words = ("_" + words.str.to_lowercase() + "_").str.replace_all("[^a-z0-9]+", "_")
        # No term has a long number, so types that differ only in one are tested once.
        phrases = op_types.to_frame("name").select("^" + words.str.replace_all("[0-9]{4,}", "0000")).to_series()
        distinct = phrases.unique().drop_nulls().alias("name")
        found = (
            pl.when(name.str.contains(_pattern(terms).pattern)).then(pl.lit(group))
            for group, terms in (*OPERATOR_RULES, *RULES)
        )
        groups = distinct.to_frame().select(pl.coalesce(*found, pl.lit(MISC))).to_series()
        built_in = phrases.replace_strict(distinct, groups, default=None, return_dtype=pl.String)
        if not self.custom:
            return built_in
        own = {each: rule.group for each in op_types.drop_nulls().unique() if (rule := self._rule_for(each))}
        return op_types.replace_strict(own, default=built_in, return_dtype=pl.String) if own else built_in

    def is_communication(self, name: str) -> bool | None:
        """What the user's rule for this kernel says, if it says so."""
        return rule.is_communication if (rule := self._rule_for(name)) else None

    def rules_used_by(self, names: Iterable[str]) -> set[CustomRule]:
        """Find the user's rules that decide the group of any of these names."""
        return {rule for name in names if (rule := self._rule_for(name))} if self.custom else set()

    def _rule_for(self, name: str) -> CustomRule | None:
        return next((rule for rule in self.custom if re.search(rule.pattern, name)), None)


@lru_cache(maxsize=4096)  # instances of one template differ only in what `parse` drops
def _built_in_group(function: str, functor: str, scopes: tuple[str, ...]) -> str:
    both = _words(f"{function} {functor}")
    for family in FAMILIES:
        if _pattern(family.terms).search(both):
            return _first_match(both, among=family.may_be.split()) or family.group
    if _pattern(EXPERT_PARALLEL).search(_words(" ".join((*scopes, function)))) and not _pattern(LOCAL).search(both):
        return "nccl"
    # The innermost namespace says the most. A bare `kernel` leaves the decision to it.
    evidence = [functor, *(scope for scope in reversed(scopes) if scope not in SILENT_SCOPES)]
    evidence.insert(len(evidence) if function.lower() == "kernel" else 0, function)
    return next(filter(None, (_first_match(_words(text)) for text in evidence if text)), MISC)


def _first_match(words: str, among: list[str] | None = None) -> str | None:
    for group, terms in RULES:
        if (among is None or group in among) and _pattern(terms).search(words):
            return group
    return None


def _words(text: str) -> str:
    """`RMSNorm2dKernel` becomes `^_rms_norm_2_d_kernel_`."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", text[:_WORDS_LIMIT])
    return f"^_{'_'.join(words).lower()}_"


@cache
def _pattern(terms: str) -> re.Pattern[str]:
    """Compile a rule's terms to search the output of `_words`."""
    choices = []
    for term in terms.split():
        words = "_?".join(re.findall(r"[a-z*]+|[0-9]+", term)).replace("*", "[a-z]*")
        choices.append(rf"\^_{words}" if term.startswith("^") else f"_{words}")
    return re.compile(f"(?:{'|'.join(choices)})_")


def _read_toml(path: str | os.PathLike[str]) -> dict[str, object]:
    import tomllib  # few runs have a groups file

    try:
        with open(path, encoding="utf-8-sig") as file:
            return tomllib.loads(file.read())
    except OSError as error:
        raise ValueError(f"{error.strerror or error}; give --groups a readable TOML file") from None
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save the groups file as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"not valid TOML: {error}; {_LAYOUT}") from None


def _custom_rules(document: dict[str, object]) -> tuple[CustomRule, ...]:
    if unknown := sorted(document.keys() - {"group"}):
        raise ValueError(f"unknown key {unknown[0]!r}; {_LAYOUT}")
    tables = document.get("group", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError(f"'group' is not a list of tables; {_LAYOUT}")
    if not tables:
        raise ValueError(f"no groups; {_LAYOUT}")
    return tuple(_custom_rule(table, number) for number, table in enumerate(tables, 1))


def _custom_rule(table: dict[str, object], number: int) -> CustomRule:
    if unknown := sorted(table.keys() - {"name", "match", "communication"}):
        raise ValueError(f"group {number} has the unknown key {unknown[0]!r}; use only name, match and communication")
    name, pattern = (_text(table, key, number) for key in ("name", "match"))
    if not name.strip() or not name.isprintable():
        raise ValueError(f"group {number} has a blank or unprintable name; name it with one line of text")
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"group {number} ({name}) has a bad regular expression: {error}; "
            "correct it, with a backslash before any character meant literally"
        ) from None
    if not isinstance(is_communication := table.get("communication"), bool | None):
        raise ValueError(f"the communication of group {number} is neither true nor false; write it without quotes")
    return CustomRule(name, pattern, is_communication)


def _text(table: dict[str, object], key: str, number: int) -> str:
    if key not in table:
        raise ValueError(f"group {number} has no {key}; {_LAYOUT}")
    value = table[key]
    if not isinstance(value, str):
        raise ValueError(f"the {key} of group {number} is not a string; write one string, in quotes")
    return value
