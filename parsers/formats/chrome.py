"""Any other trace in the Chrome Trace Event Format. With no known writer, every event is the host's."""

from dataclasses import replace

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.warnings import ParseWarnings
from proftui.parsers.model import Kind, RawTrace, TraceMetadata
from proftui.parsers.model.polars_utils import factorize_rows
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json import reader
from proftui.parsers.readers.chrome_json.begin_end import pair_up, read_ids
from proftui.parsers.readers.chrome_json.fields import Events, Fields
from proftui.parsers.readers.chrome_json.layout import MAX_EVENT_BYTES
from proftui.parsers.readers.chrome_json.tracks import signatures_in_use, with_track_names

_FIELDS = Fields(labels={"name": "label"})
_ASYNC_BEGINS, _ASYNC_ENDS = ["b", "S"], ["e", "F"]  # the capitals are the older spelling
_WHOLE = ["signature", "offset", "ts_ns", "dur_ns"]
_UNTIMED = list("MiIRCnTpPNODVvc()=")


def recognises(probe: Probe) -> bool:
    if any("call_num" in event for event in probe.sample):  # an export of the thread view, whose rows look like events
        return False
    return any(
        isinstance(phase := event.get("ph"), str) and len(phase) == 1 and ("ts" in event or phase == "M")
        for event in probe.sample
    )


def parse(probe: Probe) -> RawTrace:
    events, phase = probe.events(_FIELDS), pl.col("ph")
    signatures = with_track_names(events.signatures)
    thread, threads = factorize_rows(signatures.select("pid", "tid", label=pl.coalesce("thread_name", "process_name")))
    events = replace(events, signatures=signatures.with_columns(thread=thread))
    known = phase.is_in(["X", "B", "E", *_ASYNC_BEGINS, *_ASYNC_ENDS, *_UNTIMED]).fill_null(False)
    unread = events.where(~known).drop_nulls("ts_ns")
    probe.context.warnings.count_events("an event of no known phase was left out", unread["offset"])

    parts = (events.where(phase == "X"), _ranges(events, probe.context.warnings), _async_ranges(events, probe.context))
    spans = pl.concat(part.select(_WHOLE) for part in parts)
    op, ops = signatures_in_use(spans, events.signatures)
    kind = pl.when(phase.is_in(_ASYNC_BEGINS)).then(pl.lit(Kind.ASYNC.value))
    return RawTrace(
        TraceMetadata("Chrome trace"),
        spans=spans.select("offset", "dur_ns", op, start_ns="ts_ns", thread=thread[spans["signature"]]),
        ops=ops.select("name", kind=kind),
        threads=threads,
    )


def _ranges(events: Events, warnings: ParseWarnings) -> pl.DataFrame:
    phase = pl.col("ph")
    halves = events.where(
        phase.is_in(["B", "E"]),
        is_begin=phase == "B",
        thread=pl.col("thread"),
        name=_telling_name(phase == "E", "thread"),
    )
    return _paired(halves, warnings, ["thread", "name"], ["thread"])


def _async_ranges(events: Events, context: LoadContext) -> pl.DataFrame:
    phase = pl.col("ph")
    next_offset = pl.col("offset").shift(-1).fill_null(pl.col("offset") + MAX_EVENT_BYTES)
    if not events.signatures["ph"].is_in(_ASYNC_BEGINS + _ASYNC_ENDS).any():
        return events.rows.clear()
    halves = replace(events, rows=events.rows.with_columns(next_offset=next_offset)).where(
        phase.is_in(_ASYNC_BEGINS + _ASYNC_ENDS),
        is_begin=phase.is_in(_ASYNC_BEGINS),
        category=pl.col("cat").hash(),
        process=pl.col("pid").hash(),
        name=_telling_name(phase.is_in(_ASYNC_ENDS), "cat"),
    )
    ids = read_ids(context.source, halves["offset"], halves["next_offset"])
    # Processes often use the same ids, so only what is left over may end in another one.
    halves = halves.with_columns(id=ids.hash(), home=pl.when(ids.str.contains('"local"')).then("process"))
    return _paired(halves, context.warnings, ["category", "id", "process", "name"], ["category", "id", "home"])


def _telling_name(is_end: pl.Expr, group: str) -> pl.Expr:
    """Where all ends are named, pairing by name keeps a lost or misplaced half from shifting the others."""
    return pl.when(~(is_end & (pl.col("name").fill_null("") == "")).any().over(group)).then(pl.col("name").hash())


def _paired(halves: pl.DataFrame, warnings: ParseWarnings, *keys: list[str]) -> pl.DataFrame:
    if halves.is_empty():
        return halves
    wholes, alone = pair_up(halves.drop_nulls("ts_ns"), *keys)
    for message, lost in (
        ("a begin or end with no readable time was left out", halves.filter(pl.col("ts_ns").is_null())),
        ("an event that begins and never ends was left out", alone.filter("is_begin")),
        ("an event that ends without a beginning was left out", alone.filter(~pl.col("is_begin"))),
    ):
        warnings.count_events(message, lost["offset"])
    return wholes


FORMAT = Format(recognises, parse, read_args=reader.read_args)
