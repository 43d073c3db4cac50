"""Findings about arithmetic in a costlier type than it needs, and about casts."""

import polars as pl

from proftui.analysis.findings.check import LARGE, OTHERWISE, Check, Words, has_kernels, shows_cost
from proftui.analysis.findings.phrases import calls_and_time, kernels_proof, nodes_proof
from proftui.analysis.findings.review import Blame
from proftui.analysis.kernels import traits
from proftui.analysis.metrics.peaks import tensor_cores_of
from proftui.analysis.query import search
from proftui.parsers.model import Framework
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.names import operators


class Float64(Check):
    id = "float64"
    needs = (shows_cost,)
    threshold = LARGE
    by_device_time = True
    speed_up = 2

    def blame(self) -> Blame | None:
        ops = self.profile.ops
        # A Python number is recorded as a double too, but it has no dimensions.
        is_double = (ops["dtypes"].str.starts_with("double") & ops["shapes"].str.contains(r"^\[\[\d")).fill_null(False)
        if self.profile.has_work and not has_values(ops["dtypes"]):
            return self.review.blame_kernels(self.profile.kernels["name"].str.contains(traits.FLOAT64))
        return self.review.blame_ops(is_double)

    def describe(self, blame: Blame) -> Words:
        cost = "That lowers the precision, so check the results."
        return Words(
            f"Arithmetic in float64 takes {self.review.cost(blame)}.",
            calls_and_time(self.review, blame),
            {
                Framework.PYTORCH: "Call .float() on the model and on its inputs; NumPy's arrays are float64 unless "
                f"told otherwise. {cost}",
                OTHERWISE: f"Convert the model and its inputs to float32. {cost}",
            },
            kernels_proof(self.profile, blame) if len(blame.work) else nodes_proof(self.profile, blame),
        )


class InsertedCasts(Check):
    id = "inserted-casts"

    def blame(self) -> Blame | None:
        return self.review.blame_ops_on_host(self.profile.ops["name"].str.contains(operators.INSERTED_CAST_NAME))

    def describe(self, blame: Blame) -> Words:
        return Words(
            f"Casting between FP16 and FP32 takes {self.review.cost(blame)}.",
            "The CPU provider has no FP16 form of some nodes, so it casts their inputs and outputs. "
            f"{calls_and_time(self.review, blame)}",
            "On a CPU, run the FP32 model. Its weights take twice the space.",
            nodes_proof(self.profile, blame, search("n", operators.INSERTED_CAST_NAME)),
        )


class Fp32MatrixWork(Check):
    id = "fp32-matrix-work"
    needs = (has_kernels,)
    threshold = LARGE
    by_device_time = True
    speed_up = 2

    def blame(self) -> Blame | None:
        if not tensor_cores_of(self.profile).exist:
            return None
        kernels = self.profile.kernels.select("name", "builtin_group").rows()
        is_fp32 = [group in ("gemm", "conv") and traits.is_fp32_without_tensor_cores(name) for name, group in kernels]
        return self.review.blame_kernels(pl.Series(is_fp32))

    def describe(self, blame: Blame) -> Words:
        if tensor_cores_of(self.profile).do_tf32:
            for_pytorch = (
                'Allow TF32 with torch.set_float32_matmul_precision("high"), or run under torch.autocast("cuda", '
                "torch.bfloat16). Both lower the precision, so check the results."
            )
        else:
            for_pytorch = (
                'Run under torch.autocast("cuda", torch.float16), with a GradScaler for training. That lowers the '
                "precision, so check the results."
            )
        return Words(
            f"FP32 matrix work takes {self.review.cost(blame)}, on a GPU with tensor cores.",
            calls_and_time(self.review, blame),
            {
                Framework.PYTORCH: for_pytorch,
                OTHERWISE: "Run the model in FP16 or BF16. That lowers the precision, so check the results.",
            },
            kernels_proof(self.profile, blame),
        )
