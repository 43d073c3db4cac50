"""Findings about arithmetic in a costlier type than it needs, and about casts."""

import polars as pl

from proftui.analysis.findings.check import LARGE, OTHERWISE, Check, Words, has_kernels
from proftui.analysis.findings.phrases import calls_and_time, kernels_proof
from proftui.analysis.findings.review import Blame
from proftui.analysis.kernels import traits
from proftui.analysis.metrics.peaks import tensor_cores_of
from proftui.parsers.model import Framework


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


CHECKS = (Fp32MatrixWork,)
