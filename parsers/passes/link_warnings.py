"""Warns where launches and device work do not pair up as they should. These passes change nothing."""

import polars as pl

from proftui.parsers.model import Trace
from proftui.parsers.model.missing import find_launch_calls, find_lost_launches, lacks_launches
from proftui.parsers.names import Role
from proftui.parsers.passes.loading import Loading


def warn_of_lost_work(trace: Trace, loading: Loading) -> Trace:
    """Warn of launches whose kernels are missing."""
    warn = loading.context.warnings.warn
    if trace.device_events.is_empty():
        if launches := len(find_launch_calls(trace.spans, trace.ops)):
            warn(
                f"{launches:,} kernel launches were recorded but no GPU events: GPU data is missing, so times are "
                "the host's only; check that the profiler can load CUPTI or roctracer"
            )
        return trace
    lost = find_lost_launches(trace.spans, trace.ops, trace.device_events)
    replays = int(trace.ops["role"].eq_missing(Role.GRAPH_LAUNCH)[trace.spans["op"][lost]].sum())
    if replays:
        warn(
            f"{replays:,} graph launches have no GPU events, so device time is too low; "
            "record with a newer CUDA or ROCm, or once without graphs"
        )
    if kernels := len(lost) - replays:
        launches = len(find_launch_calls(trace.spans, trace.ops))
        warn(
            f"{kernels:,} of {launches:,} kernel launches have no GPU event, so device time is too low; "
            "the profiler's buffer may have been full, so record fewer steps"
        )
    return trace


def warn_of_lost_launches(trace: Trace, loading: Loading) -> Trace:
    """Warn of kernels that cannot be tied to the operators beside them."""
    if lacks_launches(trace):
        loading.context.warnings.warn(
            f"the launches of all {len(trace.device_events):,} kernels are missing, so no operator has device time, "
            "and it is not known what waits for what; record the CUDA or HIP runtime's calls too"
        )
    return trace


def warn_of_shared_correlations(trace: Trace, loading: Loading) -> Trace:
    """Warn of kernels whose correlation id several processes use."""
    if trace.device_events.is_empty() or trace.spans.is_empty():
        return trace
    pids = trace.threads["pid"]
    calls = trace.spans.select("correlation", "thread").filter(pl.col("correlation") != 0)
    if pids[calls["thread"].unique()].n_unique() < 2:
        return trace
    uses = calls.select("correlation", pids[calls["thread"]]).unique()["correlation"]
    shared = uses.filter(uses.is_duplicated())
    if doubtful := int(trace.device_events["correlation"].is_in(shared.implode()).sum()):
        loading.context.warnings.warn(
            f"several processes use the same correlation ids, so {doubtful:,} kernels went to the launch nearest "
            "in time, and operators' device times may be wrong; open each process's own trace"
        )
    return trace
