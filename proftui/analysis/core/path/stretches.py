"""Finds the stretches of host time in which a cause holds. Each function gives `thread`, `start_ns` and `dur_ns`."""

from collections.abc import Callable

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.collectives import host_collectives
from proftui.analysis.core.numbers import total
from proftui.analysis.core.path.graph import bound_waits, graphs
from proftui.analysis.core.profile import Profile
from proftui.analysis.core.runs import EMPTY
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import END, mask_from_rows, row_numbers, rows_where
from proftui.parsers.names import SYNC_ROLES, Role
from proftui.parsers.names.operators import ALLOCATING

_SLOW_CALL_NS = 1_000_000
_FIRST_CALL_RATIO = 10


def nothing(profile: Profile) -> pl.DataFrame:
    return profile.trace.spans.select("thread", "start_ns", "dur_ns").clear()


def of_role(role: Role) -> Callable[[Profile], pl.DataFrame]:
    """Make a function that finds the spans and the Python frames of one role."""

    def find(profile: Profile) -> pl.DataFrame:
        events = (profile.spans_with(role), profile.frames_with(role))
        return pl.concat(each.select("thread", "start_ns", "dur_ns") for each in events)

    return find


def graph_captures(profile: Profile) -> pl.DataFrame:
    """Find the time from the beginning of each graph's capture to its end."""
    begins = profile.spans_with(Role.BEGIN_CAPTURE).sort("start_ns")
    ends = profile.spans_with(Role.END_CAPTURE).sort("start_ns")
    if len(begins) != len(ends):
        return nothing(profile)
    return begins.with_columns(dur_ns=ends["start_ns"] + ends["dur_ns"] - begins["start_ns"])


@once
def recurring_allocations(profile: Profile) -> pl.DataFrame:
    """Find the calls that allocate or free device memory, if most runs make some."""
    calls = profile.spans_with(Role.ALLOCATE, Role.FREE)
    runs = total(profile.runs["note"].ne_missing(EMPTY))
    return calls if calls["run"].drop_nulls().n_unique() > max(runs // 2, 1) else calls.clear()


@once
def slow_first_calls(profile: Profile) -> pl.DataFrame:
    """Find the slow calls that set something up, and the first calls that take far longer than later ones.

    Each is a row of the spans, with its `id`.
    """
    spans = profile.trace.spans
    rows = rows_where(spans["self_ns"] >= _SLOW_CALL_NS)
    slow = spans[rows].with_columns(id=rows)
    if slow.is_empty():
        return slow
    ops = profile.ops[slow["op"]]
    sets_up = ops["role"].is_in([Role.SETUP, Role.ALLOCATE, Role.FREE, Role.LAUNCH]) & (ops["kind"] == Kind.RUNTIME)
    found = pl.concat(
        [slow.filter(sets_up), _far_slower_than_later(profile, slow.filter(ops["kind"] == Kind.OPERATOR))]
    )
    # A launch that waits for room in the queue is not slow.
    return found.filter(~pl.col("id").is_in(bound_waits(profile)["span"].drop_nulls().implode()))


def _far_slower_than_later(profile: Profile, calls: pl.DataFrame) -> pl.DataFrame:
    """Keep the calls that are the first of their kind, and take ten times as long as the later ones."""
    if calls.is_empty():
        return calls
    spans = profile.trace.spans
    # On a CPU the time depends on the shapes. An operator that only launches takes about as long whatever they are.
    only_launches = profile.has_work or profile.hides_gpu_work
    kind_of_op = profile.ops["type"] if only_launches else row_numbers(len(profile.ops))
    is_wanted = mask_from_rows(len(profile.ops), kind_of_op[calls["op"]])[kind_of_op]
    alike = spans.select("op", "start_ns", "self_ns").filter(is_wanted[spans["op"]])
    is_first = pl.col("start_ns") == pl.min("start_ns")
    usual = alike.group_by(kind=kind_of_op[alike["op"]]).agg(
        first_ns=pl.min("start_ns"),
        usual_ns=pl.col("self_ns").filter(~is_first).median(),
    )
    # The first allocation on a device sets the device up, though others may have come before it on the CPU.
    allocates = profile.ops["op_type"][calls["op"]].str.contains(ALLOCATING) & profile.has_work
    judged = calls.with_columns(kind=kind_of_op[calls["op"]], allocates=allocates).join(usual, "kind")
    is_slower = (pl.col("self_ns") > _FIRST_CALL_RATIO * pl.col("usual_ns")).fill_null(pl.col("allocates"))
    return judged.filter((pl.col("start_ns") == pl.col("first_ns")) | pl.col("allocates"), is_slower)[calls.columns]


def offloaded_nodes(profile: Profile) -> pl.DataFrame:
    """Find the nodes that run on their provider's own device, if its work was not recorded."""
    spans = profile.trace.spans
    is_offloaded = profile.ops["is_offloaded"]
    return spans.filter(is_offloaded[spans["op"]]) if is_offloaded.any() and not profile.has_work else nothing(profile)


def collectives_on_the_cpu(profile: Profile) -> pl.DataFrame:
    """Find the collectives that the CPU runs, as gloo does, and the calls that start them."""
    if host_collectives(profile).is_empty():
        return nothing(profile)
    return profile.spans_with(Role.COMMUNICATION)


@once
def waits_for_nothing_recorded(profile: Profile) -> pl.DataFrame:
    """Find the long stretches in which a synchronising call goes on after the recorded work is done."""
    calls = profile.spans_with(*SYNC_ROLES).filter(pl.col("dur_ns") >= _SLOW_CALL_NS)
    if calls.is_empty():
        return calls
    ready = bound_waits(profile).group_by(id="span").agg(pl.max("ready_ns"))
    idle_from = pl.coalesce("ready_ns", "start_ns")
    calls = calls.join(ready, "id", "left").with_columns(start_ns=idle_from, dur_ns=END - idle_from)
    return calls.filter(pl.col("dur_ns") >= _SLOW_CALL_NS)


@once
def on_other_threads(profile: Profile) -> pl.DataFrame:
    """Find the operators, but for communication, that the path's processes run on threads which it does not follow.

    Each has its `id`, `op` and `self_ns` too.
    """
    trace = profile.trace
    lanes = [graph.lane for graph in graphs(profile)]
    is_other = trace.threads["pid"].is_in([lane.process for lane in lanes]).fill_null(False)
    is_other &= ~mask_from_rows(len(trace.threads), pl.concat(lane.threads for lane in lanes))
    is_work = (trace.ops["kind"] == Kind.OPERATOR.value) & trace.ops["role"].ne_missing(Role.COMMUNICATION)
    spans = trace.spans.select("op", "thread", "start_ns", "dur_ns", "self_ns").with_row_index("id")
    spans = spans.filter(is_other[spans["thread"]]) if is_other.any() else spans.clear()
    return spans.filter(is_work[spans["op"]])
