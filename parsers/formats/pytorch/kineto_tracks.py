"""Decides what each of Kineto's events is, and on which device. The category alone does not always tell."""

import re

import polars as pl

from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import factorize_rows
from proftui.parsers.names import MODULE_PREFIX, RECORDED_CALL, RECORDED_LINE, TORCH_ANNOTATIONS
from proftui.parsers.names.roles import PROFILER_STALL
from proftui.parsers.readers.chrome_json.tracks import integer_in, with_track_names

KERNEL, COPY, _MARKER, _BY_TRACK = "kernel", "copy", "marker", "by track"
ASCEND_DEVICE = "Ascend Hardware"
_KINDS = {
    **dict.fromkeys(("cpu_op", "operator"), Kind.OPERATOR.value),
    "user_annotation": Kind.ANNOTATION.value,
    "python_function": Kind.PYTHON.value,
    **dict.fromkeys(("runtime", "driver", "enqueue", "dequeue"), Kind.RUNTIME.value),
    **dict.fromkeys(("kernel", "mtia_ccp_events"), KERNEL),
    **dict.fromkeys(("hpu_op", "collective_comm"), _BY_TRACK),
    **dict.fromkeys(("memcpy", "memset"), COPY),
    # Drawn on GPU tracks or over the whole trace, but not work.
    **dict.fromkeys(("gpu_user_annotation", "sync", "overhead", "trace", "cuda_event", "mtia_insight"), _MARKER),
    "cuda_profiler_range": _MARKER,
}
_BOOKKEEPING = {  # what key_averages() leaves out
    *("[memory]", "[OutOfMemory]", "aten::is_leaf", "aten::output_nr", "aten::_version"),
    *(f"profiler::_record_function_{end}" for end in ("enter", "enter_new", "exit")),
}
_TELLING_NAME = (
    "^("
    + "|".join(
        map(
            pl.escape_regex,
            (*TORCH_ANNOTATIONS, MODULE_PREFIX, RECORDED_LINE, RECORDED_CALL, "metrics: ", "event_", "dma_"),
        )
    )
    + ")"
)
_ASCEND_SUMMARIES = ["Overlap Analysis", "HCCL", "Communication", "AI Core Freq", "Python GC"]
_ASCEND_CONTROL = r"(?i)^(event|notify|profiling|model|stream|label|place_holder|maintenance|capture)[_ A-Z]*$"
_RANK_PREFIX = r"^\[(.*)\]"  # SGLang's merge writes the pid 4100 as "[TP00] 4100"


def classify(signatures: pl.DataFrame) -> pl.DataFrame:
    """Add `kind`: a host Kind, KERNEL, COPY or a marker; null for a timed event that we do not understand."""
    # There may be very many names, of which few matter.
    telling = pl.col("name").is_in(list(_BOOKKEEPING)) | pl.col("name").str.contains(
        f"{_TELLING_NAME}|{PROFILER_STALL}"
    )
    numbers, distinct = factorize_rows(signatures.select("ph", "cat", pl.when(telling).then("name")))
    kinds = [_kind_of(*signature) for signature in distinct.rows()]
    signatures = signatures.hstack([pl.Series("kind", kinds, pl.String)[numbers]])
    if None not in kinds and _BY_TRACK not in kinds:
        return signatures
    kind, name, process = pl.col("kind"), pl.col("name"), pl.col("process_name")
    names_device = process.str.contains("^/device:").fill_null(False)
    has_host_events = kind.is_in([Kind.OPERATOR.value, Kind.RUNTIME.value]).any().over("pid")
    on_host = has_host_events | (names_device.any() & ~names_device)
    on_ascend = kind.is_null() & (process == ASCEND_DEVICE)
    # Older versions draw collectives only in a process of their own.
    is_collective = name.str.starts_with("hcom_")
    only_collectives = kind.is_null() & is_collective & ~(on_ascend & is_collective).any()
    rules = (
        ((kind == _BY_TRACK) & on_host, Kind.RUNTIME.value),
        (on_ascend & name.str.contains(_ASCEND_CONTROL), _MARKER),
        (on_ascend & name.str.contains("(?i)^mem(cpy|set)"), COPY),
        ((kind == _BY_TRACK) | on_ascend | only_collectives, KERNEL),
        (kind.is_null() & (process == "CANN"), Kind.RUNTIME.value),
        (kind.is_null() & process.is_in(_ASCEND_SUMMARIES), _MARKER),
    )
    decided = pl.coalesce(*(pl.when(condition).then(pl.lit(result)) for condition, result in rules), kind)
    device = pl.when(on_ascend | only_collectives).then(pl.lit("0")).otherwise("device")  # a file holds one NPU
    return with_track_names(signatures).with_columns(kind=decided, device=device)


def _kind_of(phase: str | None, category: str | None, name: str | None) -> str | None:
    category, name = (category or "").lower(), name or ""
    is_timed = phase == "X" or (phase is None and bool(category))  # one that lost its phase may still have a duration
    if not is_timed or name in _BOOKKEEPING:
        return _MARKER
    kind = _KINDS.get(category) or _KINDS.get(category.rpartition("_")[2])  # xpu_runtime, gpu_memcpy, cuda_sync
    if kind == Kind.OPERATOR and name.startswith(TORCH_ANNOTATIONS):
        return Kind.ANNOTATION.value
    if kind in (Kind.PYTHON, Kind.OPERATOR, Kind.ANNOTATION) and name.startswith(MODULE_PREFIX):
        return Kind.MODULE.value
    if kind in (Kind.OPERATOR, Kind.ANNOTATION) and name.startswith((RECORDED_LINE, RECORDED_CALL)):
        return Kind.PYTHON.value
    if kind == KERNEL and name.startswith("metrics: "):  # XPU's counters repeat each kernel
        return _MARKER
    if category == "overhead" and re.search(PROFILER_STALL, name):
        return Kind.ASYNC.value
    if category == "mtia_ccp_events":
        return _MARKER if name.startswith("event_") else COPY if name.startswith("dma_") else kind
    return kind


def ranks_of(signatures: pl.DataFrame) -> pl.Series | None:
    """Number each signature's rank, in a file that merges several."""
    ranks = signatures["pid"].str.extract(_RANK_PREFIX).rank("dense").cast(pl.Int64)
    return ranks if ranks.drop_nulls().n_unique() > 1 else None


def number_devices(signatures: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, int]]:
    """Make `device` a number. If merged ranks share one, number anew, and return the old numbers by the new."""
    written = pl.coalesce(integer_in(pl.col("device"), r"(-?\d+)"), integer_in(pl.col("pid"), r"(-?\d+)\D*$"))
    signatures = signatures.with_columns(device=written, rank=pl.col("pid").str.extract(_RANK_PREFIX))
    used = signatures.filter(pl.col("kind").is_in([KERNEL, COPY])).select("rank", "device").drop_nulls().unique()
    if not used["device"].is_duplicated().any():
        return signatures, {}
    used = used.sort("rank", "device").with_row_index("number")
    signatures = signatures.join(used, ["rank", "device"], "left", maintain_order="left")
    return signatures.with_columns(device=pl.col("number").cast(pl.Int64)), dict(used.select("number", "device").rows())


def accelerator_of(signatures: pl.DataFrame) -> str:
    categories = signatures["cat"].drop_nulls().unique()
    if (signatures["label"] == ASCEND_DEVICE).any():
        return "NPU"
    return next((name for name in ("MTIA", "HPU") if categories.str.starts_with(name.lower()).any()), "GPU")
