"""The events that a query selects. Every view starts here, so a query means the same in all of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, wraps
from typing import Concatenate, ParamSpec, TypeVar

import polars as pl

from proftui.analysis.core import Profile, number, total
from proftui.analysis.query.clauses import Query
from proftui.analysis.query.enclosures import adopted, with_descendants
from proftui.analysis.query.keys import OP_KEYS, SCOPE_KEYS, WHEN_KEYS, WORK_KEYS, Level, keys_of, mask_of
from proftui.analysis.query.masks import Mask, and_masks, apply_mask, gather_mask
from proftui.analysis.query.request import Request
from proftui.parsers.io.cancellation import checkpoint
from proftui.parsers.model.polars_utils import mask_from_rows

VALUE_COLUMNS = {"self": "self_ns", "total": "dur_ns", "device": "device_ns"}
P = ParamSpec("P")
T = TypeVar("T")


def cached(compute: Callable[Concatenate["Selection", P], T]) -> Callable[Concatenate["Selection", P], T]:
    """Decorate a function of a selection, so that its latest results are kept by query, measure and arguments."""

    @wraps(compute)
    def look_up(selection: "Selection", /, *args: P.args, **named: P.kwargs) -> T:
        key = (compute, selection.query, selection.measure, args, *named.items())
        return selection.profile.cache.recent(key, lambda: compute(selection, *args, **named))

    return look_up


class Selection:
    def __init__(self, profile: Profile, request: Request) -> None:
        self.profile, self.request, self.query = profile, request, request.query
        self.measure = request.measure or profile.measures[0]

    def of(self, query: Query) -> "Selection":
        """Select by another query, with the same measure."""
        return self if query == self.query else Selection(self.profile, Request(query, self.measure))

    @property
    def scope(self) -> "Selection":
        """What percentages are shares of."""
        return self._wider_scope or self

    @cached_property
    def _wider_scope(self) -> "Selection | None":
        """None where the scope is this selection: that cycle would keep a rank's events until the next collection."""
        scope = self.of(self.query.only(*SCOPE_KEYS))
        return None if scope is self else scope

    def in_scope(self, events: pl.DataFrame) -> Mask:
        """Apply the keys of runs and of time to any events that have a `run` and a `start_ns`."""
        return mask_of(self.query.only(*WHEN_KEYS), events, self.profile)

    @property
    def runs(self) -> pl.DataFrame:
        """The rows of `Profile.runs` that are in scope."""
        return apply_mask(self.profile.runs, self.in_scope(self.profile.runs))

    @cached_property
    def op_mask(self) -> Mask:
        return mask_of(self.query.only(*OP_KEYS), self.profile.ops, self.profile)

    # Host events

    @property
    @cached
    def span_mask(self) -> Mask:
        """Over `Profile.spans`, including those that are not executions."""
        spans = self.profile.spans
        masks = [gather_mask(self.op_mask, spans["op"]), self.in_scope(spans), self._launchers(), self._labelled()]
        masks += [self.of(Query.of(each))._span_key_mask(False) for each in self.query.clauses(*keys_of(Level.SPAN))]
        return and_masks(*masks, self._by_duration(lambda: self._all_calls["value_ns"], spans["calls"]))

    @cached_property
    def executions(self) -> pl.Series:
        return self.profile.is_execution if (mask := self.span_mask) is None else self.profile.is_execution & mask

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
        """Return some columns of the selected executions."""
        checkpoint()
        # `value_ns` is another column under a second name, and copying that twice would take much memory.
        originals = [VALUE_COLUMNS[self.measure] if name == "value_ns" else name for name in columns]
        calls = self._all_calls[list(dict.fromkeys(originals))].filter(self.executions)
        return pl.DataFrame([calls[original].alias(name) for name, original in zip(columns, originals, strict=True)])

    @property
    def host_total_ns(self) -> int:
        """The whole that the measure's percent divides by."""
        return self.scope._sum("device_ns" if self.measure == "device" else "self_ns")

    @cached
    def _sum(self, column: str) -> int:
        return total(self.calls(column)[column])

    def _launchers(self) -> Mask:
        """Select the spans that launched counted work. A mere exclusion also keeps those that launched nothing."""
        query, profile = self.query.only(*WORK_KEYS), self.profile
        if not profile.has_work and query and not query.without("g"):
            return gather_mask(mask_of(query, profile.op_groups.to_frame()), profile.spans["op"])
        if (counted := self._work_by_kind) is None:
            return None
        count, work = len(profile.spans), profile.work
        launched = mask_from_rows(count, work["owner"].filter(counted))
        if all(clause.excludes for clause in query.clauses()):
            launched |= ~mask_from_rows(count, work["owner"].filter(~counted))
        return launched

    def _labelled(self) -> Mask:
        """Select the spans that have the labels asked for, and those whose work has them."""
        query, profile = self.query.only(*keys_of(Level.LABEL)), self.profile
        if (own := mask_of(query, profile.spans, profile)) is None:
            return None
        return own | mask_from_rows(len(own), apply_mask(profile.work, self._work_by_label)["owner"])

    # Device work

    @cached_property
    def counted_work(self) -> Mask:
        """The work whose time counts towards a span's device time."""
        return and_masks(self._work_by_kind, self._work_by_label)

    @cached_property
    def _work_by_label(self) -> Mask:
        return mask_of(self.query.only(*keys_of(Level.LABEL)), self.profile.work, self.profile)

    @cached_property
    def _work_by_kind(self) -> Mask:
        profile, of_kernels = self.profile, self.query.only(*keys_of(Level.KERNEL))
        kernels = mask_of(of_kernels, profile.kernels, profile) if of_kernels else None  # their groups take time
        own = mask_of(self.query.only(*keys_of(Level.WORK)), profile.work, profile)
        return and_masks(gather_mask(kernels, profile.work["kernel"]), own)

    @cached_property
    def work_mask(self) -> Mask:
        work, spans = self.profile.work, self.profile.spans
        masks = [self.counted_work, self.in_scope(work), self._by_duration(lambda: work["dur_ns"], work["calls"])]
        if self.op_mask is not None:
            masks.append(self.op_mask[spans["op"][work["owner"]]])
        for clause in self.query.clauses(*keys_of(Level.SPAN)):
            masks.append(gather_mask(self.of(Query.of(clause))._span_key_mask(True), work["holder"]))
        return and_masks(*masks)

    @cached_property
    def work(self) -> pl.DataFrame:
        """The selected work, with `id`, its row in `Profile.work`."""
        return apply_mask(self.profile.work.with_row_index("id"), self.work_mask)

    @property
    def work_total_ns(self) -> int:
        return total(self.scope.work["dur_ns"])

    def _by_duration(self, times: Callable[[], pl.Series], calls: pl.Series) -> Mask:
        if not (query := self.query.only(*keys_of(Level.DURATION))):
            return None
        per_call = times() / calls.clip(1) if number(calls.max()) > 1 else times()
        return mask_of(query, per_call.to_frame("dur_ns"), self.profile)

    @cached
    def _span_key_mask(self, as_launches: bool) -> Mask:
        """Apply a query of one clause about spans. A launch is selected if it, or any span around it, is."""
        (clause,), profile = self.query.clauses(), self.profile
        found = mask_of(Query.of(replace(clause, excludes=False)), profile.spans, profile)
        if found is not None and as_launches:
            found = with_descendants(profile.spans["parent"], found)
            found |= adopted(profile, found)
        return None if found is None else found != clause.excludes
