"""The keys of the query language. The parser, the selection, the completion and the help all read this table."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce
from operator import or_

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.core.collectives import collectives
from proftui.analysis.core.gaps import CAUSE_WORDS, all_gaps
from proftui.analysis.core.layers import has_layers, layers
from proftui.analysis.core.path.parts import ON_DEVICE, is_part
from proftui.analysis.core.phases import PHASES, phases
from proftui.analysis.core.runs import WARM_UP
from proftui.analysis.query.clauses import WARM, Clause, Query
from proftui.analysis.query.enclosures import enclosing_names, in_frames, inside
from proftui.analysis.query.masks import Mask, and_masks, number_matches, shapes_match, text_matches
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import mask_from_rows
from proftui.parsers.names import PROVIDER_SUFFIX
from proftui.parsers.names.frames import SOURCE

MINE = "mine"
LIBRARY = "library"
Match = Callable[[Clause, pl.DataFrame, Profile], pl.Series]


class ValueType(Enum):
    TEXT = auto()
    INTEGER = auto()
    TIME = auto()


class Level(Enum):
    """The rows that a key tests. `Selection` carries the result to all other events."""

    OP = auto()  # ops, and so their spans and the work that those own
    SPAN = auto()  # spans, and so the work that is launched inside them
    KERNEL = auto()  # kernels, and so their work
    WORK = auto()  # work. A span is then selected by what it launched, and only that work's time counts
    LABEL = auto()  # spans and work, each by its own label. Only selected work's time counts towards a span
    DURATION = auto()  # any events, by their `dur_ns`
    TIME = auto()  # any events, by their `start_ns`
    RUN = auto()  # any events, by their `run`
    MOMENT = auto()  # no events. It chooses when the views of live memory look


@dataclass(frozen=True)
class Key:
    name: str
    help: str
    level: Level
    columns: tuple[str, ...] = ()
    """The columns of its level that hold its values. A key that needs more than to compare them has a `match`."""
    type: ValueType = ValueType.TEXT
    match: Match | None = None
    """Tests which rows have any of a clause's values."""
    values: Callable[[Profile], pl.Series] | None = None
    """What to offer as completions, if not the values of its last column."""
    words: tuple[str, ...] = ()
    """Values that every trace has."""
    adds: bool = False
    """Whether its inclusions add to those of other such keys, where all other clauses narrow."""
    is_scope: bool = False
    """Whether it also narrows the whole that percentages are shares of."""


def _short_providers(ops: pl.DataFrame) -> pl.Series:
    return ops["provider"].str.strip_suffix(PROVIDER_SUFFIX)


def _provider(clause: Clause, ops: pl.DataFrame, _: Profile) -> pl.Series:
    short = _short_providers(ops)
    return text_matches(clause, ops["provider"], short, short.str.to_lowercase(), short.str.to_uppercase())


def _ends_gap(clause: Clause, work: pl.DataFrame, profile: Profile) -> pl.Series:
    gaps = all_gaps(profile)
    words = [gaps["cause"].replace(CAUSE_WORDS)] if clause.key == "cause" else []
    return mask_from_rows(len(work), gaps["next"].filter(text_matches(clause, gaps[clause.key], *words)))


def _run(clause: Clause, events: pl.DataFrame, profile: Profile) -> pl.Series:
    runs = events["run"]
    if not any(value.text == WARM for value in clause.values):
        return number_matches(clause, runs)
    if profile.trace.runs.is_empty():
        return runs.is_null()
    is_warm = profile.runs["note"].ne_missing(WARM_UP)[runs].fill_null(False)
    return number_matches(clause, runs) | is_warm


def _stage(clause: Clause, events: pl.DataFrame, profile: Profile) -> pl.Series:
    return text_matches(clause, profile.trace.runs["stage"])[events["run"]].fill_null(False)


def _phase(clause: Clause, events: pl.DataFrame, profile: Profile) -> pl.Series:
    found = phases(profile)
    return text_matches(clause, pl.Series(PHASES))[found.work if events is profile.work else found.spans]


def _layer(clause: Clause, events: pl.DataFrame, profile: Profile) -> pl.Series:
    names, of_spans = layers(profile)
    matches = text_matches(clause, *names)[of_spans]
    return matches[events["owner"]] if events is profile.work else matches


def _critical(clause: Clause, events: pl.DataFrame, profile: Profile) -> pl.Series:
    from proftui.analysis.core.path.critical import critical_path  # other queries need not pay for this import

    is_on_path = pl.repeat(False, len(events), eager=True)
    if profile.is_timed:
        pieces = critical_path(profile)
        running = is_part(*ON_DEVICE)
        owners = pieces.filter(running)["work"] if events is profile.work else pieces["span"]
        is_on_path = mask_from_rows(len(events), owners.drop_nulls())
    return text_matches(clause, pl.Series(["no", "yes"]))[is_on_path.cast(pl.UInt32)]


def source_forms(sources: pl.Series) -> list[pl.Series]:
    """List the ways to name each place in the user's code: in full, or by its file, its line or its function."""
    parts = sources.str.extract_groups(SOURCE).struct.unnest()
    line = parts["file"] + ":" + parts["line"]
    without_folder = (each.str.replace("^.*[/\\\\]", "") for each in (parts["file"], line))
    return [sources, parts["file"], line, parts["function"], *without_folder]


def _source(clause: Clause, spans: pl.DataFrame, profile: Profile) -> pl.Series:
    frames = profile.trace.stack_frames
    is_named = text_matches(clause, *source_forms(profile.ops["source"]))
    return in_frames(spans, frames.filter(is_named[frames["op"]]), profile)


def _whose_code(clause: Clause, ops: pl.DataFrame, _: Profile) -> pl.Series:
    owner = pl.when(pl.col("source").is_not_null()).then(pl.lit(MINE))
    owner_or_library = owner.when(pl.col("kind") == Kind.PYTHON.value).then(pl.lit(LIBRARY))
    return text_matches(clause, ops.select(owner_or_library).to_series())


def _of_collectives(name: str, help: str, column: str, type: ValueType = ValueType.TEXT) -> Key:
    def match(clause: Clause, events: pl.DataFrame, profile: Profile) -> pl.Series:
        calls, test = collectives(profile), text_matches if type is ValueType.TEXT else number_matches
        rows = calls["work" if events is profile.work else "span"].filter(test(clause, calls[column]))
        return mask_from_rows(len(events), rows.drop_nulls())

    return Key(name, help, Level.LABEL, (), type, match, lambda profile: collectives(profile)[column])


def _layer_names(profile: Profile) -> pl.Series:
    return layers(profile).names["layer"] if has_layers(profile) else pl.Series(dtype=pl.String)


def _groups(profile: Profile) -> pl.Series:
    return profile.kernels["group"] if profile.has_work else profile.op_groups


def _own_rank(profile: Profile) -> pl.Series:
    return pl.Series([profile.trace.metadata.rank or 0])


def _rank(clause: Clause, events: pl.DataFrame, profile: Profile) -> pl.Series:
    return pl.repeat(number_matches(clause, _own_rank(profile))[0], len(events), eager=True)


def _id(clause: Clause, spans: pl.DataFrame, profile: Profile) -> pl.Series:
    return number_matches(clause, profile.span_ids)


_INTEGER, _TIME = ValueType.INTEGER, ValueType.TIME
_KEYS = (
    Key("", "a type or a name", Level.OP, ("op_type", "name"), adds=True),
    Key("t", "operator type", Level.OP, ("op_type",), adds=True),
    Key("n", "name", Level.OP, ("name",), adds=True),
    Key("p", "provider", Level.OP, match=_provider, values=lambda profile: _short_providers(profile.ops)),
    Key("s", "input shapes", Level.OP, ("shapes",), match=lambda clause, ops, _: shapes_match(clause, ops["shapes"])),
    Key("kind", "operator, annotation or runtime; in the tree also module or python", Level.OP, ("kind",)),
    Key("in", "an enclosing annotation, module or operator", Level.SPAN, match=inside, values=enclosing_names),
    Key("src", "a file, line or function of your code", Level.SPAN, match=_source, values=lambda p: p.ops["source"]),
    Key("code", "in the tree, whose a Python frame is", Level.OP, match=_whose_code, words=(MINE, LIBRARY)),
    Key("layer", "a module's class or instance, or a graph's scope", Level.LABEL, match=_layer, values=_layer_names),
    Key("phase", "forward, backward, recompute, optimizer, communication", Level.LABEL, match=_phase, words=PHASES[:5]),
    Key("critical", "yes or no: on the critical path", Level.LABEL, match=_critical, words=("yes", "no")),
    _of_collectives("collective", "a collective, as written", "collective"),
    _of_collectives("pg", "a collective's process group", "process_group"),
    _of_collectives("bytes", "a collective's or a block's size", "bytes", _INTEGER),
    Key("k", "kernel", Level.KERNEL, ("name", "short_name")),
    Key("g", "kernel group", Level.KERNEL, ("group",), values=_groups),
    Key("cause", "why the GPU idled before a kernel", Level.WORK, match=_ends_gap, words=(*CAUSE_WORDS.values(),)),
    Key("host", "what the host was in meanwhile", Level.WORK, match=_ends_gap, values=lambda p: all_gaps(p)["host"]),
    Key("d", "one execution's duration", Level.DURATION, ("dur_ns",), _TIME),
    Key("id", "one execution, as numbered in the step view", Level.SPAN, (), _INTEGER, _id),
    Key("run", "run", Level.RUN, ("run",), _INTEGER, _run, words=(WARM,), is_scope=True),
    Key("stage", "a server's prefill, decode or mixed steps", Level.RUN, ("stage",), match=_stage, is_scope=True),
    Key("dev", "device", Level.WORK, ("device",), _INTEGER, is_scope=True),
    Key("rank", "rank", Level.RUN, (), _INTEGER, _rank, values=_own_rank, is_scope=True),
    Key("time", "start time", Level.TIME, ("start_ns",), _TIME, is_scope=True),
    Key("at", "a moment of memory", Level.MOMENT, (), _INTEGER, words=("peak", "failure", "end"), is_scope=True),
)
KEYS = {key.name: key for key in _KEYS}
SCOPE_KEYS = tuple(key.name for key in _KEYS if key.is_scope)


def keys_of(*levels: Level) -> tuple[str, ...]:
    return tuple(key.name for key in _KEYS if key.level in levels)


OP_KEYS, WORK_KEYS, WHEN_KEYS = keys_of(Level.OP), keys_of(Level.KERNEL, Level.WORK), keys_of(Level.TIME, Level.RUN)
COUNTING_KEYS = (*WORK_KEYS, *keys_of(Level.LABEL))
"""These decide which work counts towards a span's device time."""


def adds(clause: Clause) -> bool:
    return KEYS[clause.key].adds and clause.operator == "=" and not clause.excludes


def mask_of(query: Query, rows: pl.DataFrame, profile: Profile | None = None) -> Mask:
    """Apply a query whose keys all test these `rows`. Only keys that have a `match` need the `profile`."""

    def test(clause: Clause) -> pl.Series:
        key = KEYS[clause.key]
        if key.match:
            assert profile is not None
            found = key.match(clause, rows, profile)
        elif key.type is ValueType.TEXT:
            found = text_matches(clause, *rows[list(key.columns)])
        else:
            found = number_matches(clause, rows[key.columns[0]])
        return ~found if clause.excludes else found

    masks = []
    for part in query.parts:
        if adding := [test(clause) for clause in part if adds(clause)]:
            masks.append(reduce(or_, adding))
        masks += [test(clause) for clause in part if not adds(clause)]
    return and_masks(*masks)


def values_of(key: Key, profile: Profile) -> pl.Series:
    """The distinct values that a key takes in this trace, as text, beside its `words`."""
    if key.values:
        found = key.values(profile)
    elif not key.columns or key.type is ValueType.TIME:
        found = pl.Series(dtype=pl.String)
    elif key.level is Level.OP:  # Python frames are in no table but the tree, so their names are of no use
        ops = profile.ops.filter((pl.col("kind") != Kind.PYTHON.value) | (not key.adds))
        found = pl.concat(ops[list(key.columns)])
    else:
        table = {Level.KERNEL: "kernels", Level.SPAN: "spans", Level.WORK: "work", Level.RUN: "runs"}[key.level]
        found = getattr(profile, table)[key.columns[-1]]
    return found.unique().drop_nulls().cast(pl.String)
