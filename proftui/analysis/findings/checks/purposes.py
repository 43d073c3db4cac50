"""Findings about the parts of a step that are not the model's own arithmetic."""

from proftui.analysis.core.path.causes import Cause
from proftui.analysis.findings.check import Check, Proof, Words, has_times
from proftui.analysis.findings.review import Blame
from proftui.analysis.query import search
from proftui.parsers.names import IN_PROCESS_LOADING, ROLE_PATTERNS, Role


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


CHECKS = (DataLoading,)
