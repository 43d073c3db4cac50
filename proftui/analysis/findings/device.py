"""Findings about the work that a GPU does."""

import re
from collections.abc import Iterator

import polars as pl

from proftui.analysis.activity import busy_times
from proftui.analysis.findings.finding import Finding
from proftui.analysis.kernels.traits import is_fp32_without_tensor_cores
from proftui.analysis.numbers import say_bytes, say_count, say_share, say_time, total
from proftui.analysis.profile import UNATTRIBUTED, Profile
from proftui.analysis.query import equals
from proftui.analysis.selection import Selection
from proftui.parsers.trace import Kind

_NOTABLE_SHARE = 0.05
_LARGE_SHARE = 0.10
_SLIGHT_SHARE = 0.01
_PAGEABLE = "memcpy.*pageable"
_TENSOR_CORE_KERNEL = r"volta_|turing_|ampere_|hopper_|sm(7|8|9|1\d)\d_|cutlass_(7|8|9)\d_|_MI\d+x\d+"
_MATRIX_CORE_GPU = re.compile(r"Instinct|MI\d{3}")


def _work_of(selection: Selection, kernels: pl.Series) -> pl.DataFrame:
    return selection.work.filter(kernels[selection.work["kernel"]])


def _devices(selection: Selection) -> int:
    return max(1, selection.scope.work["device"].n_unique())


def _groups_of(profile: Profile, nature: str) -> str:
    """A user's groups may have renamed the built-in one."""
    return equals("g", profile.kernels.filter(nature=nature)["group"].unique().sort())


def pageable_copies(selection: Selection) -> Iterator[Finding]:
    copies = _work_of(selection, selection.profile.trace.kernels["name"].str.contains(f"(?i){_PAGEABLE}"))
    time, whole = total(copies["dur_ns"]), selection.work_total_ns
    if time and time >= _NOTABLE_SHARE * whole:
        moved = f" to move {say_bytes(size)}" if (size := total(copies["bytes"])) else ""
        yield Finding(
            f"Pageable copies are {say_share(time, whole)} of device time.",
            f"{say_count(total(copies['calls']), 'copy')} to or from unpinned memory took {say_time(time)}{moved}.",
            time / 2 / _devices(selection),
            "kernel",
            f"k~{_PAGEABLE}",
            "Pin the host memory (pin_memory=True) and copy with non_blocking=True.",
        )


def exposed_copies(selection: Selection) -> Iterator[Finding]:
    """Pageable copies have a finding of their own."""
    has_pageable = selection.profile.trace.kernels["name"].str.contains(f"(?i){_PAGEABLE}").any()
    others = f";k!~{_PAGEABLE}" if has_pageable else ""
    devices = busy_times(selection.of(selection.query & others))
    exposed, span = total(devices["exposed_memory_ns"]), total(devices["span_ns"])
    if exposed and exposed >= 2 * _LARGE_SHARE * span:
        yield Finding(
            f"Copies take {say_share(exposed, span)} of the time, with no kernel beside them.",
            f"The GPU spends {say_time(exposed)} of a {say_time(span)} span only copying or setting memory.",
            exposed / len(devices),
            "kernel",
            _groups_of(selection.profile, "memcpy") + others,
            "Keep the data on the device, or copy on another stream while kernels run.",
        )


def exposed_communication(selection: Selection) -> Iterator[Finding]:
    devices = busy_times(selection)
    exposed, span = total(devices["exposed_comm_ns"]), total(devices["span_ns"])
    if exposed and exposed >= _NOTABLE_SHARE * span:
        yield Finding(
            f"Exposed communication takes {say_share(exposed, span)} of the time.",
            f"{exposed / 1000:,.0f} us of {total(devices['comm_ns']) / 1000:,.0f} us of communication have no "
            "compute beside them.",
            exposed / len(devices),
            "kernel",
            _groups_of(selection.profile, "nccl"),
            "Overlap it with compute. It may be waiting for a slower rank: open all ranks together to see.",
        )


def fp32_matrix_work(selection: Selection) -> Iterator[Finding]:
    profile, kernels = selection.profile, selection.profile.kernels
    rows = kernels.select("name", "nature").rows()
    is_fp32 = pl.Series([nature in ("gemm", "conv") and is_fp32_without_tensor_cores(name) for name, nature in rows])
    work = _work_of(selection, is_fp32)
    time, whole = total(work["dur_ns"]), selection.work_total_ns
    if time and time >= _LARGE_SHARE * whole and _has_tensor_cores(profile):
        if profile.is_timed and time < _SLIGHT_SHARE * total(busy_times(selection)["span_ns"]):
            return  # on a GPU that mostly idles, faster arithmetic wins nothing
        is_ambiguous = pl.col("short_name").is_in(kernels["short_name"].filter(~is_fp32).implode())
        names = kernels.select(pl.when(is_ambiguous).then("name").otherwise("short_name")).to_series()
        used = work.group_by("kernel").agg(pl.col("dur_ns").sum()).sort("dur_ns", "kernel", descending=True)["kernel"]
        yield Finding(
            "Matrix work runs in FP32, on a GPU with tensor cores.",
            f"{say_count(len(used), 'FP32 kernel')} took {say_time(time)}, {say_share(time, whole)} of device time; "
            f"the largest is {kernels['short_name'][used[0]]}.",
            time / 2 / _devices(selection),
            "kernel",
            equals("k", names[used].unique(maintain_order=True)),
            "Try mixed precision (autocast), or allow TF32.",
        )


def _has_tensor_cores(profile: Profile) -> bool:
    for device in profile.trace.about.devices:
        if _MATRIX_CORE_GPU.search(device.name):
            return True
        if device.compute_major and not re.search("AMD|Radeon|Intel", device.name):
            return device.compute_major >= 7 and "GTX" not in device.name
    return bool(profile.trace.kernels["name"].str.contains(_TENSOR_CORE_KERNEL).any())


def work_without_operator(selection: Selection) -> Iterator[Finding]:
    profile, work = selection.profile, selection.work
    op = profile.spans["op"][work["owner"]]
    has_operators = (profile.ops["kind"] == Kind.OPERATOR.value).any()
    is_graph_launch = profile.ops["name"].str.contains("GraphLaunch")
    unowned = (is_graph_launch | ((profile.ops["kind"] != Kind.OPERATOR.value) & has_operators))[op]
    time, whole = total(work["dur_ns"].filter(unowned)), selection.work_total_ns
    if time and time >= _LARGE_SHARE * whole:
        launchers = profile.ops["op_type"][op.filter(unowned).unique()].unique().sort().to_list()
        calls = [name for name in launchers if name != UNATTRIBUTED]
        origin = f"came from {', '.join(calls[:3])}" if calls else "have no recorded launch"
        yield Finding(
            f"{say_share(time, whole)} of device time has no operator.",
            f"{say_count(int(unowned.sum()), 'kernel')} ({say_time(time)}) {origin}, so the operator views cannot "
            "explain them.",
            None,
            "kernel",
            equals("t", launchers),
            "To see their operators, profile once without graphs." if is_graph_launch.any() else None,
        )
