"""A parser's draft to a Trace: check the times, count them from zero, nest the spans, link the work."""

from dataclasses import replace

import polars as pl

from proftui.parsers import nesting, trace
from proftui.parsers.draft import Draft
from proftui.parsers.frames import conform, has_values, nulls, number_rows, number_values, rows_where, spread
from proftui.parsers.link_warnings import warn_of_lost_work, warn_of_shared_correlations
from proftui.parsers.links import find_launches, find_owners, find_runs
from proftui.parsers.reading import Reading
from proftui.parsers.screening import screen
from proftui.parsers.trace import FRAME_KINDS, Columns, Kind, Trace

_DRAFT_SPANS: Columns = {**trace.FRAMES, "calls": pl.UInt32, "correlation": pl.Int64}
_DRAFT_WORK: Columns = {**trace.WORK, "correlation": pl.Int64}


def assemble(draft: Draft, reading: Reading) -> Trace:
    """Empties `draft` as it goes, to keep the peak of memory low."""
    notices = reading.notices
    draft.spans, ops = _split_off(draft.spans, draft.ops, "op", trace.OPS)
    draft.spans, threads = _split_off(draft.spans, draft.threads, "thread", trace.THREADS)
    draft.work, kernels = _split_off(draft.work, draft.kernels, "kernel", trace.KERNELS)
    name = pl.col("name").fill_null("(unnamed)")
    ops = ops.with_columns(name, pl.col("kind").fill_null(Kind.OPERATOR.value), pl.col("op_type").fill_null(name))

    spans = screen(conform(draft.spans, _DRAFT_SPANS), notices)
    work = screen(conform(draft.work, _DRAFT_WORK), notices, is_work=True)
    draft.spans = draft.work = None
    if spans.is_empty() and work.is_empty():
        cause = next((f" ({notice.message})" for notice in notices), "")
        raise reading.refusal(f"no timed events{cause}; check that work ran while the profiler was on")
    runs = conform(draft.runs, trace.RUNS)
    if len(runs):
        runs = runs.filter(pl.col("dur_ns").is_between(0, 1 << 60), pl.col("start_ns").abs() < 1 << 62)
        runs = runs.sort("start_ns", maintain_order=True)
    memory = conform(draft.memory, trace.MEMORY)
    if len(memory):
        memory = memory.filter(pl.col("start_ns") > 0).drop_nulls("bytes").sort("start_ns", maintain_order=True)

    firsts = [draft.first_ns, *(frame["start_ns"].min() for frame in (spans, work, runs, memory))]
    first = min((time for time in firsts if isinstance(time, int)), default=0)
    for frame in (spans, work, runs, memory):
        frame.replace_column(frame.get_column_index("start_ns"), frame["start_ns"] - first)

    is_frame = ops["kind"].is_in(FRAME_KINDS)[spans["op"]]
    frames = conform(spans, trace.FRAMES).filter(is_frame)
    try:
        spans = _nest(spans.filter(~is_frame), ops, draft)
    except nesting.TooDeepError:
        raise reading.refusal(
            f"events nest over {nesting.MAX_DEPTH} deep, which no program does; check the file"
        ) from None
    spans = spans.hstack([find_runs(spans, runs)])
    work, kernels = _drop_unused_kernels(work, kernels.with_columns(name, pl.col("is_memory").fill_null(False)))
    work, timings = _link(work, spans, ops, runs)
    warn_of_lost_work(spans, ops, work, notices)
    warn_of_shared_correlations(spans, threads, work, notices)
    return Trace(
        source=reading.source,
        about=replace(draft.about, first_ns=first),
        notices=tuple(notices),
        ops=ops,
        threads=threads,
        spans=conform(spans, trace.SPANS),
        frames=frames,
        kernels=kernels,
        work=conform(work, trace.WORK),
        timings=timings,
        runs=runs,
        memory=memory,
    )


def _split_off(
    events: pl.DataFrame | None, table: pl.DataFrame | None, key: str, columns: Columns
) -> tuple[pl.DataFrame | None, pl.DataFrame]:
    """Move repeated columns from `events` into a table of their own, unless the parser has done so."""
    if table is not None or events is None or events.is_empty():
        return events, conform(table, columns)
    numbers, table = number_rows(conform(events, columns))
    return events.drop(*columns, strict=False).hstack([numbers.alias(key)]), table


def _drop_unused_kernels(work: pl.DataFrame, kernels: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Also makes the names distinct."""
    if work.is_empty():
        return work, kernels.clear()
    same_name, firsts = number_values(kernels["name"])
    named = firsts[same_name][work["kernel"]]
    numbers, used = number_values(named)
    return work.with_columns(kernel=numbers, calls=work["calls"].fill_null(1)), kernels[named[used]]


def _nest(spans: pl.DataFrame, ops: pl.DataFrame, draft: Draft) -> pl.DataFrame:
    if not has_values(spans["start_ns"]):
        return spans.with_columns(self_ns="dur_ns", parent=nulls(len(spans)))
    truncated = bool(draft.about.truncated_to_ns)  # such files have spans in the order in which they ended
    spans = nesting.in_nesting_order(spans, truncated=truncated, children_first=truncated)
    parents = nesting.find_parents(spans, draft.about.truncated_to_ns)
    calls, counted = spans["calls"].fill_null(1), spans["dur_ns"]
    if draft.merges_only_child:
        merged = _only_children_named_alike(parents, number_values(ops["name"])[0][spans["op"]])
        if len(merged):
            calls, counted = calls.scatter(merged, 0), counted.clone().scatter(merged, 0)
            orphans = rows_where(calls[parents] == 0)
            parents.scatter(orphans, _unmerged(parents[orphans], parents, calls))
    # Children that cross one another can add up to more than their parent.
    self_ns = (counted - spread(len(spans), parents, counted)).clip(lower_bound=0)
    return spans.with_columns(calls=calls, self_ns=self_ns, parent=parents)


def _unmerged(rows: pl.Series, parents: pl.Series, calls: pl.Series) -> pl.Series:
    """Each span, or the one that it was merged into, which takes over its children and its work."""
    return nesting.climb(parents, rows, lambda reached, _: calls[reached] > 0)


def _only_children_named_alike(parents: pl.Series, names: pl.Series) -> pl.Series:
    alike = rows_where(names[parents] == names)
    if alike.is_empty():
        return alike
    siblings = parents.filter(parents.is_in(parents[alike].implode()))
    return alike.filter(parents[alike].is_in(siblings.filter(siblings.is_unique()).implode()))


def _link(
    work: pl.DataFrame, spans: pl.DataFrame, ops: pl.DataFrame, runs: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The work with its launches, owners and runs; and the timings."""
    timings, is_timer = conform(None, trace.TIMINGS), ops["kind"] == Kind.TIMER.value
    if work.is_empty() and not is_timer.any():
        return work, timings
    launches = spans.select("correlation", "start_ns", "self_ns").with_row_index("launch")
    if is_timer.any():
        timers, launches = (
            launches.filter(is_timer[spans["op"]]),
            launches.filter(~is_timer[spans["op"]]),
        )
        owners = find_owners(find_launches(timers, launches), spans, ops)
        timings = pl.DataFrame({"owner": owners, "dur_ns": timers["self_ns"]}).drop_nulls()
    launch = _unmerged(find_launches(work, launches), spans["parent"], spans["calls"]).alias("launch")
    # A kernel may run after its step has ended, so it belongs to the run that launched it.
    run = pl.when(launch.is_null()).then(find_runs(work, runs)).otherwise(spans["run"][launch])
    return work.with_columns(launch, find_owners(launch, spans, ops), run=run), timings
