"""Findings about the parts of a step that are not the model's own arithmetic."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from proftui.analysis.core import total
from proftui.analysis.core.calls import STRETCH, calls_of, is_training, outer_calls
from proftui.analysis.core.path import purposes
from proftui.analysis.core.path.causes import Cause, is_cause
from proftui.analysis.findings.check import LARGE, SLIGHT, Check, Proof, Words, has_all_records, has_times, shows_cost
from proftui.analysis.findings.phrases import largest_item, stacks_remark
from proftui.analysis.findings.review import Blame, Review
from proftui.analysis.findings.source import source_of
from proftui.analysis.findings.waits import blocking_calls, explain_waits
from proftui.analysis.query import equals, search
from proftui.formatting import format_duration, join_words
from proftui.parsers.model.intervals import Coverage
from proftui.parsers.model.polars_utils import END, is_outermost
from proftui.parsers.names import IN_PROCESS_LOADING, ROLE_PATTERNS, Role, operators


class DataLoading(Check):
    id = "data-loading"
    needs = (has_times,)

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.DATA_LOADING)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        if self.profile.ops["name"].str.contains(IN_PROCESS_LOADING).any():
            evidence = f"The main process makes the batches itself, for {review.each_run(blame.time_ns)}."
            advice = "Give the DataLoader num_workers, or do less for each sample. Each worker takes a core and memory."
        else:
            evidence = f"The loop waits for the DataLoader's workers for {review.each_run(blame.time_ns)}."
            advice = (
                "Raise num_workers if there are free cores, or do less for each sample. If the waits come at the "
                "start of each epoch, set persistent_workers=True."
            )
        return Words(
            f"The DataLoader takes {review.share(blame.time_ns)}{review.while_gpu_waits(blame)}.",
            evidence,
            advice,
            Proof("step", [search("t", ROLE_PATTERNS[Role.DATA_LOADING])], "total"),
        )


def _times_and_proof(review: Review, blame: Blame, role: Role) -> tuple[int, Proof]:
    """Count the blamed calls of a role, and lead to their rows."""
    profile = review.profile
    frames = profile.frames_with(role)
    calls = (frames if len(frames) else profile.spans_with(role)).sort("start_ns").filter(is_outermost("thread"))
    name = profile.ops["name"][calls["op"][calls["dur_ns"].arg_max() or 0]]
    count = max(total(Coverage(blame.host).within(calls) > 0), 1)
    return count, Proof("function" if len(frames) else "step", [equals("n", name)], "total")


class SavingCheckpoints(Check):
    id = "saving"
    needs = (has_times,)

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.SAVING)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        count, proof = _times_and_proof(review, blame, Role.SAVING)
        return Words(
            f"Saving checkpoints takes {review.share(blame.time_ns)}{review.while_gpu_waits(blame)}.",
            f"The loop makes {review.count(count, 'save')}, and each takes {format_duration(blame.time_ns / count)}.",
            "Save less often; a crash then loses more steps. Or use torch.distributed.checkpoint.async_save, which "
            "writes in the background from a copy in CPU memory.",
            proof,
        )


class GarbageCollection(Check):
    id = "garbage-collection"
    needs = (has_times,)

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.GARBAGE_COLLECTION)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        count, proof = _times_and_proof(review, blame, Role.GARBAGE_COLLECTION)
        each = format_duration(blame.time_ns / count)
        return Words(
            f"Garbage collection takes {review.share(blame.time_ns)}{review.while_gpu_waits(blame)}.",
            f"Python makes {review.count(count, 'collection')}, and each takes {each}.",
            "Remove gc.collect() from the loop: tensors are freed without it, unless they are in a reference cycle. "
            "Calling gc.freeze() once after setup makes every later collection cheaper.",
            proof,
        )


class AnomalyDetection(Check):
    id = "anomaly-detection"
    needs = (has_times,)
    threshold = SLIGHT

    def blame(self) -> Blame | None:
        if purposes.anomaly_checks(self.profile).is_empty():
            return None
        # Each forward operator also saves its Python stack. A view does little else, so its time is that cost.
        is_view = self.profile.ops["op_type"].str.contains(operators.VIEW)[self.review.host["op"]]
        saves_stack = is_view & self.profile.spans["sequence"][self.review.host["span"]].is_not_null()
        is_test = is_cause(Cause.ANOMALY_DETECTION)
        blame = self.review.blame(host=is_test | saves_stack, work=is_test)
        return replace(blame, culprits=blame.host.clear())

    def describe(self, blame: Blame) -> Words:
        review = self.review
        return Words(
            f"Autograd's anomaly detection takes {review.share(blame.time_ns)}.",
            f"Every gradient is tested for NaN, and every operator saves its Python stack. That takes "
            f"{review.each_run(blame.time_ns)}.",
            "Remove torch.autograd.set_detect_anomaly(True), or detect_anomaly=True, once you have finished debugging. "
            "A NaN is then no longer traced to its operator.",
            Proof("type", [search("t", f"{operators.NAN_TEST}|{operators.READS_A_TEST}")], "total"),
        )


class Recomputation(Check):
    id = "recomputation"
    needs = (has_times, shows_cost)

    def blame(self) -> Blame | None:
        return self.review.blame_cause(Cause.RECOMPUTATION)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        return Words(
            f"Recomputing activations takes {review.share(blame.time_ns)}.",
            f"Activation checkpointing runs forward operators again in the backward pass, for "
            f"{review.each_run(blame.time_ns)}.",
            "If there is memory to spare, checkpoint fewer layers or none; in Transformers, set "
            "gradient_checkpointing=False. That costs memory, because all those activations are then stored.",
            Proof("type", [equals("phase", "recompute")]),
        )


class DropoutInInference(Check):
    id = "dropout-in-inference"
    needs = (has_times, shows_cost, lambda profile: not is_training(profile))

    def blame(self) -> Blame | None:
        masks = calls_of(self.profile, operators.DROPOUT_MASK)
        if masks.is_empty():
            return None
        calls = calls_of(self.profile, operators.DROPOUT)
        return self.review.blame_during(calls.filter(Coverage(masks).within(calls) > 0))

    def describe(self, blame: Blame) -> Words:
        review = self.review
        return Words(
            f"Dropout takes {review.share(blame.time_ns)}, though nothing is trained.",
            f"The trace has no backward pass, yet random masks are drawn and applied for "
            f"{review.each_run(blame.time_ns)}.",
            "For inference, call model.eval(). It also makes batch norms use their running statistics, so the outputs "
            "change.",
            Proof("type", [search("t", operators.DROPOUT)], "total"),
        )


class OtherCode(Check):
    id = "other-code"
    needs = (has_times, has_all_records)
    threshold = LARGE
    most = 3

    @cached_property
    def _stretches(self) -> pl.DataFrame:
        """Find the stretches of the function that has most of the unclaimed time."""
        found = purposes.other_code(self.profile)
        if found.is_empty():
            return found
        left = self.review.blame(host=is_cause(Cause.OTHER_CODE), work=is_cause(Cause.OTHER_CODE))
        work = left.work.sort("issued_ns")
        before = pl.Series([0]).append(work["dur_ns"].cum_sum())
        first, stop = (work["issued_ns"].search_sorted(edge) for edge in found.select("start_ns", END))
        found = found.with_columns(time_ns=Coverage(left.host).within(found) + before[stop] - before[first])
        costliest = found.group_by("function").agg(pl.sum("time_ns")).sort("time_ns", "function")["function"][-1]
        return found.filter(pl.col("function").eq_missing(costliest))

    def blame(self) -> Blame | None:
        return self.review.blame_during(self._stretches)

    def describe(self, blame: Blame) -> Words:
        review = self.review
        ops = self.profile.ops
        function = self._stretches["function"][0]
        pieces = pl.concat([blame.host, review.path.join(blame.work.select(work="id"), "work")], how="diagonal_relaxed")
        evidence = f"That is {review.each_run(blame.time_ns)}"
        if function is None:
            calls = self._stretches.join(outer_calls(self.profile), STRETCH)
            types = calls.group_by(ops["op_type"][calls["op"]]).agg(pl.sum("dur_ns")).sort("dur_ns", "op_type")
            names = types["op_type"].reverse().to_list()
            sentence = f"Operators outside the model take {review.share(blame.time_ns)}"
            evidence += f" in {join_words(names)}. No gradient flows through them, as in a metric or in making data."
            proof = Proof("type", [equals("t", *names)], "total")
        else:
            name = ops["name"][function]
            place = source_of(self.profile, blame) or ops["source"][function]
            sentence = f"{place} takes {review.share(blame.time_ns)}, and runs none of the model"
            largest = largest_item(self.profile, pieces)
            if largest not in ops["name"].filter(ops["source"] == place):
                evidence += f"; the largest item is {largest}"
            evidence += f".{stacks_remark(self.profile)}"
            proof = Proof("tree", [equals("n", name)], "total", name)

        advice = (
            "Run it only every so many steps, or in a background thread. If each step needs it, do it with "
            "tensor operations on the whole batch."
        )
        waits = blocking_calls(review)
        waits = waits.filter(Coverage(self._stretches).holds(waits["start_ns"]))
        if len(waits):
            reason, _ = explain_waits(self.profile, waits)
            evidence += f" It synchronizes with the {review.gpu} because of {reason.words}."
            advice = f"{reason.advice} Or {advice[0].lower()}{advice[1:]}"
        return Words(f"{sentence}{review.while_gpu_waits(blame)}.", evidence, advice, proof)
