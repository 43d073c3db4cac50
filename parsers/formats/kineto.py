"""PyTorch's profiler (Kineto), 2021 to today, on any accelerator."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from proftui.parsers.draft import Draft
from proftui.parsers.events.table import Events, Fields
from proftui.parsers.events.tracks import number_ops, number_threads
from proftui.parsers.notices import Notices
from proftui.parsers.probe import Probe
from proftui.parsers.trace import ANY_STEP, About, Device, Kind

_FIELDS = Fields(
    labels={"name": "label", "device": "device", "Device Type": "memory_type", "Device Id": "memory_id"},
    inputs={
        "Input Dims": "shapes",
        "Input dims": "shapes",
        "Input type": "dtypes",
        "Concrete Inputs": "scalars",
    },
    numbers={
        "correlation": "correlation",
        "bytes": "bytes",
        "Bytes": "bytes",
        "Total Allocated": "allocated",
    },
    only={"Concrete Inputs": re.compile("conv|attention")},  # strides and masks, for counting FLOPs
)
_ADVICE = {
    "work": "record with activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]",
    "runs": "give torch.profiler.profile a schedule, and call its step() after each iteration",
    "memory": "record with profile_memory=True",
    "shapes": "record with record_shapes=True",
}
_KERNEL, _COPY, _MARKER = "kernel", "copy", "marker"
_ROLES = {
    **dict.fromkeys(("cpu_op", "operator"), Kind.OPERATOR.value),
    "user_annotation": Kind.ANNOTATION.value,
    "python_function": Kind.PYTHON.value,
    **dict.fromkeys(("runtime", "driver"), Kind.RUNTIME.value),
    **dict.fromkeys(("kernel", "mtia_ccp_events", "hpu_op", "collective_comm"), _KERNEL),
    **dict.fromkeys(("memcpy", "memset"), _COPY),
    # Drawn on GPU tracks or over the whole trace, but not work.
    **dict.fromkeys(("gpu_user_annotation", "sync", "overhead", "trace", "cuda_event", "mtia_insight"), _MARKER),
    "cuda_profiler_range": _MARKER,
}
_STEP = "ProfilerStep#"
# Older versions wrote these as operators.
_OLD_ANNOTATIONS = (_STEP, "Optimizer.", "enumerate(DataLoader)", "DistributedDataParallel.")
_BOOKKEEPING = {  # what key_averages() leaves out
    *("[memory]", "[OutOfMemory]", "aten::is_leaf", "aten::output_nr", "aten::_version"),
    *(f"profiler::_record_function_{end}" for end in ("enter", "enter_new", "exit")),
}
_MEMORY_DEVICES = {"0": "cpu", "1": "cuda", "6": "hip", "12": "xpu", "13": "mps", "15": "hpu", "19": "mtia"}
_TELLING = ("cpu_op", "Operator", "user_annotation", "python_function", "cuda_runtime", "gpu_memcpy", "ac2g")


def recognises(probe: Probe) -> bool:
    if not probe.layout or not probe.sample:
        return False
    return b'"schemaVersion"' in probe.layout.head or any(
        event.get("cat") in _TELLING or (event.get("cat") == "kernel" and "correlation" in str(event.get("args")))
        for event in probe.sample
    )


def parse(probe: Probe) -> Draft:
    events = probe.events(_FIELDS)
    thread, threads = number_threads(events.kinds)
    roles = [_role(*kind) for kind in events.kinds.select("ph", "cat", "name").rows()]
    events = replace(events, kinds=events.kinds.hstack([thread, pl.Series("role", roles, pl.String)]))
    _warn_of_unread(events, probe.reading.notices)

    role, name = pl.col("role"), pl.col("name")
    host = events.where(role.is_in([kind.value for kind in Kind]))
    op, ops = number_ops(host, events)
    is_step = name.str.starts_with(_STEP) & (role == Kind.ANNOTATION.value)
    spans = host.select("offset", "dur_ns", "correlation", op, start_ns="ts_ns", thread=thread[host["kind"]])
    work = events.where(
        role.is_in([_KERNEL, _COPY]),
        device=pl.coalesce(pl.col("device", "pid").str.extract(r"(-?\d+)").cast(pl.Int64, strict=False)),
        stream=pl.col("tid").str.extract(r"(\d+)").cast(pl.Int64, strict=False),
    )
    memory_device = pl.col("memory_type").replace(_MEMORY_DEVICES).fill_null("unknown")
    memory = events.where(
        name == "[memory]",
        thread=pl.col("thread"),
        device=pl.concat_str(memory_device, ":" + pl.col("memory_id"), ignore_nulls=True)
        .str.strip_suffix(":-1")
        .cast(pl.Categorical),
    )
    return Draft(
        _about(events.header),
        spans=spans,
        ops=ops.with_columns(
            kind=role,
            name=pl.when(is_step).then(pl.lit(ANY_STEP)).otherwise(name),
            dtypes=pl.col("dtypes").str.replace_all(r'"|^\[|\]$', "").str.replace_all(",", ", ", literal=True),
        ),
        threads=threads,
        work=work.rename({"kind": "kernel", "ts_ns": "start_ns"}),
        kernels=events.kinds.select("name", is_memory=role == _COPY),
        runs=events.where(is_step, name=name, thread=pl.col("thread")).rename({"ts_ns": "start_ns"}),
        memory=memory.rename({"ts_ns": "start_ns"}),
        merges_only_child=True,
    )


def _role(phase: str | None, category: str | None, name: str | None) -> str | None:
    """A host Kind, _KERNEL, _COPY or _MARKER; None for a timed event that we do not understand."""
    category, name = (category or "").lower(), name or ""
    is_timed = phase == "X" or (phase is None and bool(category))  # one that lost its phase may still have a duration
    if not is_timed or name in _BOOKKEEPING:
        return _MARKER
    role = _ROLES.get(category) or _ROLES.get(category.rpartition("_")[2])  # xpu_runtime, gpu_memcpy, cuda_sync
    if role == Kind.OPERATOR and name.startswith(_OLD_ANNOTATIONS):
        return Kind.ANNOTATION.value
    if role == Kind.PYTHON and name.startswith("nn.Module: "):
        return Kind.MODULE.value
    if category == "mtia_ccp_events":
        return _MARKER if name.startswith("event_") else _COPY if name.startswith("dma_") else role
    return role


def _warn_of_unread(events: Events, notices: Notices) -> None:
    if (events.kinds["cat"] == "cuda_profiler_range").any():
        notices.say("this trace collected GPU counters, which replaces kernel times; record without counters for those")
    events.warn_of_unknown(pl.col("role").is_null(), notices)


def _about(header: dict[str, Any]) -> About:
    def integer(holder: object, key: str) -> int | None:
        value = holder.get(key) if isinstance(holder, dict) else None
        return int(value) if isinstance(value, int | float) and abs(value) < 1 << 62 else None

    listed = header.get("deviceProperties") or header.get("computeProperties")
    job = header.get("distributedInfo")
    return About(
        "PyTorch",
        devices=tuple(
            Device(
                number,
                str(device.get("name", "")),
                integer(device, "computeMajor") or integer(device, "major"),
            )
            for device in (listed if isinstance(listed, list) else [])
            if (number := integer(device, "id")) is not None
        ),
        rank=integer(job, "rank"),
        world_size=integer(job, "world_size"),
        clock_base_ns=integer(header, "baseTimeNanoseconds") or 0,
        advice=_ADVICE,
    )
