"""Infers runs from what repeats: the kernels in order of launch, or else the outermost operators.

A name that occurs once in each iteration cuts that list into pieces which are alike. So does one that occurs once in
each layer, but then the list's head and tail, taken together, hold the rest of the model and are no such piece.
Setting up can make them differ too, so a long piece that holds a model's beginning or end is an iteration anyway.
"""

import polars as pl

from proftui.parsers.model import Kind, Trace
from proftui.parsers.model.polars_utils import END, factorize, has_values, rows_where
from proftui.parsers.model.tree import find_ancestor
from proftui.parsers.names import ONCE_AN_ITERATION, Role

_FEWEST_RUNS, _SHORTEST_RUN, _MOST_TRIES = 3, 3, 24
_ALIKE, _MOST_ALIKE, _ENDS_ALIKE = 0.9, 0.8, 0.8
_SHORTEST_MODEL = 30
_JUDGED_ITEMS = 100_000


def infer_runs(trace: Trace) -> pl.DataFrame:
    """Return no runs unless the repeats look like iterations."""
    items = _items(trace)
    counts = items.group_by("name", maintain_order=True).len().sort("len", maintain_order=True)
    counts = counts.filter(pl.col("len").is_between(_FEWEST_RUNS, len(items) // _SHORTEST_RUN))
    if counts.is_empty():
        return pl.DataFrame()
    has_work = has_values(trace.device_events["start_ns"])
    names = trace.kernels["name"] if has_work else trace.ops["name"].unique(maintain_order=True)
    is_telling = names.str.contains(ONCE_AN_ITERATION)
    for name in counts["name"].head(_MOST_TRIES):
        cuts = rows_where(items["name"] == name).cast(pl.Int64)
        if (are_iterations := _judge(items["name"], cuts, is_telling)) is not None:
            is_step = are_iterations and not _lie_in_one_optimizer_step(trace, items["start_ns"][cuts])
            return _runs(items, cuts) if is_step else pl.DataFrame()
    return pl.DataFrame()


def _lie_in_one_optimizer_step(trace: Trace, times: pl.Series) -> bool:
    """Tell whether these repeats are only an optimizer's loop over the parameters."""
    steps = trace.spans.filter(trace.ops["role"].eq_missing(Role.OPTIMIZER)[trace.spans["op"]])
    return len(steps.filter(pl.col("start_ns") <= times[0], times[-1] <= END)) > 0


def _items(trace: Trace) -> pl.DataFrame:
    """List `name`, `thread`, `start_ns` and `end_ns` in order. A kernel's times are its launching operator's."""
    spans, work = trace.spans, trace.device_events
    if has_values(work["start_ns"]):
        if work["device"].n_unique() > 1:
            work = work.filter(pl.col("device") == pl.col("device").mode().min())
        if not has_values(work["launch"]):
            return work.select("start_ns", END, name="kernel", thread=pl.lit(None, pl.UInt32)).sort("start_ns")
        work = work.drop_nulls("launch").sort("issued_ns", maintain_order=True)
        return spans[work["owner"]].select("start_ns", END, "thread", name=work["kernel"])
    is_operator = (trace.ops["kind"] == Kind.OPERATOR.value)[spans["op"]]
    rows = rows_where(is_operator & spans["start_ns"].is_not_null())
    outer = find_ancestor(spans["parent"], spans["parent"][rows], lambda reached, _: is_operator[reached])
    spans = spans[rows.filter(outer.is_null())].filter(pl.col("thread") == pl.col("thread").mode().min())
    return spans.select("start_ns", END, "thread", name=factorize(trace.ops["name"])[0][spans["op"]])


def _judge(names: pl.Series, cuts: pl.Series, is_telling: pl.Series) -> bool | None:
    """Whether the pieces between `cuts` are iterations, or only layers. None if they are not alike."""
    lengths = cuts.diff().drop_nulls()
    typical = lengths.arg_sort()[len(lengths) // 2]
    is_near = (lengths >= _ALIKE * lengths[typical]) & (_ALIKE * lengths <= lengths[typical])
    if is_near.sum() < max(2, _MOST_ALIKE * len(lengths)) or 2 * lengths.filter(is_near).sum() < len(names):
        return None
    model = names[cuts[typical] : cuts[typical + 1]].value_counts()

    def likeness(pieces: pl.DataFrame) -> pl.Series:
        """Intersection over union, of the counts of names."""
        counts = pieces.group_by("piece", "name").len().join(model, "name", "left").fill_null(0)
        sums = counts.group_by("piece").agg(shared=pl.min_horizontal("len", "count").sum(), own=pl.sum("len"))
        return sums.select(pl.col("shared") / (pl.col("own") + lengths[typical] - pl.col("shared"))).to_series()

    # In a long list, some pieces spread over it tell enough.
    stride = max(min(len(names) // _JUDGED_ITEMS, len(lengths) // 10), 1)
    judged = pl.DataFrame({"piece": cuts[:-1], "end": cuts[1:]}).gather_every(stride)
    judged = judged.select("piece", row=pl.int_ranges("piece", "end")).explode("row")
    alike = likeness(judged.with_columns(names[judged["row"]])) >= _ALIKE
    if alike.sum() < max(2, _MOST_ALIKE * len(alike)):
        return None
    ends = pl.concat([names[: cuts[0]], names[cuts[-1] :]]).to_frame().with_columns(piece=0)
    is_whole_model = lengths[typical] >= _SHORTEST_MODEL and is_telling[model["name"]].any()
    return bool(likeness(ends)[0] >= _ENDS_ALIKE or is_whole_model)


def _runs(items: pl.DataFrame, cuts: pl.Series) -> pl.DataFrame:
    """Place the runs' edges. The list's head and its tail each say where in a piece a run begins."""
    head, tail = cuts[0], len(items) - cuts[-1]
    pieces = pl.DataFrame({"before": cuts[:-1], "cut": cuts[1:]})
    by_head, by_tail = pl.col("cut") - head, pl.col("before") + tail
    length = cuts.diff().drop_nulls().sort()[len(pieces) // 2]
    if (head > length) != (tail > length):  # that one has more in it than its part of a run
        by_head = by_tail = by_tail if head > length else by_head
    low, high = (pick(by_head, by_tail) for pick in (pl.min_horizontal, pl.max_horizontal))
    inside = (edge.clip(pl.col("before") + 1, pl.col("cut")) for edge in (low, high))
    choices = pieces.select("cut", row=pl.int_ranges(next(inside), next(inside) + 1)).explode("row")
    # Where they disagree, the longest pause decides. That pause, such as fetching a batch, opens the next run.
    reached = items["end_ns"].cum_max()
    choices = choices.with_columns(start_ns=items["start_ns"][choices["row"]], reached=reached[choices["row"] - 1])
    pause = (pl.col("start_ns") - pl.col("reached")).alias("pause")
    edges = choices.filter((pause == pause.max()).over("cut")).unique("cut", maintain_order=True)
    edges = edges.select(pause, "row", edge=pl.min_horizontal("start_ns", "reached"))
    lead = max(edges["pause"].sort()[len(edges) // 2], 0)
    # A long head or tail is the program's setting up or its end, and no part of a run.
    first, last = edges["row"][0] - length, edges["row"][-1] + length - 1
    first, last = first * (2 * first > length), last if 2 * (len(items) - last) > length else len(items) - 1
    starts = pl.Series([max(items["start_ns"][first] - lead, reached[first - 1] if first else 0)]).append(edges["edge"])
    ends = edges["edge"].clone().append(pl.Series([reached[last]]))
    runs = pl.DataFrame({"start_ns": starts, "dur_ns": ends - starts})
    thread = pl.lit(items["thread"][0], pl.UInt32)
    return runs.with_columns(name=pl.lit("(inferred)"), thread=thread) if (runs["dur_ns"] > 0).all() else runs.clear()
