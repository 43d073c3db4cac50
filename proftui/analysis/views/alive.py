"""What is alive in a device's memory at one moment: by the user's line, and block by block."""

from dataclasses import replace

import polars as pl

from proftui.analysis.core import Profile, number, percent
from proftui.analysis.memory.moments import Moment, chosen_ledger, chosen_moment
from proftui.analysis.memory.of_trace import has_ledgers, ledgers_of_trace
from proftui.analysis.query import Query, Request, Selection, equals
from proftui.analysis.query.keys import SCOPE_KEYS, WHEN_KEYS, source_forms
from proftui.analysis.query.masks import number_matches, text_matches
from proftui.analysis.tables import Column, Display, Drill, Look, Row, Section, TraceView, Unit, label_column
from proftui.analysis.views import columns as c
from proftui.analysis.views.lines import SOURCE_COLUMN
from proftui.formatting import format_bytes, format_percent, pluralize
from proftui.parsers.model.links import find_runs
from proftui.parsers.names.frames import FOLDERS_ABOVE

BLOCK_KEYS = ("src", "bytes")
"""The query keys that test a block itself, and not the operator that made it."""
_LABELS = ("purpose", "op_type", "layer", "phase")


def selected_blocks(moment: Moment, query: Query) -> pl.DataFrame:
    """List the blocks that are alive, and that the query's BLOCK_KEYS select. Each has its share of the whole."""
    blocks = moment.alive()
    for clause in query.clauses(*BLOCK_KEYS):
        if clause.key == "src":
            matches = text_matches(clause, *source_forms(blocks["source"]))
        else:
            matches = number_matches(clause, blocks["bytes"])
        blocks = blocks.filter(matches != clause.excludes)
    return blocks.with_columns(
        percent("bytes", moment.live_bytes),
        allocated_us=pl.when(pl.col("born") > 0).then(moment.ledger.levels["time_ns"][blocks["born"]] / 1000),
    )


def alive_rows(blocks: pl.DataFrame) -> pl.DataFrame:
    """Sum the blocks by their source. A label is kept where all of them share it."""
    shared = (pl.when(pl.col(name).n_unique() == 1).then(pl.first(name)).alias(name) for name in _LABELS)
    count = pl.when(pl.col("address").is_not_null().all()).then(pl.len())
    rows = blocks.group_by("source").agg(pl.sum("bytes", "percent"), *shared, count=count).sort("source")
    # A path can be long, and on a screen its end is enough.
    return rows.with_columns(_short_source=short_source(pl.col("source")))


def block_rows(blocks: pl.DataFrame) -> pl.DataFrame:
    addresses = pl.Series([None if each is None else hex(each) for each in blocks["address"]], dtype=pl.String)
    rows = blocks.with_columns(address=addresses, _short_source=short_source(pl.col("source")))
    return rows.select("source", "bytes", "percent", "address", "allocated_us", "stack", "_short_source", *_LABELS)


def short_source(source: pl.Expr) -> pl.Expr:
    return source.str.replace(FOLDERS_ABOVE, "${1}")


def moment_in_trace(selection: Selection) -> Moment | None:
    profile = selection.profile
    ledger = chosen_ledger(ledgers_of_trace(profile), selection.query)
    if ledger is None:
        return None
    in_scope = None
    if selection.query.only(*WHEN_KEYS):
        times = ledger.levels.select(start_ns="time_ns")
        in_scope = selection.in_scope(times.with_columns(find_runs(times, profile.trace.runs)))
    return chosen_moment(ledger, selection.query, in_scope)


def _blocks_in_trace(selection: Selection) -> pl.DataFrame:
    moment = moment_in_trace(selection)
    if moment is None:
        return selected_blocks(Moment(ledgers_of_trace(selection.profile)[0], 0), Query()).clear()
    blocks = selected_blocks(moment, selection.query)
    owners = selection.of(selection.query.without(*SCOPE_KEYS, *BLOCK_KEYS))
    if owners.span_mask is None:
        return blocks
    only_excludes = all(clause.excludes for clause in owners.query.clauses())
    return blocks.filter(owners.span_mask[blocks["span"]].fill_null(only_excludes))


def describe_moment(moment: Moment | None) -> str | None:
    return moment and f"alive on {moment.ledger.device} at {moment}; dev= and at= choose another device or moment"


def _describe_total(rows: pl.DataFrame, _: Request) -> str:
    share = format_percent(round(number(rows["percent"].sum()), 6), 100)
    return f"{format_bytes(number(rows['bytes'].sum()))} ({share} of all)"


def _lacks_blocks(profile: Profile) -> str | None:
    if has_ledgers(profile):
        return None
    if len(profile.trace.memory) or profile.trace.metadata.has_output_sizes:
        return "this trace does not say which release belongs to which allocation; see the memory view"
    return profile.lacking("memory", "this trace has no memory events")


def line_to_blocks(row: Row) -> Drill:
    return Drill("block", equals("src", row["source"]), row["_short_source"])


_SOURCE = replace(SOURCE_COLUMN, label="_short_source")
BYTES = Column("bytes", "Size", Unit.BYTES, additive=True)
_LABEL_COLUMNS = (
    label_column("purpose", look=Look.QUIET),
    replace(c.OP_TYPE, repeats="source"),
    label_column("layer", look=Look.QUIET),
    label_column("phase", look=Look.QUIET),
)
ALIVE = TraceView(
    "alive",
    "live memory, by source line",
    (_SOURCE, BYTES, replace(c.COUNT, heading="Blocks"), c.PERCENT, *_LABEL_COLUMNS),
    screen=("source", "bytes", "percent", "count", "purpose"),
    order="bytes",
    display=Display.ALIVE,
    describe_total=_describe_total,
    build=lambda selection: alive_rows(_blocks_in_trace(selection)),
    note=lambda selection: describe_moment(moment_in_trace(selection)),
    unavailable=_lacks_blocks,
    drill=lambda _, row: line_to_blocks(row),
)
BLOCK = TraceView(
    "block",
    "single blocks of memory, with their stacks",
    (
        _SOURCE,
        BYTES,
        c.PERCENT,
        label_column("address", look=Look.QUIET),
        label_column("allocated_us", unit=Unit.START_US),
        *_LABEL_COLUMNS,
        Column("stack", section=Section.DETAIL, details_only=True),
    ),
    screen=("source", "bytes", "percent", "allocated_us", "address"),
    order="bytes",
    display=Display.SOURCE,
    describe_total=lambda rows, request: f"{pluralize(len(rows), 'block')}, {_describe_total(rows, request)}",
    build=lambda selection: block_rows(_blocks_in_trace(selection)),
    note=ALIVE.note,
    unavailable=_lacks_blocks,
)
