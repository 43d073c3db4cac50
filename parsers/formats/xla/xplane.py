"""The `.xplane.pb` of XLA's profiler, as JAX and TensorFlow 2 write it.

The reader is imported late, since other files need not pay for `protobuf`.
"""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.formats.xla import events as xla
from proftui.parsers.io.cancellation import checkpoint
from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.source import Source
from proftui.parsers.io.warnings import ParseWarnings, at_byte
from proftui.parsers.model import Device, EventArgs, RawTrace
from proftui.parsers.model.polars_utils import factorize_rows, nulls
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json.fields import Events

if TYPE_CHECKING:
    from proftui.parsers.readers.xplane.planes import Plane

# A protobuf has no magic number. These are a plane's length, its id and its name.
_START = re.compile(
    rb"\x0a[\x80-\xff]{0,5}[\0-\x7f](?:\x08[\x80-\xff]{0,9}[\0-\x7f])?\x12.(?:/host:|/device:|Task Env|#Chip)", re.S
)
_LABELS = {**xla.LABELS, "step_name": "step_name", "allocator_name": "allocator", "index_on_host": "chip"}
_MEMORY_NUMBERS = {"allocation_bytes": "size", "bytes_allocated": "allocated", "addr": "address"}
_ALLOCATION, _RELEASE = "MemoryAllocation", "MemoryDeallocation"
_QUEUE_MARKS = (  # tf.data links its threads with these; they are no work, and the JSON leaves them out too
    r"^(Prefetch|ParallelInterleave|ParallelMap|MapAndBatch|ParseExample)(Produce|Consume|InitializeInput)$"
)
_HOST_PID = "701"  # as in the JSON
_LAUNCH_DETAILS = {"grid": "grid", "block": "block", "regs": "registers", "occ_pct": "occupancy %"}
_COPIES_OF_THE_FILE, _MESSAGES_TOLD, _LONGEST_EVENT = 3, 20, 1 << 20
_planes: "WeakKeyDictionary[Source, list[Plane]]" = WeakKeyDictionary()


def recognises(probe: Probe) -> bool:
    return bool(_START.match(probe.head))


def parse(probe: Probe) -> RawTrace:
    from proftui.parsers.readers.xplane.planes import read_space

    context, warnings = probe.context, probe.context.warnings
    data = replace(context, progress=None).whole(_COPIES_OF_THE_FILE)  # decoding is what takes the time
    space = read_space(data, partial(_count_damage, warnings))
    if space.is_cut:
        warnings.cut_short("the file is cut short or damaged: its last events, and maybe whole devices, are missing")
    for message in list(dict.fromkeys(space.messages))[:_MESSAGES_TOLD]:
        warnings.warn(f"the profiler reported: {' '.join(message.split()):.500}")
    events, threads = _read_events(data, space.planes, context)
    del data
    is_internal = pl.col("name").is_in([_ALLOCATION, _RELEASE]) | pl.col("name").str.contains(_QUEUE_MARKS)
    signatures = events.signatures.with_columns(ph=pl.when(is_internal).then(pl.lit("i")).otherwise(pl.lit("X")))
    raw = xla.interpret(
        replace(events, rows=events.rows.drop(_MEMORY_NUMBERS.values()), signatures=signatures), threads, warnings
    )
    raw.memory = _memory(events)
    stats = {plane.name: plane.values(plane.stats) for plane in space.planes}
    began = stats.get("Task Environment", {}).get("profile_start_time")
    first = events.rows["ts_ns"].min()
    raw.metadata = replace(
        raw.metadata,
        devices=tuple(_described(device, stats[device.name]) for device in raw.metadata.devices),
        # Lines start either at the epoch or with the recording.
        clock_base_ns=began if isinstance(began, int) and isinstance(first, int) and 2 * first < began < 1 << 62 else 0,
    )
    return raw


def _count_damage(warnings: ParseWarnings, offset: int) -> None:
    warnings.count("a damaged part of the file was left out, and figures near it may be wrong", 1, at_byte(offset))


def _read_events(data: bytes, planes: "list[Plane]", context: LoadContext) -> tuple[Events, pl.DataFrame]:
    """Give the planes' events the columns that they have in the JSON, and number their threads."""
    from proftui.parsers.readers.xplane.events import PlaneReader

    numbers, warnings = xla.NUMBERS | _MEMORY_NUMBERS, context.warnings
    rows, tables, count, done = [], list[pl.DataFrame](), 0, 0

    def report(events: int, size: int) -> None:
        nonlocal count, done
        checkpoint()
        count, done = count + events, done + size
        context.expect_events(count)
        if context.progress:
            context.progress(context.source.size * done // len(data), context.source.size)

    for plane in (plane for plane in planes if plane.lines):
        reader = PlaneReader(plane, _LABELS, numbers, partial(_count_damage, warnings))
        if not (read := reader.read(data, report)):
            continue
        events, signatures = read
        if not re.match(f"/host:|{xla.DEVICE}", plane.name):
            warnings.count(f"an event of {plane.name!r:.60}, which is no host, GPU or TPU, was left out", len(events))
            continue
        nameless = events["offset"].filter(signatures["name"].is_null()[events["signature"]])
        warnings.count_events("an event's name and details are lost, so it goes by its number", nameless)
        rows.append(events.with_columns(pl.col("signature") + sum(map(len, tables))))
        tables.append(_as_in_json(signatures, plane.name))
    if not rows:
        cause = "; ".join(warning.message for warning in list(warnings)[:3])
        remedy = "copy the file again" if "cut short" in cause else "check that work ran while the profiler was on"
        raise context.error(f"no timed events{f' ({cause})' if cause else ''}; {remedy}")
    events, signatures = pl.concat(rows, how="diagonal", rechunk=True), pl.concat(tables, rechunk=True)
    absent = (nulls(len(events), pl.Int64).alias(name) for name in numbers.values() if name not in events.columns)
    thread, threads = factorize_rows(signatures.select("pid", "tid", label="thread_name"))
    order = threads["tid"].cast(pl.Int64).arg_sort()  # as in the JSON, so that events get the same ids
    signatures = signatures.with_columns(thread=order.arg_sort()[thread])
    return Events(events.with_columns(absent), signatures, pl.DataFrame(), {}), threads[order]


def _as_in_json(signatures: pl.DataFrame, plane: str) -> pl.DataFrame:
    name = pl.coalesce("name", pl.format("(event {})", "kind"))
    return signatures.with_columns(
        name=pl.coalesce(pl.when(pl.col("step").is_not_null()).then("step_name"), "display_name", name),
        long_name=pl.when(pl.col("display_name").is_not_null()).then(name),
        pid=pl.lit(_HOST_PID if re.fullmatch(r"/host:\S+", plane) else plane),
        tid=(pl.col("line") & 0xFFFFFFFF).cast(pl.String),
        process_name=pl.lit(plane),
        thread_name="line_name",
    )


def _memory(events: Events) -> pl.DataFrame:
    allocator, size, allocated = pl.col("allocator"), pl.col("size"), pl.col("allocated")
    device = pl.coalesce(allocator.str.replace(r"^GPU_(\d+)_bfc$", "gpu:${1}"), "tpu:" + pl.col("chip"))
    memory = events.where(
        pl.col("name").is_in([_ALLOCATION, _RELEASE]),
        thread=pl.col("thread"),
        device=device.fill_null("unknown").cast(pl.Categorical),
        is_release=pl.col("name") == _RELEASE,
    ).sort("ts_ns", maintain_order=True)
    # A TPU's releases have no size. It is that of the allocation at their address, or else the drop in the total.
    at_address = pl.when(pl.col("address").is_not_null()).then(size.shift().over("device", "address"))
    size = pl.coalesce(size, at_address, allocated.diff().abs().over("device"))
    return memory.with_columns(start_ns="ts_ns", bytes=pl.when("is_release").then(-size).otherwise(size))


def _described(device: Device, stats: dict[str, int | float | str | None]) -> Device:
    vendor = f"{stats['device_vendor']} GPU" if stats.get("device_vendor") else device.name
    major = stats.get("compute_cap_major")
    name = stats.get("gpu_device_name") or stats.get("device_type_string") or vendor
    return Device(device.id, str(name), major if isinstance(major, int) else None)


def read_args(source: Source, offset: int) -> EventArgs:
    """Read an event's stats, with those of its kind. There are none if the file has changed."""
    from proftui.parsers.readers.xplane.planes import event_at, read_space, text_of

    if source.has_changed():
        return EventArgs()
    if source not in _planes:
        _planes[source] = read_space(b"".join(source.chunks(4 << 20)), lambda _: None).planes
    plane = next((plane for plane in _planes[source] if plane.start <= offset < plane.end), None)
    if plane is None or (event := event_at(source.read_at(offset, _LONGEST_EVENT), 0)) is None:
        return EventArgs()
    kind = plane.kinds.get(event.kind)
    written = plane.values([*(kind.stats if kind else ()), *event.stats])
    written = {name: value for name, value in written.items() if not name.startswith("_")}  # links between threads
    if kind and kind.display_name:
        written["long_name"] = text_of(kind.name)
    details = dict(re.findall(r"(\w+):(\S+)", str(written.get("kernel_details", ""))))
    if details.get("occ_pct") == "0":  # ROCm does not work it out
        del details["occ_pct"]
    return EventArgs(written, {label: details[key] for key, label in _LAUNCH_DETAILS.items() if key in details})


FORMAT = Format(recognises, parse, read_args=read_args)
