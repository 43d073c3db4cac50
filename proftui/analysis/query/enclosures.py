"""Finds the spans that lie inside something that a clause names."""

from functools import reduce
from operator import or_

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.query.clauses import Clause
from proftui.analysis.query.masks import text_matches
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import END, as_of, row_numbers
from proftui.parsers.model.tree import sum_over_ancestors


def inside(clause: Clause, spans: pl.DataFrame, profile: Profile) -> pl.Series:
    """Test which spans lie in what is named. An operator lies in itself, and an annotation does not."""
    ops, frames = profile.ops, profile.trace.stack_frames
    named = text_matches(clause, ops["name"]) | _in_named_scope(clause, ops["scope"])
    named |= ops["module"].is_not_null() & text_matches(clause, ops["module"], ops["module"].str.replace(r"_\d+$", ""))
    enclosures = sum_over_ancestors(spans["parent"], named[spans["op"]].cast(pl.Int32))
    by_adoption = adopted(profile, enclosures > 0)
    enclosures -= (named & (ops["kind"] == Kind.ANNOTATION.value))[spans["op"]].cast(pl.Int32)
    frames = frames.filter(named[frames["op"]])
    found = (enclosures > 0) | by_adoption
    if profile.trace.metadata.has_crossing_ranges:
        is_range = (named & (ops["kind"] == Kind.ANNOTATION.value))[spans["op"]]
        found |= _within_frames(spans, spans.filter(is_range)) & ~is_range
    return found | in_frames(spans, frames, profile) if len(frames) else found


def in_frames(spans: pl.DataFrame, frames: pl.DataFrame, profile: Profile) -> pl.Series:
    """Test which spans lie in some Python frames. Those of an autograd thread lie in the frames that wait for it."""
    found = _within_frames(spans, frames)
    if len(autograd := profile.helpers.filter("is_autograd")):
        on_main = spans.with_columns(pl.col("thread").replace(autograd["thread"], autograd["main"]))
        found |= _within_frames(on_main, frames)
    if profile.adopters is not None:  # a synthetic span has no thread, and lies where it was launched
        found |= found[profile.adopters].fill_null(False) & spans["thread"].is_null()
    return found


def adopted(profile: Profile, holders: pl.Series) -> pl.Series | bool:
    """Test which spans are taken in by one of `holders`, a mask that includes its spans' descendants."""
    if (adopters := profile.adopters) is None:
        return False
    once = holders[adopters].fill_null(False)
    return once | once[adopters].fill_null(False)  # a synthetic span may be launched on a helper thread


def enclosing_names(profile: Profile) -> pl.Series:
    """The names that are worth offering for an `in` clause."""
    if profile.trace.metadata.has_named_nodes:
        scopes = profile.ops["scope"].unique().str.extract("^(.+)/").drop_nulls()
        parts = scopes.str.split("/").explode(empty_as_null=False)
        return pl.concat([scopes, parts.filter(parts != "")])
    enclosing = profile.ops.filter(pl.col("kind").is_in([Kind.ANNOTATION.value, Kind.MODULE.value]))
    return enclosing["module"].fill_null(enclosing["name"])


def with_descendants(parents: pl.Series, named: pl.Series) -> pl.Series:
    if named.sum() != 1:
        return sum_over_ancestors(parents, named.cast(pl.Int32)) > 0
    # One span's descendants follow it without a break.
    root, rows = named.arg_max() or 0, row_numbers(len(parents))
    is_beyond = (parents[root + 1 :] < root).fill_null(True)
    descendants = is_beyond.append(pl.Series([True])).arg_max() or 0
    return (rows >= root) & (rows <= root + descendants)


def _in_named_scope(clause: Clause, scopes: pl.Series) -> pl.Series:
    """A node called /encoder/layer.3/Add is in `layer.3`, `encoder` and `/encoder/layer.3`."""
    scopes = "/" + scopes.str.strip_prefix("/")
    tests = []
    for value in clause.values:
        text = pl.escape_regex(value.text.strip("/"))
        if clause.operator == "=":
            pattern = text if value.is_quoted else text.replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
            tests.append(scopes.str.contains(f"{'^' if value.text.startswith('/') else ''}/{pattern}/"))
    return reduce(or_, tests).fill_null(False) if tests else text_matches(clause, scopes)


def _within_frames(spans: pl.DataFrame, frames: pl.DataFrame) -> pl.Series:
    reach = frames.sort("start_ns").select("thread", "start_ns", reach=END.cum_max().over("thread"))
    return (reach["reach"][as_of(spans, reach, "thread")] >= spans.select(END).to_series()).fill_null(False)
