"""Findings about how an inference session is set up: its threads, its optimiser and its partitions."""

import re
from dataclasses import replace
from functools import cached_property

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.findings.check import SLIGHT, Check, Proof, Words, has_times
from proftui.analysis.findings.phrases import costliest_ops, nodes_proof
from proftui.analysis.findings.review import Blame
from proftui.analysis.metrics.providers import is_partition
from proftui.formatting import join_words, pluralize
from proftui.parsers.model.polars_utils import has_values, mask_from_rows
from proftui.parsers.names import CPU_PROVIDER, Role, operators, short_provider

_EVENTS_READ = 40
_THREADS_PER_CORE = 2
_NODES_SEARCHED = 20_000
_MANY_PARTITIONS = 4


def _is_onnx_runtime(profile: Profile) -> bool:
    return has_values(profile.ops["provider"])


class TooManyThreads(Check):
    id = "too-many-threads"
    needs = (_is_onnx_runtime,)
    speed_up = None

    @cached_property
    def _threads_and_cores(self) -> tuple[int, int]:
        """Count the largest pool's threads that ran, and the cores on which any thread was seen."""
        trace = self.profile.trace
        offsets = trace.spans["offset"].gather_every(max(len(trace.spans) // _EVENTS_READ, 1))
        seen = [trace.args(offset).cores for offset in offsets]
        return max(map(len, seen), default=0), len({core for cores in seen for core in cores.values()})

    def blame(self) -> Blame | None:
        threads, cores = self._threads_and_cores
        if not cores or threads < _THREADS_PER_CORE * cores:
            return None
        return self.review.blame_no_events(self.review.whole_ns)

    def describe(self, blame: Blame) -> Words:
        threads, cores = self._threads_and_cores
        return Words(
            f"The session runs {threads} threads on {pluralize(cores, 'core')}.",
            "Each node waits for all its threads, and those spin while they wait for a core. That slows every node, "
            "by more than the trace can tell.",
            f"Set intra_op_num_threads = {cores}. In a container, the default counts the cores of the whole machine.",
            Proof("type"),
        )


class UnoptimisedGraph(Check):
    id = "unoptimised-graph"
    needs = (has_times, _is_onnx_runtime)
    threshold = SLIGHT
    speed_up = 3

    @cached_property
    def _chains(self) -> dict[str, list[list[int]]]:
        """Find the chains of ops that the optimiser would fuse, by what they compute. It must have fused no others."""
        ops = self.profile.ops
        is_fused = ops["op_type"].str.contains(operators.FUSED_NODE) | ops["name"].str.contains(
            operators.FUSED_NODE_NAME
        )
        if is_fused.any() or is_partition(ops).any():
            return {}
        patterns = dict(operators.FUSABLE_CHAINS)
        # The optimiser leaves these alone on other providers, and in other precisions.
        if (ops["provider"] == CPU_PROVIDER).all() and not ops["dtypes"].str.contains("float16|double").any():
            patterns |= operators.FUSABLE_ON_THE_CPU
        order = self.profile.trace.spans["op"].unique(maintain_order=True).head(_NODES_SEARCHED)
        types = ops["op_type"][order].str.replace_all(" ", "_")
        places = (types.str.len_chars() + 1).cum_sum()
        text = " ".join(types)
        chains: dict[str, list[list[int]]] = {}
        for name, forms in patterns.items():
            for match in re.finditer(rf"\b(?:{'|'.join(forms)})\b", text):
                first, last = places.search_sorted(pl.Series(match.span()), side="right")
                chains.setdefault(name, []).append(order[first : last + 1].to_list())
        return chains

    def blame(self) -> Blame | None:
        chained = [op for chains in self._chains.values() for chain in chains for op in chain]
        is_chained = mask_from_rows(len(self.profile.ops), pl.Series(chained, dtype=pl.UInt32))
        if self.profile.has_work:
            return self.review.blame(is_chained[self.review.host["op"]], is_chained[self.review.work["op"]])
        return self.review.blame_ops_on_host(is_chained)

    def describe(self, blame: Blame) -> Words:
        nodes = self.profile.ops["node"]
        counts = [f"{nodes[[chain[0] for chain in chains]].n_unique()} {name}" for name, chains in self._chains.items()]
        return Words(
            f"The graph is not optimised: nodes that would be fused take {self.review.share(blame.time_ns)}.",
            f"{join_words(counts)} run as separate nodes, for {self.review.each_run(blame.time_ns)}. No node is fused.",
            "Set graph_optimization_level = ORT_ENABLE_ALL in the SessionOptions. The session then takes longer to "
            "start, and results differ by rounding.",
            nodes_proof(self.profile, blame),
        )


class Partitions(Check):
    id = "partitions"
    needs = (has_times, _is_onnx_runtime)
    speed_up = None

    @cached_property
    def _partitions(self) -> pl.DataFrame:
        return self.profile.ops.filter(is_partition(self.profile.ops)).unique("node")

    def blame(self) -> Blame | None:
        if len(self._partitions) < _MANY_PARTITIONS:
            return None
        between = self.review.blame_ops_on_host(~is_partition(self.profile.ops))
        # Each partition also pays to take its inputs and return its outputs, which the trace does not show apart.
        return between and replace(between, time_ns=self.review.whole_ns)

    def describe(self, blame: Blame) -> Words:
        provider = short_provider(self._partitions["provider"].mode().sort()[0])
        types = costliest_ops(self.profile, blame).filter(pl.col("role").ne_missing(Role.PROVIDER_COPY))["op_type"]
        unsupported = join_words(types.unique(maintain_order=True).to_list()) or "the nodes between them"
        return Words(
            f"The graph is cut into {len(self._partitions)} partitions for {provider}.",
            f"The provider does not run {unsupported}, so data leaves it and comes back between one partition and the "
            "next. The trace cannot tell how much of a partition's time that takes.",
            f"Replace {unsupported} with operators that {provider} supports, so that the graph stays in one piece. "
            "Also time the model without this provider, which may be faster.",
            Proof("provider"),
        )
