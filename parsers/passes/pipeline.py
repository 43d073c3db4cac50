"""Every pass that a trace goes through after its format has read it, in order."""

from collections.abc import Callable
from typing import NamedTuple

from proftui.parsers.model import RawTrace, Trace
from proftui.parsers.passes import capture, link, link_warnings, nest, recorded, roles, runs, tables, validate
from proftui.parsers.passes.loading import Loading


class Pass(NamedTuple):
    apply: Callable[[Trace, Loading], Trace]
    """Returns the changed trace. It may use up the tables of the one that it was given, to save memory."""
    uses_options: bool = False
    """Such passes come last, and run at every load. The cache holds the trace as it is before them."""


PASSES = (
    Pass(roles.describe_ops),
    Pass(validate.drop_invalid_events),
    Pass(tables.count_from_zero),
    Pass(tables.set_frames_apart),
    Pass(recorded.keep_recorded_steps),
    Pass(nest.nest),
    Pass(nest.leave_out_waiting),
    Pass(runs.number_spans),
    Pass(tables.merge_kernels),
    Pass(link.link_work),
    Pass(link.link_syncs),
    Pass(link.name_early_work),
    Pass(link_warnings.warn_of_lost_work),
    Pass(link_warnings.warn_of_lost_launches),
    Pass(link_warnings.warn_of_shared_correlations),
    Pass(tables.finish),
    Pass(runs.choose_runs, uses_options=True),
    Pass(capture.apply_capture, uses_options=True),
)


def assemble(raw: RawTrace, loading: Loading) -> Trace:
    """Build the trace that the cache keeps. This uses up `raw`."""
    trace = tables.from_raw(raw, loading)
    for each in PASSES:
        if not each.uses_options:
            trace = each.apply(trace, loading)
    return trace


def apply_options(trace: Trace, loading: Loading) -> Trace:
    """Run the passes that depend on what the user asked for."""
    for each in PASSES:
        if each.uses_options:
            trace = each.apply(trace, loading)
    return trace
