"""Events grouped by their call path, through frames, operators and kernels."""

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.core.helper_threads import adopt
from proftui.analysis.query import Request, Selection, cached
from proftui.analysis.query.keys import OP_KEYS, WHEN_KEYS, source_forms
from proftui.analysis.query.masks import Mask, and_masks, apply_mask, gather_mask, text_matches
from proftui.parsers.model import FRAME_KINDS, STAND_IN, Columns, Kind
from proftui.parsers.model.crossing import nesting_part
from proftui.parsers.model.links import find_runs
from proftui.parsers.model.polars_utils import conform, nulls, row_numbers, rows_where, scatter_sum
from proftui.parsers.model.tree import find_ancestor, find_parents, in_nesting_order, sum_over_ancestors
from proftui.parsers.names import ANY_STEP, UNATTRIBUTED
from proftui.parsers.names.frames import WAITING_FRAME

_IDLE_SHARE = 0.9
_MOST_ROUNDS = 8
_EVENTS: Columns = {
    "start_ns": pl.Int64,
    "dur_ns": pl.Int64,
    **dict.fromkeys(("op", "thread", "calls", "run", "span", "parent"), pl.UInt32),
}


def call_paths(selection: Selection) -> pl.DataFrame:
    """Give a row for each path that leads to a selected event.

    Columns: path and above (hashes), depth, name, kind, count, total_ns, self_ns, device_total_ns, is_idle. A row
    that only leads to selected events counts just their time.
    """
    if selection.query:
        return _call_paths(selection)
    return selection.profile.cache.once(call_paths, lambda: _call_paths(selection))


def _call_paths(selection: Selection) -> pl.DataFrame:
    profile, query = selection.profile, selection.query
    hidden = query.keeping(lambda clause: clause.key in ("kind", "code") and clause.excludes)
    events, row_of_span = _nested(Selection(profile, Request(hidden)))
    parents, selected = events["parent"], _selected(selection, events)
    is_all = selected.all()
    topmost = parents.is_null() if is_all else selected & (sum_over_ancestors(parents, selected.cast(pl.Int32)) == 1)
    events = events.with_columns(selected=selected, topmost=topmost)

    counted = pl.col("selected")
    own = events.group_by("path").agg(
        pl.col("above", "depth", "op").first(),
        count=(pl.col("calls") * counted).cast(pl.Int64).sum(),
        own_ns=(pl.col("dur_ns") * counted).sum(),
        topmost_ns=(pl.col("dur_ns") * pl.col("topmost")).sum(),
        self_ns=(pl.col("self_ns") * counted).sum(),
        device_ns=0,
        is_idle=pl.col("is_idle").all(),
        is_timed=pl.col("dur_ns").count() > 0,
    )
    own = own.hstack(profile.ops.select("name", "kind")[own["op"]]).drop("op")
    leaves = _device_leaves(selection, events, row_of_span)
    return _roll_up(pl.concat([own, leaves], how="diagonal_relaxed"))


@cached
def _nested(shown: Selection) -> tuple[pl.DataFrame, pl.Series]:
    """Nest the spans and the `shown` frames as one forest. Return its events with their paths, and each span's row."""
    profile, trace, ops = shown.profile, shown.profile.trace, shown.profile.ops
    spans = profile.spans.with_row_index("span")
    spans, synthetic = spans[: len(trace.spans)], spans[len(trace.spans) :]
    frames = apply_mask(trace.stack_frames, gather_mask(shown.op_mask, trace.stack_frames["op"]))
    events = conform(spans.filter(profile.is_execution[: len(spans)]), _EVENTS)
    if profile.is_timed:
        is_async = (ops["kind"] == Kind.ASYNC.value)[frames["op"]]  # these cross threads, so get a lane
        frames = frames.with_columns(find_runs(frames, trace.runs, trace.threads), calls=1)
        frames = frames.with_columns(pl.when(~is_async).then("thread").otherwise(len(trace.threads)))
        # A step mark that is a frame crosses the calls, and would show their time again.
        frames = frames.filter((ops["name"] != ANY_STEP)[frames["op"]])
        events = _without_crossings(profile, pl.concat([conform(frames, _EVENTS), events]))
        events = events.with_columns(events["parent"].fill_null(adopt(events, ops, profile.helpers)))
    is_span = events["span"].is_not_null()
    row_of_span = nulls(len(profile.spans)).scatter(events["span"].filter(is_span), rows_where(is_span))
    if len(synthetic := synthetic.filter((ops["name"] != UNATTRIBUTED)[synthetic["op"]] & (not profile.only_kernels))):
        row_of_span.scatter(synthetic["span"], row_numbers(len(synthetic)) + len(events))
        events = pl.concat([events, conform(synthetic.with_columns(parent=row_of_span[synthetic["around"]]), _EVENTS)])
    parents = events["parent"]
    depth = sum_over_ancestors(parents, pl.ones(len(events), pl.UInt32, eager=True)) - 1
    # A sum of hashes, each of a name at its depth, stands for the whole path.
    label = ops.select("name", "kind").hash_rows()[events["op"]]
    path = sum_over_ancestors(parents, pl.DataFrame([label.alias("label"), depth.alias("depth")]).hash_rows())
    self_ns = (events["dur_ns"] - scatter_sum(len(events), parents, events["dur_ns"])).clip(lower_bound=0)
    events = events.with_columns(path=path, above=path[parents], depth=depth, self_ns=self_ns)
    return events.with_columns(is_idle=_on_idle_threads(profile, events)), row_of_span


def _without_crossings(profile: Profile, events: pl.DataFrame) -> pl.DataFrame:
    """Nest the events, with each annotation cut down to the part that crosses nothing. Step marks give way first."""
    ops = profile.ops
    slack_ns = profile.trace.metadata.truncated_to_ns

    def nested(events: pl.DataFrame) -> pl.DataFrame:
        events = in_nesting_order(events, truncated=bool(slack_ns))
        return events.with_columns(find_parents(events, slack_ns))

    events = nested(events)
    is_annotation = ops["kind"] == Kind.ANNOTATION.value
    is_mark = is_annotation & (ops["name"] == ANY_STEP)
    # Of two annotations that cross, the later one loses its start, and then the earlier one's end is clear.
    cuts = ((is_mark, True), (is_annotation, False), (is_annotation, True))
    for _ in range(_MOST_ROUNDS):  # one crossing can hide another
        before = events
        for gives_way, cuts_end in cuts:
            rows = rows_where(gives_way[events["op"]])
            part = nesting_part(events, rows, ops, cuts_end=cuts_end)
            if (part["dur_ns"] != events["dur_ns"][rows]).any():
                events = nested(events.with_columns(events[name].scatter(rows, part[name]) for name in part.columns))
        if events is before:
            break
    return events


def _on_idle_threads(profile: Profile, events: pl.DataFrame) -> pl.Series:
    """Test which events are on a helper thread that spends nearly all its time blocked, such as a progress bar's."""
    is_waiting = profile.ops["name"].str.contains(WAITING_FRAME) & (profile.ops["kind"] == Kind.PYTHON.value)
    idle = nulls(0)
    if is_waiting.any():
        own, is_call = pl.col("self_ns"), ~profile.ops["kind"].is_in(FRAME_KINDS)
        threads = events.select("thread", own, waits=is_waiting[events["op"]], is_call=is_call[events["op"]])
        threads = threads.group_by("thread").agg(pl.sum("is_call"), waiting=own.filter("waits").sum() / own.sum())
        is_main = (pl.col("is_call") == pl.max("is_call")) | pl.col("thread").is_in(profile.runs["thread"].implode())
        idle = threads.filter(~is_main, pl.col("waiting").fill_nan(0) >= _IDLE_SHARE)["thread"]
    return events["thread"].is_in(idle.implode()).fill_null(False)


def _selected(selection: Selection, events: pl.DataFrame) -> pl.Series:
    """Test which events are selected. Frames can be by name and scope; otherwise they only lead to what is."""
    plain = and_masks(gather_mask(selection.op_mask, events["op"]), selection.in_scope(events))
    is_frame = selection.profile.ops["kind"].is_in(FRAME_KINDS)[events["op"]]
    frames = is_frame if plain is None else is_frame & plain
    if any(not clause.excludes for clause in selection.query.without(*OP_KEYS, *WHEN_KEYS, "src").clauses()):
        frames = frames & False
    elif (in_source := in_sources(selection, events)) is not None:
        frames &= in_source
    return frames | selection.executions[events["span"]].fill_null(False)


def in_sources(selection: Selection, events: pl.DataFrame) -> Mask:
    """Apply the query's `src` clauses to nested events, which have frames among them."""
    masks = []
    for clause in selection.query.clauses("src"):
        is_named = text_matches(clause, *source_forms(selection.profile.ops["source"]))[events["op"]]
        is_inside = sum_over_ancestors(events["parent"], is_named.cast(pl.Int32)) > 0
        masks.append(is_inside != clause.excludes)
    return and_masks(*masks)


def _device_leaves(selection: Selection, events: pl.DataFrame, row_of_span: pl.Series) -> pl.DataFrame:
    """Put selected kernels below their launches. Other device time below a selected event gets a nameless leaf."""
    profile = selection.profile
    if profile.has_work:
        work = profile.work.select(
            "calls",
            "dur_ns",
            name=profile.kernels["short_name"][profile.work["kernel"]],
            row=row_of_span[profile.work["holder"]].fill_null(row_of_span[profile.work["owner"]]),
        )
        shown = selection.work_mask
        unshown = work.clear() if shown is None else apply_mask(work, and_masks(~shown, selection.counted_work))
        parts = [apply_mask(work, shown)]
    else:
        timings = profile.trace.op_device_times
        unshown, parts = timings.with_columns(row=row_of_span[timings["owner"]]), []
    holder = find_ancestor(events["parent"], unshown["row"], lambda reached, _: events["selected"][reached])
    nameless = unshown.select(calls=pl.lit(0, pl.UInt32), dur_ns="dur_ns", name=pl.lit(None, pl.String), row=holder)
    work = pl.concat([*parts, nameless.drop_nulls("row")])
    leaves = work.select(
        "calls",
        "dur_ns",
        "name",
        above=events["path"][work["row"]],
        depth=(events["depth"][work["row"]] + 1).fill_null(0),
    )
    leaves = leaves.group_by("above", "name", "depth").agg(
        count=pl.col("calls").cast(pl.Int64).sum(), device_ns=pl.col("dur_ns").sum()
    )
    return leaves.with_columns(path=pl.struct("above", "name").hash(), kind=pl.lit(STAND_IN))


def rows_of_callers(paths: pl.DataFrame) -> pl.Series:
    """Give each path the row of the one above it."""
    return paths["above"].replace_strict(paths["path"], row_numbers(len(paths)), default=None, return_dtype=pl.UInt32)


def _roll_up(paths: pl.DataFrame) -> pl.DataFrame:
    """Carry counts and times up from the deepest paths, and drop those with nothing at or below them."""
    paths = paths.sort("depth", "name", "kind", "path", descending=True)
    parents = rows_of_callers(paths)
    alive = (paths["count"] > 0).to_list()
    below, device = [0] * len(paths), paths["device_ns"].to_list()
    topmost, own = (paths[name].fill_null(0).to_list() for name in ("topmost_ns", "own_ns"))
    totals = [0] * len(paths)
    for row, parent in enumerate(parents.to_list()):
        # Several threads may work under one range, and truncated times may add up to more than their parent's.
        totals[row] = max(totals[row], own[row] + below[row])
        if parent is not None and (alive[row] or device[row]):
            totals[parent] = max(totals[parent], totals[row])
            alive[parent] = True
            below[parent] += below[row] + topmost[row]
            device[parent] += device[row]
    return paths.select(
        "path",
        "above",
        "depth",
        "name",
        "kind",
        "count",
        total_ns=pl.when("is_timed").then(pl.Series(totals, dtype=pl.Int64)),
        self_ns=pl.when("is_timed").then("self_ns"),
        device_total_ns=pl.Series(device, dtype=pl.Int64),
        is_idle=pl.col("is_idle").fill_null(False),
    ).filter(pl.Series(alive, dtype=pl.Boolean))
