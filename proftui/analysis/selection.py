"""The events that a query picks. Every view starts here, so a query means the same in all of them."""

from functools import cached_property, reduce
from operator import or_

import polars as pl

from proftui.analysis.gaps import CAUSE_WORDS, all_gaps
from proftui.analysis.matching import (
    Mask,
    both,
    keep,
    kernel_mask,
    number_matches,
    op_mask,
    text_matches,
    through,
)
from proftui.analysis.numbers import number, total
from proftui.analysis.profile import Profile
from proftui.analysis.query import GAP_KEYS, SCOPE_KEYS, WARM, WORK_KEYS, Clause, Query
from proftui.analysis.request import Request
from proftui.parsers.cancellation import checkpoint
from proftui.parsers.frames import END, flags, row_numbers
from proftui.parsers.nesting import sum_down
from proftui.parsers.trace import Kind

VALUE_COLUMNS = {"self": "self_ns", "total": "dur_ns", "device": "device_ns"}


class Selection:
    def __init__(self, profile: Profile, request: Request) -> None:
        self.profile, self.query = profile, request.query
        self.measure = request.measure or profile.measures[0]

    def of(self, query: Query) -> "Selection":
        return self if query == self.query else Selection(self.profile, Request(query, self.measure))

    @property
    def scope(self) -> "Selection":
        """What percentages are shares of."""
        return self._wider_scope or self

    @cached_property
    def _wider_scope(self) -> "Selection | None":
        """Never itself: that cycle would keep a rank's events in memory until the next collection."""
        scope = self.of(self.query.only(*SCOPE_KEYS))
        return None if scope is self else scope

    @cached_property
    def ops(self) -> Mask:
        return op_mask(self.query, self.profile.ops)

    # Host events

    @cached_property
    def spans(self) -> Mask:
        """Over `Profile.spans`, including those that are not listed as executions."""
        return self.profile.memo.recent(("spans", str(self.query), self.measure), self._pick_spans)

    def _pick_spans(self) -> Mask:
        spans = self.profile.spans
        masks = [through(self.ops, spans["op"]), self.in_scope(spans), self._launchers]
        masks += [self._inside(clause, for_work=False) for clause in self.query.clauses("in")]
        masks += [number_matches(clause, self.profile.span_ids) for clause in self.query.clauses("id")]
        for clause in self.query.clauses("d"):
            masks.append(number_matches(clause, _per_call(self._all_calls["value_ns"], spans["calls"])))
        return both(*masks)

    @cached_property
    def executions(self) -> pl.Series:
        return self.profile.listed if self.spans is None else self.profile.listed & self.spans

    @cached_property
    def _all_calls(self) -> pl.DataFrame:
        """Every span, with `id`, the device time that the query counts, and `value_ns`, its measure."""
        profile = self.profile
        if self.counted_work is None or not profile.has_work:
            device, device_total = profile.device_times
        else:
            device, device_total = profile.device_times_of(profile.work.filter(self.counted_work))
        calls = profile.spans.hstack([device.alias("device_ns"), device_total.alias("device_total_ns")])
        return calls.hstack([calls[VALUE_COLUMNS[self.measure]].alias("value_ns"), profile.span_ids])

    def calls(self, *columns: str) -> pl.DataFrame:
        """Some columns of the selected executions."""
        checkpoint()
        return self._all_calls[list(columns)].filter(self.executions)

    @cached_property
    def host_total_ns(self) -> int:
        """The whole that the measure's percent divides by."""
        column = "device_ns" if self.measure == "device" else "self_ns"
        key = ("host total", str(self.scope.query), column)
        return self.profile.memo.recent(key, lambda: total(self.scope.calls(column)[column]))

    @cached_property
    def counted_work(self) -> Mask:
        """The work whose time counts towards a span's device time."""
        work = self.profile.work
        masks = [number_matches(clause, work["device"]) for clause in self.query.clauses("dev")]
        masks += [_ends_gap(self.profile, clause) for clause in self.query.clauses(*GAP_KEYS)]
        return both(through(kernel_mask(self.query, lambda: self.profile.kernels), work["kernel"]), *masks)

    @cached_property
    def _launchers(self) -> Mask:
        """Spans that launched counted work. A mere exclusion also keeps those that launched nothing."""
        if self.counted_work is None:
            return None
        count, work = len(self.profile.spans), self.profile.work
        launched = flags(count, work["owner"].filter(self.counted_work))
        if all(clause.excludes for clause in self.query.clauses(*WORK_KEYS)):
            launched |= ~flags(count, work["owner"].filter(~self.counted_work))
        return launched

    # Device work

    @cached_property
    def work_mask(self) -> Mask:
        work, spans = self.profile.work, self.profile.spans
        masks = [self.counted_work, self.in_scope(work)]
        if self.ops is not None:
            masks.append(self.ops[spans["op"][work["owner"]]])
        for clause in self.query.clauses("in", "id"):
            launches = work["launch"].fill_null(work["owner"])
            masks.append(self._inside(clause, for_work=True)[launches])
        masks += [
            number_matches(clause, _per_call(work["dur_ns"], work["calls"])) for clause in self.query.clauses("d")
        ]
        return both(*masks)

    @cached_property
    def work(self) -> pl.DataFrame:
        """The selected work, with `id`, its row in `Profile.work`."""
        return keep(self.profile.work.with_row_index("id"), self.work_mask)

    @property
    def work_total_ns(self) -> int:
        return total(self.scope.work["dur_ns"])

    # Scopes and enclosures

    def in_scope(self, events: pl.DataFrame) -> Mask:
        """Apply `run`, `time` and `rank` to any events that have a `run` and a `start_ns`."""
        masks = [number_matches(clause, events["start_ns"]) for clause in self.query.clauses("time")]
        for clause in self.query.clauses("run"):
            mask = number_matches(clause, events["run"])
            if any(value.text == WARM for value in clause.values):
                warm = self._is_warm(events["run"])
                mask = mask & ~warm if clause.excludes else mask | warm
            masks.append(mask)
        rank = self.profile.trace.about.rank or 0
        if not all(clause.holds(rank) for clause in self.query.clauses("rank")):
            masks.append(pl.repeat(False, len(events), eager=True))
        return both(*masks)

    def _is_warm(self, runs: pl.Series) -> pl.Series:
        if self.profile.trace.runs.is_empty():
            return runs.is_null()
        return self.profile.runs["note"].ne_missing("warm-up")[runs].fill_null(False)

    def _inside(self, clause: Clause, *, for_work: bool) -> pl.Series:
        """The spans within what an `in` or `id` clause names. An operator is within itself."""
        key = ("inside", clause.text, for_work)
        inside = self.profile.memo.recent(key, lambda: _inside(self.profile, clause, for_work))
        return ~inside if clause.excludes else inside


def _per_call(times: pl.Series, calls: pl.Series) -> pl.Series:
    return times / calls.clip(1) if number(calls.max()) > 1 else times


def _ends_gap(profile: Profile, clause: Clause) -> pl.Series:
    """The work that ends a gap which a `cause` or `host` clause names."""
    gaps = all_gaps(profile)
    named = text_matches(clause, gaps[clause.key])
    if clause.key == "cause":
        named |= text_matches(clause, gaps["cause"].replace(CAUSE_WORDS))
    ending = flags(len(profile.work), gaps["next"].filter(named))
    return ~ending if clause.excludes else ending


def _inside(profile: Profile, clause: Clause, for_work: bool) -> pl.Series:
    ops, spans, frames = profile.ops, profile.spans, profile.trace.frames
    if clause.key == "id":
        named = number_matches(clause, profile.span_ids) != clause.excludes
        return _with_descendants(spans["parent"], named)
    module = ops["name"].str.strip_prefix("nn.Module: ")
    is_module = ops["kind"] == Kind.MODULE.value
    named_ops = text_matches(clause, ops["name"], module) | (
        is_module & text_matches(clause, module.str.replace(r"_\d+$", ""))
    )
    if profile.trace.about.is_graph:
        named_ops |= _in_named_scope(clause, ops["name"])
    named = named_ops[spans["op"]]
    enclosures = sum_down(spans["parent"], named.cast(pl.Int32))
    if not for_work:
        enclosures -= (named_ops & (ops["kind"] == Kind.ANNOTATION.value))[spans["op"]].cast(pl.Int32)
    frames = frames.filter(named_ops[frames["op"]])
    return (enclosures > 0) | _within_frames(spans, frames) if len(frames) else enclosures > 0


def _with_descendants(parents: pl.Series, named: pl.Series) -> pl.Series:
    if named.sum() != 1:
        return sum_down(parents, named.cast(pl.Int32)) > 0
    # One span's descendants follow it without a break.
    root, rows = named.arg_max() or 0, row_numbers(len(parents))
    is_beyond = (parents[root + 1 :] < root).fill_null(True)
    descendants = is_beyond.append(pl.Series([True])).arg_max() or 0
    return (rows >= root) & (rows <= root + descendants)


def _in_named_scope(clause: Clause, names: pl.Series) -> pl.Series:
    """A node called /encoder/layer.3/Add is in `layer.3`, `encoder` and `/encoder/layer.3`."""
    scopes = "/" + names.str.extract(r"^/?(.*/)").fill_null("")
    tests = []
    for value in clause.values:
        text = pl.escape_regex(value.text.strip("/"))
        if clause.operator == "=":
            pattern = text if value.is_quoted else text.replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
            tests.append(scopes.str.contains(f"{'^' if value.text.startswith('/') else ''}/{pattern}/"))
    return reduce(or_, tests) if tests else text_matches(clause, scopes)


def _within_frames(spans: pl.DataFrame, frames: pl.DataFrame) -> pl.Series:
    reach = frames.sort("start_ns").select("thread", "start_ns", reach=END.cum_max().over("thread"))
    joined = spans.select("thread", "start_ns", "dur_ns").join_asof(
        reach, on="start_ns", by="thread", check_sortedness=False
    )
    return joined.select((pl.col("reach") >= END).fill_null(False)).to_series()
