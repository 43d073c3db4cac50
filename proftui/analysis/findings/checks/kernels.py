"""Findings about kernels that could do the same work faster."""

from functools import cached_property

import polars as pl

from proftui.analysis.core import number, total
from proftui.analysis.findings.check import OTHERWISE, SLIGHT, Check, Proof, Words, has_kernels
from proftui.analysis.findings.phrases import calls_and_time, costliest_ops
from proftui.analysis.findings.pricing import Saving, price
from proftui.analysis.findings.review import Blame
from proftui.analysis.kernels import traits
from proftui.analysis.metrics.peaks import peaks_of
from proftui.analysis.metrics.throughput import node_inputs
from proftui.analysis.query import equals, search
from proftui.formatting import brief_shapes
from proftui.parsers.model import Framework
from proftui.parsers.names import Role

_LOW_ROOF = 25  # percent
_FAIR_ROOF = 50
_BIG_NS = 100_000


class MisalignedProducts(Check):
    id = "misaligned-products"
    needs = (has_kernels,)
    threshold = SLIGHT
    by_device_time = True
    speed_up = 2

    def blame(self) -> Blame | None:
        return self.review.blame_kernels(self.profile.kernels["name"].str.contains(traits.MISALIGNED))

    def describe(self, blame: Blame) -> Words:
        evidence = calls_and_time(self.review, blame)
        if shapes := brief_shapes(costliest_ops(self.profile, blame)["shapes"][0]):
            evidence += f" The costliest inputs are {shapes}."
        return Words(
            f"Misaligned matrix products (align1 kernels) take {self.review.cost(blame)}.",
            evidence,
            "Pad their odd dimensions, such as a vocabulary's size, to a multiple of 8, so that faster kernels apply. "
            "That changes the shape of the weights.",
            Proof("kernel", [search("k", traits.MISALIGNED)], "device"),
        )


class UnfusedElementWise(Check):
    id = "unfused-element-wise"
    needs = (has_kernels,)
    threshold = 0.25
    by_device_time = True
    speed_up = 2

    def blame(self) -> Blame | None:
        kernels = self.profile.kernels
        is_plain = (kernels["builtin_group"] == "element-wise") & ~kernels["name"].str.contains(traits.GENERATED)
        blame = self.review.blame_kernels(is_plain)
        # One big kernel has nothing to be fused with.
        return blame if blame and self.review.gpu == "GPU" and blame.work["kernel"].n_unique() > 2 else None

    def describe(self, blame: Blame) -> Words:
        profile = self.profile
        if profile.ops["role"].eq(Role.COMPILED).any():
            for_pytorch = (
                "These ran outside the compiled code. Run with TORCH_LOGS=graph_breaks to see what is left out."
            )
        else:
            for_pytorch = "Wrap the model in torch.compile, which fuses them. Compiling slows the first steps."
        has_generated = profile.kernels["name"].str.contains(traits.GENERATED).any()
        clauses = (
            equals("g", *profile.groups_like("element-wise")),
            ~search("k", traits.GENERATED) if has_generated else None,
        )
        return Words(
            f"Unfused element-wise kernels take {self.review.cost(blame)}.",
            calls_and_time(self.review, blame),
            {
                Framework.PYTORCH: for_pytorch,
                OTHERWISE: "Fuse chains of them into one kernel, so that each tensor is read and written once.",
            },
            Proof("kernel", clauses, "device"),
        )


class FarBelowThePeak(Check):
    id = "far-below-peak"
    needs = (has_kernels, peaks_of)
    by_device_time = True
    most = 3

    @cached_property
    def _nodes(self) -> pl.DataFrame | None:
        """List the big nodes that are far below their roof, of the type in which those take longest."""
        review = self.review
        ops = self.profile.ops
        by_node = review.work.group_by(ops["node"][review.work["op"]])
        big = by_node.agg(pl.sum("dur_ns"), pl.first("op"), calls=pl.n_unique("owner"))
        big = big.filter(pl.col("dur_ns") >= _BIG_NS * pl.col("calls"))
        if total(big["dur_ns"]) < self.threshold * review.device_ns:
            return None
        low = big.join(node_inputs(review.selection.scope), "node").filter(pl.col("roof_percent") < _LOW_ROOF)
        if low.is_empty():
            return None
        low = low.with_columns(ops["op_type"][low["op"]])
        costliest = low.group_by("op_type").agg(pl.sum("dur_ns")).sort("dur_ns", "op_type")["op_type"][-1]
        return low.filter(op_type=costliest).sort("dur_ns", "node", descending=True)

    @property
    def _roof_percent(self) -> float:
        assert self._nodes is not None
        return number(self._nodes["roof_percent"].dot(self._nodes["dur_ns"])) / total(self._nodes["dur_ns"])

    def blame(self) -> Blame | None:
        if self._nodes is None:
            return None
        return self.review.blame_ops(self.profile.ops["node"].is_in(self._nodes["node"].implode()))

    def saving(self, blame: Blame) -> Saving:
        return price(self.review, blame, _FAIR_ROOF / max(self._roof_percent, 0.01))

    def describe(self, blame: Blame) -> Words:
        assert self._nodes is not None
        worst = self._nodes.row(0, named=True)
        return Words(
            f"{worst['op_type']} reaches only {self._roof_percent:.0f}% of the {self.review.gpu}'s peak, "
            f"and takes {self.review.cost(blame)}.",
            f"The costliest of its slow calls has the inputs {brief_shapes(worst['shapes'])}, "
            f"and is {worst['bound']}-bound.",
            "Make its inputs contiguous and their sizes multiples of 8, or try another kernel for it.",
            Proof("node", [equals("t", worst["op_type"])], "device"),
        )
