"""Findings about communication between ranks."""

from functools import cached_property
from typing import Any

import polars as pl

from proftui.analysis.core import number, total
from proftui.analysis.core.collectives import collectives
from proftui.analysis.core.path.causes import Cause, is_cause, stretches_of
from proftui.analysis.findings.check import NOTABLE, Check, Proof, Words, has_kernels, has_times
from proftui.analysis.findings.phrases import costliest_kernels
from proftui.analysis.findings.pricing import Saving, price
from proftui.analysis.findings.review import Blame
from proftui.analysis.metrics.collectives import BUS_BYTES
from proftui.analysis.query import equals
from proftui.formatting import format_bytes
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.names import Role

_BIG_BYTES = 4 << 20
_SMALL_BYTES = 1 << 20
_SLOW_GB_PER_S = 20
_MANY = 20
_OTHER_RANKS = "The time includes waiting for slower ranks: open all ranks together to see that."


class _OfCollectives(Check):
    """The base of the checks about communication kernels."""

    needs = (has_kernels,)

    @cached_property
    def _all(self) -> Blame | None:
        return self.review.blame_kernels(self.profile.kernels["builtin_group"] == "nccl")

    @cached_property
    def _sized(self) -> pl.DataFrame | None:
        """List the calls with their `gb_per_s`, if most of them state their size."""
        if self._all is None or not self._all.device_ns:
            return None
        calls = collectives(self.profile).filter(pl.col("work").is_in(self._all.work["id"].implode()))
        calls = calls.with_columns(gb_per_s=BUS_BYTES / pl.col("dur_ns")).drop_nulls("gb_per_s")
        return calls if 2 * len(calls) > len(self._all.work) else None

    def _most_time_is_in(self, test: pl.Expr) -> pl.DataFrame | None:
        """Return the calls that pass a test, if they take most of the time."""
        if self._sized is None:
            return None
        calls = self._sized.filter(test)
        return calls if 2 * total(calls["dur_ns"]) > total(self._sized["dur_ns"]) else None

    def _cost(self, blame: Blame) -> str:
        review = self.review
        if self.profile.is_timed and review.reaches(blame.time_ns, NOTABLE):
            return f"Communication is on the critical path for {review.share(blame.time_ns)}."
        return f"Communication is {review.cost(blame)}."

    def _proof(self, view: str) -> Proof:
        return Proof(view, [equals("g", *self.profile.groups_like("nccl"))], "device")


class SlowCollectives(_OfCollectives):
    id = "slow-collectives"
    by_device_time = True

    @cached_property
    def _fastest(self) -> dict[str, Any] | None:
        big = self._most_time_is_in(pl.col("bytes") >= _BIG_BYTES)
        return None if big is None else big.sort("gb_per_s").row(-1, named=True)

    def blame(self) -> Blame | None:
        return self._all if self._fastest and self._fastest["gb_per_s"] < _SLOW_GB_PER_S else None

    def saving(self, blame: Blame) -> Saving:
        assert self._fastest
        return price(self.review, blame, _SLOW_GB_PER_S / max(self._fastest["gb_per_s"], 0.01))

    def describe(self, blame: Blame) -> Words:
        call = self._fastest
        assert call
        return Words(
            f"Large collectives are slow: {call['gb_per_s']:,.1f} GB/s of bus bandwidth at best.",
            f"{self._cost(blame)} The fastest call is {call['collective']} of {format_bytes(call['bytes'])} over "
            f"{call['ranks']} ranks. NVLink and xGMI give over 100 GB/s, and PCIe or a fast network 10 to 50.",
            f"Run with NCCL_DEBUG=INFO, and check that it uses P2P or InfiniBand and not sockets. {_OTHER_RANKS}",
            self._proof("collective"),
        )


class SmallCollectives(_OfCollectives):
    id = "small-collectives"
    by_device_time = True
    speed_up = 2

    @cached_property
    def _small(self) -> pl.DataFrame | None:
        return self._most_time_is_in(pl.col("bytes") < _SMALL_BYTES)

    def blame(self) -> Blame | None:
        is_serving = has_values(self.review.runs["stage"])  # each layer needs its sum before the next can begin
        if is_serving or self._small is None or len(self._small) < _MANY * self.review.run_count:
            return None
        return self._all

    def describe(self, blame: Blame) -> Words:
        assert self._small is not None
        return Words(
            f"Communication is split into {self.review.count(len(self._small), 'small collective')}.",
            f"{self._cost(blame)} Their median size is {format_bytes(number(self._small['bytes'].median()))}.",
            f"Where they do not depend on one another, put their tensors in buckets and send each once. {_OTHER_RANKS}",
            self._proof("collective"),
        )


class ExposedCommunication(_OfCollectives):
    id = "exposed-communication"

    def blame(self) -> Blame | None:
        return self._all

    def saving(self, blame: Blame) -> Saving | None:
        return super().saving(blame) if self.profile.is_timed else None

    def describe(self, blame: Blame) -> Words:
        review = self.review
        if not self.profile.is_timed:
            evidence = "A file of totals cannot show whether compute hides it."
            return Words(self._cost(blame), evidence, _OTHER_RANKS, self._proof("kernel"))
        largest = self.profile.kernels["short_name"][costliest_kernels(blame.work)[0]]
        if self.profile.ops["role"].eq(Role.BACKWARD).any():
            advice = "Communicate less often: accumulate gradients under no_sync(), or raise the batch size per rank."
        else:
            advice = "Overlap it with compute on another stream, or split the model over fewer devices."
        return Words(
            f"Communication that nothing overlaps takes {review.share(blame.time_ns)}.",
            f"It is on the critical path for {review.each_run(blame.time_ns)}; the largest is {largest}.",
            f"{advice} {_OTHER_RANKS}",
            self._proof("kernel"),
        )


class CollectivesOnTheCpu(Check):
    id = "cpu-communication"
    needs = (has_times,)

    def blame(self) -> Blame | None:
        if stretches_of(self.profile, Cause.COMMUNICATION).is_empty():
            return None
        return self.review.blame(host=is_cause(Cause.COMMUNICATION))

    def describe(self, blame: Blame) -> Words:
        review = self.review
        return Words(
            f"Waiting for communication takes {review.share(blame.time_ns)}.",
            f"For {review.each_run(blame.time_ns)}, a collective is under way and the main thread computes nothing.",
            _OTHER_RANKS,
            Proof("type", [equals("phase", "communication")], "self"),
        )
