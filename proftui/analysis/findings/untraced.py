"""Findings about time in which the trace shows nothing running."""

from collections.abc import Iterator, Mapping

import polars as pl

from proftui.analysis.core import total
from proftui.analysis.core.path.graph import graphs
from proftui.analysis.core.path.intervals import Coverage
from proftui.analysis.core.path.walk import Part, is_part
from proftui.analysis.findings.finding import Finding
from proftui.analysis.findings.host import LARGE, overhead_remark
from proftui.analysis.findings.review import Review
from proftui.analysis.metrics.path import names_of
from proftui.analysis.query import compare, equals
from proftui.formatting import format_duration, format_percent, pluralize
from proftui.parsers.model import Kind
from proftui.parsers.model.polars_utils import END, has_values, is_outermost
from proftui.parsers.names import ANY_STEP, BUILT_IN_FRAME, Role

_LONG_NS = 2_000_000
_SCATTERED = 0.25
_ALL, _MOST, _HALF, _WORTH_NAMING = 0.95, 0.8, 0.5, 0.2


def outside_operators(review: Review) -> Iterator[Finding]:
    """Find long stretches with no operator; and, with no device to feed, many short ones."""
    profile, host = review.profile, review.host
    is_untraced = host.select(is_part(Part.UNTRACED)).to_series()
    if review.lacks_replays or not review.reaches(total(host["dur_ns"].filter(is_untraced)), LARGE):
        return
    # XLA's traces have the program's own ranges and frames, which can say more.
    if review.is_graph and not profile.ops["kind"].is_in([Kind.ANNOTATION.value, Kind.PYTHON.value]).any():
        yield _outside_nodes(review, is_untraced)
        return
    untraced = host.with_row_index().filter(is_untraced)
    untraced = untraced.with_columns(stretch=(pl.col("start_ns") != END.shift()).fill_null(True).cum_sum())
    long = untraced.filter(pl.col("dur_ns").sum().over("stretch") >= _LONG_NS)
    if review.reaches(time := total(long["dur_ns"]), LARGE):
        places = _function_around(review, long)
        function = next(iter(places), None)
        place, where = _describe_places(places or _places_of(review, long), time)
        waits = review.and_waits(long)
        has_stacks = has_values(long["frame"])
        by_stacks = " Record with with_stack=True to see which code that is." * (review.is_torch and not has_stacks)
        is_cause = pl.repeat(False, len(host), eager=True).scatter(long["index"], True)
        yield Finding(
            f"{review.share(time)} is spent outside any operator{place}{waits}.",
            f"That is {review.each_run(time)}, in {pluralize(long['stretch'].n_unique(), 'stretch')} of "
            f"{_LONG_NS / 1e6:g} ms or more: untraced code, sleep, I/O or a wait for a core.{where}"
            f"{overhead_remark(review)}",
            review.claim_host(is_cause),
            "tree" if function else "critical",
            review.query(equals("n", function) if function else None),
            f"Make that code cheaper, or run it in the background.{by_stacks}",
            "total" if function else None,
            function or _longest_name(review, long),
        )
    elif not profile.has_work and review.reaches(time := total(untraced["dur_ns"]), _SCATTERED):
        yield Finding(
            f"{review.share(time)} is spent outside any operator, in many short stretches.",
            f"That is {review.each_run(time)}, between one operator and the next.{overhead_remark(review)}",
            review.claim_host(is_untraced),
            "critical",
            review.query(),
            "Run fewer, bigger operators, as with a larger batch.",
            focus=_longest_name(review, untraced),
        )


def _longest_name(review: Review, pieces: pl.DataFrame) -> str:
    return str(names_of(review.profile, pieces).sort("dur_ns", "name")["name"][-1])


def _describe_places(places: Mapping[str, int], whole_ns: int) -> tuple[str, str]:
    """A clause for a place that holds most of the time, and a sentence with the shares unless it holds all."""
    for name, time in places.items():
        if time >= _ALL * whole_ns:
            return f", in {name}", ""
        if time >= _MOST * whole_ns:
            return f", mostly in {name}", f" Of that, {format_percent(time, whole_ns)} is there."
    shares = [f"{format_percent(time, whole_ns)} is in {name}" for name, time in places.items()]
    return "", f" Of that, {' and '.join(shares)}." * bool(shares)


def _places_of(review: Review, pieces: pl.DataFrame) -> dict[str, int]:
    """The two annotations that hold most of these pieces; or, if none holds much, the two innermost functions."""
    for named in (pieces.with_columns(frame=pl.lit(None, pl.UInt32)), pieces):
        sums = names_of(review.profile, named).sort("dur_ns", "name", descending=True)
        sums = sums.filter(pl.col("dur_ns") >= _WORTH_NAMING * pl.sum("dur_ns"), pl.col("name") != ANY_STEP)
        if len(sums := sums.drop_nulls("kind").head(2)):
            return dict(sums["name", "dur_ns"].rows())
    return {}


def _function_around(review: Review, pieces: pl.DataFrame) -> dict[str, int]:
    """Find the innermost Python function that holds most of these pieces, if there is one, with the time it holds."""
    ops, frames = review.profile.ops, review.profile.trace.stack_frames
    is_function = (ops["kind"] == Kind.PYTHON.value) & ~ops["name"].str.contains(BUILT_IN_FRAME)
    threads = pl.concat(graph.lane.threads for graph in graphs(review.profile)).implode()
    frames = frames.filter(is_function[frames["op"]], pl.col("thread").is_in(threads))
    frames = frames.with_columns(held=Coverage(pieces).within(frames)).filter(pl.col("held") > 0)
    # A function that calls itself holds its time once.
    frames = frames.sort("start_ns").filter(is_outermost("op", "thread"))
    sums = frames.group_by("op").agg(pl.sum("held", "dur_ns")).sort("dur_ns", "op")
    held = pl.col("held")
    for share in (_MOST, _HALF):
        # One that mostly does other things, such as the training loop itself, names no cause.
        if len(found := sums.filter(held >= share * total(pieces["dur_ns"]), 2 * held > pl.col("dur_ns"))):
            return {ops["name"][found["op"][0]]: found["held"][0]}
    return {}


def _outside_nodes(review: Review, is_cause: pl.Series) -> Finding:
    profile, time = review.profile, total(review.host["dur_ns"].filter(is_cause))
    bare = review.runs.filter(~pl.col("run").is_in(profile.spans["run"].implode()))
    stake: float | None = review.claim_host(is_cause)
    if len(bare) and not profile.has_work:
        evidence = f"{len(bare)} of {len(review.runs)} runs have no nodes, as when a captured graph is replayed."
        stake, advice = None, "To time the nodes, profile without graph capture."
    elif profile.ops["only_launches"].any() and not profile.has_work:
        evidence = "Nodes return once their work is launched, so this is probably the wait for the device."
        stake, advice = None, f"For kernel times, {profile.trace.metadata.advice['work']}."
    else:
        evidence = "It is the runtime's own time, with the profiler's, and that of preparing inputs and outputs."
        advice = "Run fewer, bigger nodes: a larger batch, or a graph that is optimised further."
    sentence = f"{review.share(time)} is spent outside any node."
    evidence = f"That is {review.each_run(time)}. {evidence}"
    focus = _longest_name(review, review.path.filter(is_part(Part.UNTRACED)))
    return Finding(sentence, evidence, stake, "critical", review.query(), advice, focus=focus, explains_ns=time)


def hidden_replays(review: Review) -> Iterator[Finding]:
    profile = review.profile
    if profile.lacks_launches:
        yield Finding(
            "The calls that launched the kernels are missing, so this trace cannot show the bottleneck.",
            f"None of its {pluralize(len(profile.work), 'kernel')} can be tied to an operator.",
            None,
            "kernel",
            advice="Record the CUDA or HIP runtime's calls too.",
            explains_ns=review.whole_ns,
        )
    elif profile.lacks_kernels:
        launches = profile.spans["op"][profile.lost_launches]
        are_graphs = profile.ops["role"].eq_missing(Role.GRAPH_LAUNCH)[launches].any()
        yield Finding(
            f"The kernels of {pluralize(len(launches), 'graph launch' if are_graphs else 'launch')} are missing.",
            f"This trace cannot show how busy the {review.gpu} was, nor whether the host holds it up.",
            None,
            "step",
            equals("t", *profile.ops["op_type"][launches].unique().sort()),
            "Record with a newer CUDA or ROCm, or once without graphs." if are_graphs else "Record fewer steps.",
            "self",
            explains_ns=review.whole_ns,
        )


def unexplained(review: Review) -> Iterator[Finding]:
    pieces = review.path.filter(is_part(Part.UNEXPLAINED))
    if review.lacks_replays:
        return
    if not has_values(review.profile.work["launch"]):
        yield from _idle_for_no_known_cause(review)
    elif review.reaches(time := total(pieces["dur_ns"]), LARGE):
        yield Finding(
            f"For {review.share(time)}, queued work waits behind something that this trace lacks.",
            f"That is {review.each_run(time)} in {pluralize(len(pieces), 'wait')}, the longest of "
            f"{format_duration(pieces['dur_ns'].sort()[-1])}. The work had been launched: the host is no cause.",
            None,
            "critical",
            review.query(),
            "The device was probably busy: with work launched before recording began, kernels that were not "
            "recorded, or another process. Record more steps, with every kernel.",
            focus=_longest_name(review, pieces),
            explains_ns=time,
        )


def _idle_for_no_known_cause(review: Review) -> Iterator[Finding]:
    pieces = review.path.filter(is_part(Part.UNEXPLAINED, Part.QUEUE_GAP, Part.LAUNCH_DELAY))
    # The path follows one stream, and others may be busy meanwhile.
    idle = pieces["dur_ns"] - review.busy.within(pieces)
    if review.reaches(time := total(idle), LARGE):
        longest, has_calls = idle.sort()[-1], not review.profile.only_kernels
        # The gap view lists only what lies between two pieces of work.
        before = review.busy.before(pieces["start_ns"])[idle.arg_max() or 0]
        where = "It comes before any work. " * (before == 0)
        yield Finding(
            f"No recorded work runs on the {review.gpu} for {review.share(time)}.",
            f"The longest stretch is {format_duration(longest)}, {format_percent(longest, time)} of that. {where}The "
            "trace does not say when the kernels were launched, so the cause is unknown.",
            None,
            "gap",
            review.query(),
            None if has_calls else "Record the host's calls too, to see why.",
            explains_ns=time,
        )


def short_kernels(review: Review) -> Iterator[Finding]:
    pieces = review.path.filter(is_part(Part.QUEUE_GAP))
    if has_values(review.profile.work["launch"]) and review.reaches(time := total(pieces["dur_ns"]), LARGE):
        yield Finding(
            f"Getting from one queued kernel to the next takes {review.share(time)}.",
            f"{pluralize(len(pieces), 'gap')} of under 100 us add up to {review.each_run(time)}.",
            time / 2,
            "gap",
            review.query(equals("cause", "queued"), compare("d", "<=", 100_000, "100us")),
            "Fuse short kernels, so that there are fewer.",
        )
