"""Findings about loops, where one batched call would do."""

import math
import re
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from proftui.analysis.core import number, total
from proftui.analysis.core.calls import calls_of, optimizer_steps, outer_calls, with_backward
from proftui.analysis.core.shapes import Shape, tensor_shapes
from proftui.analysis.findings.check import LARGE, OTHERWISE, Check, Proof, Words, has_times, shows_cost
from proftui.analysis.findings.pricing import Saving, price
from proftui.analysis.findings.review import Blame
from proftui.analysis.query import equals, search
from proftui.formatting import brief_shapes, format_duration
from proftui.parsers.model import Framework
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import END, has_values
from proftui.parsers.names import operators

_FEWEST_TURNS = 8
_SMALL_NS = 500_000
_MOST_OPS = 3000
_INSIDE = 0.9
_MOST_COLOURS = 4
_SPEED_UP = 8
_SPEED_UP_OF_MATRICES = 2


class _Loop(NamedTuple):
    whole: Shape
    """The tensor that is taken apart."""
    turns: int
    calls: pl.DataFrame
    """The calls of its body in one run."""


class LoopOfSmallCalls(Check):
    id = "small-calls"
    needs = (has_times, shows_cost, lambda profile: has_values(profile.ops["shapes"]))
    threshold = LARGE

    @cached_property
    def _kinds(self) -> pl.DataFrame:
        """Give each op a `kind`, which is the same for all with its type and shapes."""
        return self.profile.ops.select("op_type", "shapes", kind=pl.struct("op_type", "shapes").rank("dense"))

    @cached_property
    def _calls(self) -> pl.DataFrame:
        """List the outer calls of a typical run, each with its `kind` and its `cost_ns`."""
        profile = self.profile
        calls = outer_calls(profile)
        runs = self.review.runs["run"]
        if len(runs):
            calls = calls.filter(run=runs[len(runs) // 2])
        calls = calls.filter(~Coverage(optimizer_steps(profile)).holds(calls["start_ns"]))
        device_ns = profile.device_times[1][calls["id"]]
        return calls.with_columns(self._kinds["kind"][calls["op"]], cost_ns=pl.max_horizontal("dur_ns", device_ns))

    @cached_property
    def _loop(self) -> _Loop | None:
        """Find the costliest loop. Layers repeat shapes too, but only a loop's input is a piece of a larger tensor."""
        counts = self._calls.group_by("kind").agg(pl.len(), pl.first("op")).sort("len", "kind", descending=True)
        kinds = counts.hstack(self._kinds.select("op_type", "shapes")[counts["op"]])
        op_type = pl.col("op_type")
        is_frequent = pl.col("len") >= _FEWEST_TURNS
        takes_apart = op_type.str.contains(operators.SPLITTING) | (
            op_type.str.contains(operators.PICKING) & is_frequent
        )
        cuts = kinds.filter(takes_apart).head(_MOST_OPS)
        users = kinds.filter(is_frequent, ~takes_apart, ~op_type.str.contains(operators.VIEW)).head(_MOST_OPS)
        user_inputs = [
            (kind, count, tensor_shapes(shapes)) for kind, count, shapes in users["kind", "len", "shapes"].rows()
        ]

        loops = []
        for cut_type, cut_count, shapes in cuts["op_type", "len", "shapes"].rows():
            whole = next(iter(tensor_shapes(shapes)), ())
            # A tensor that is computed with as often as it is cut is no loop's input. A pooler cuts such a one.
            if any(whole in inputs and count >= max(cut_count, _FEWEST_TURNS) for _, count, inputs in user_inputs):
                continue
            cuts_all = bool(re.search(operators.SPLITTING, cut_type))
            for kind, count, inputs in user_inputs:
                turns = max((_pieces(whole, piece) for piece in inputs), default=0)
                if turns >= _FEWEST_TURNS and count % turns == 0 and (cuts_all or cut_count % turns == 0):
                    loops.append(_Loop(whole, turns, self._body(kind, turns)))
                    break
        return max(filter(_has_small_calls, loops), key=lambda loop: total(loop.calls["cost_ns"]), default=None)

    def _body(self, kind: int, turns: int) -> pl.DataFrame:
        """Find the calls that go round with those of one kind: as often, and in the same part of the run."""
        starts = self._calls.filter(kind=kind)["start_ns"]
        first, last = number(starts.min()), number(starts.max())
        turn_ns = 2 * (last - first) / (turns - 1)
        is_inside = pl.col("start_ns").is_between(first - turn_ns, last + turn_ns)
        # A sum or a recurrence has one call that differs from the rest.
        as_often = (pl.len() >= turns - 1) & ((pl.len() + 1) % turns <= 2)
        return self._calls.filter((as_often & (is_inside.mean() >= _INSIDE)).over("kind"))

    def blame(self) -> Blame | None:
        if self._loop is None:
            return None
        calls = outer_calls(self.profile)
        in_body = self._kinds["kind"].is_in(self._loop.calls["kind"].unique().implode())[calls["op"]]
        # The time from one call of the body to the next is the loop's own.
        goes_on = in_body.shift(-1) & (calls["run"].eq_missing(calls["run"].shift(-1)))
        until_next = pl.when(goes_on, pl.col("thread").diff(-1) == 0).then(pl.col("start_ns").diff().shift(-1))
        body = calls.with_columns(dur_ns=pl.coalesce(until_next, "dur_ns")).filter(in_body)
        blame = self.review.blame_during(with_backward(self.profile, body))
        return blame and replace(blame, culprits=body)

    @cached_property
    def _costliest(self) -> dict[str, Any]:
        assert self._loop
        sums = self._loop.calls.group_by("kind").agg(pl.len(), pl.sum("cost_ns"), pl.first("op"))
        costliest = sums.sort("cost_ns", "kind").row(-1, named=True)
        return costliest | self._kinds.row(costliest["op"], named=True)

    def saving(self, blame: Blame) -> Saving:
        """A product of matrices already uses each weight many times, so it gains less than one of vectors."""
        inputs = next((shape for shape in tensor_shapes(self._costliest["shapes"]) if shape), ())
        is_product = re.search(f"{operators.PRODUCT}|{operators.MODEL_OPERATOR}", self._costliest["op_type"])
        has_rows = is_product and math.prod(inputs[:-1]) >= _FEWEST_TURNS
        return price(self.review, blame, _SPEED_UP_OF_MATRICES if has_rows else _SPEED_UP)

    def describe(self, blame: Blame) -> Words:
        assert self._loop
        review = self.review
        call = self._costliest
        whole = "x".join(map(str, self._loop.whole))
        each = format_duration(call["cost_ns"] / call["len"])
        return Words(
            f"A loop of {self._loop.turns} small calls, where one batch would do, takes {review.share(blame.time_ns)}.",
            f"It takes a {whole} tensor apart, and calls {call['op_type']} {call['len']} times on "
            f"{brief_shapes(call['shapes'])}, for {each} each.",
            {
                Framework.PYTORCH: "Pass the whole batch in one call, or wrap the loop's body in torch.vmap; that "
                "takes more memory. If each turn needs the last one's result, use nn.LSTM, nn.GRU or torch.compile.",
                OTHERWISE: "The export unrolled a loop. Rewrite the model to take the whole batch in one call, and "
                "export it again; that takes more memory.",
            },
            Proof("node", [equals("t", call["op_type"]), equals("s", call["shapes"])], "total"),
        )


def _pieces(whole: Shape, piece: Shape) -> int:
    """Count the pieces of this shape that cutting along one dimension gives, or 0."""
    for axis, size in enumerate(whole):
        before, after = whole[:axis], whole[axis + 1 :]
        if piece and piece == before + after:
            return size
        is_alike = len(piece) == len(whole) and piece[:axis] == before and piece[axis + 1 :] == after
        if is_alike and 0 < piece[axis] < size and size % piece[axis] == 0:
            return size // piece[axis]
    return 0


def _has_small_calls(loop: _Loop) -> bool:
    small = loop.calls.filter(pl.col("cost_ns").median().over("kind") < _SMALL_NS)
    return 2 * total(small["cost_ns"]) > total(loop.calls["cost_ns"])


class OneSampleAtATime(Check):
    id = "one-sample"
    needs = (has_times, shows_cost, lambda profile: len(profile.runs) > 0)
    threshold = LARGE
    speed_up = _SPEED_UP_OF_MATRICES

    @cached_property
    def _passes(self) -> pl.DataFrame:
        """List the calls of the model's first layer, if each is given a batch of one."""
        calls = calls_of(self.profile, operators.INPUT_LAYER)
        calls = calls.filter(pl.col("run").is_in(self.review.runs["run"].implode())).sort("start_ns")
        if calls.is_empty():
            return calls
        shapes = self.profile.ops["shapes"]
        weight = _weight_for_one_sample(shapes[calls["op"][0]])
        ops = [op for op in calls["op"].unique() if weight and _weight_for_one_sample(shapes[op]) == weight]
        return calls.filter(pl.col("op").is_in(ops))

    def blame(self) -> Blame | None:
        if len(self._passes) < _FEWEST_TURNS * self.review.run_count:
            return None
        loops = self._passes.group_by("run", "thread").agg(pl.min("start_ns"), dur_ns=END.max() - pl.min("start_ns"))
        blame = self.review.blame_during(loops)
        return blame and replace(blame, culprits=self._passes)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        first = self.profile.ops.row(self._passes["op"][0], named=True)
        return Words(
            f"Calling the model on one sample at a time takes {review.share(blame.time_ns)}.",
            f"Its first layer, {first['op_type']}, has {review.count(len(self._passes), 'call')} with a batch of one.",
            "Stack the samples into one batch, padded to one length, and call the model once. That takes more memory.",
            Proof("node", [search("t", operators.INPUT_LAYER)], "total"),
        )


def _weight_for_one_sample(shapes: str | None) -> Shape | None:
    """Return a layer's weight, if the layer is given one whole sequence or one image. One token is generation."""
    match tensor_shapes(shapes):
        case [(rows, width), (1, tokens), *_] if tokens > 1:
            return rows, width
        case [(1, channels, _, _), weight, *_] if channels <= _MOST_COLOURS:
            return weight
    return None
