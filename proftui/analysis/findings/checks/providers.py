"""Findings about a graph that several execution providers share."""

from functools import cached_property

import polars as pl

from proftui.analysis.findings.check import Check, Words, has_times, shows_cost
from proftui.analysis.findings.phrases import calls_and_time, costliest_ops, costliest_types, nodes_proof
from proftui.analysis.findings.review import Blame
from proftui.analysis.metrics.providers import has_fallback
from proftui.analysis.query import equals
from proftui.formatting import join_words, pluralize
from proftui.parsers.model.polars_utils import mask_from_rows
from proftui.parsers.names import COPY_TO_HOST_NODE, CPU_PROVIDER, Role, operators

_ANY = 0.005
_LISTED = 20
_LONGEST_SMALL_COPY_NS = 200_000
_SLOWEST_NS_PER_BYTE = 2
_ONLY_INTEGERS = r"^((int64|int32|bool)(, |$))*$"
_FEW_ELEMENTS = r"^\[(\[(\d|1[0-6])?(,\d)*\],?)*\]$"


class CpuFallback(Check):
    id = "cpu-fallback"
    needs = (has_times, has_fallback)
    threshold = _ANY

    @cached_property
    def _on_cpu(self) -> pl.Series:
        ops = self.profile.ops
        return ops["provider"].eq_missing(CPU_PROVIDER) & ops["role"].ne_missing(Role.PROVIDER_COPY)

    @cached_property
    def _computes_shapes(self) -> pl.Series:
        """Mark the nodes that work on a few integers. ONNX Runtime keeps those on the CPU on purpose."""
        ops = self.profile.ops
        is_tiny = ops["dtypes"].str.contains(_ONLY_INTEGERS) & ops["shapes"].str.contains(_FEW_ELEMENTS)
        return is_tiny.fill_null(False) | ops["op_type"].str.contains(operators.SHAPE_QUERY)

    def blame(self) -> Blame | None:
        return self.review.blame_ops_on_host(self._on_cpu & ~self._computes_shapes)

    def describe(self, blame: Blame) -> Words:
        names = costliest_ops(self.profile, blame)["name"].unique(maintain_order=True)
        lists_names = (self._on_cpu & self._computes_shapes).any() and len(names) <= _LISTED
        types = join_words(costliest_types(self.profile, blame))
        return Words(
            f"{pluralize(len(names), 'node')} fell back to the CPU, for {self.review.share(blame.time_ns)}.",
            calls_and_time(self.review, blame),
            f"Replace {types} with operators that the provider supports, or move that work out of the model. "
            "With log_severity_level = 0, the session logs where it places each node.",
            nodes_proof(self.profile, blame, equals("n", *names) if lists_names else equals("p", "CPU")),
        )


class CopiesThatWait(Check):
    id = "copy-waits"
    needs = (has_times, lambda profile: not shows_cost(profile))
    speed_up = None
    is_context = True

    def blame(self) -> Blame | None:
        """Blame the copies to the host that take far longer than their bytes need."""
        trace = self.profile.trace
        copies = trace.spans.filter((trace.ops["op_type"] == COPY_TO_HOST_NODE)[trace.spans["op"]])
        waiting = []
        for op, time_ns, offset in copies.group_by("op").agg(pl.median("dur_ns"), pl.first("offset")).rows():
            size = str(trace.args(offset).sizes.get("output_size"))
            if size.isdecimal() and time_ns > _LONGEST_SMALL_COPY_NS + int(size) * _SLOWEST_NS_PER_BYTE:
                waiting.append(op)
        return self.review.blame_ops_on_host(mask_from_rows(len(self.profile.ops), pl.Series(waiting, dtype=pl.UInt32)))

    def describe(self, blame: Blame) -> Words:
        return Words(
            f"For {self.review.share(blame.time_ns)}, a copy to the CPU waits for the device to finish earlier nodes.",
            f"{calls_and_time(self.review, blame)} Its bytes need far less, so that time is the other nodes' work.",
            f"To see which, {self.profile.trace.metadata.advice['work']}.",
            nodes_proof(self.profile, blame),
        )


class ProviderCopies(Check):
    id = "provider-copies"
    needs = (has_times, has_fallback)
    threshold = _ANY

    def blame(self) -> Blame | None:
        return self.review.blame_ops_on_host(self.profile.ops["role"].eq_missing(Role.PROVIDER_COPY))

    def describe(self, blame: Blame) -> Words:
        return Words(
            f"Inserted copies between providers take {self.review.share(blame.time_ns)}.",
            f"{calls_and_time(self.review, blame)} That may include waiting for the device.",
            "They stand around the nodes that run on the CPU, and go away when those run on the device.",
            nodes_proof(self.profile, blame),
        )
