"""The Python API. It imports polars only when called, so that the command can size its thread pool first."""

import os
import sys
import warnings
from typing import TYPE_CHECKING

from proftui.errors import NOT_POSIX, Error

if TYPE_CHECKING:
    import polars as pl

    from proftui.analysis.datasets.dataset import Dataset

_Path = str | os.PathLike[str]


class TraceWarning(UserWarning):
    """Something in a trace was mended or lost, or its figures may mislead."""


class Report:
    """What `load` returns: one trace, a trace and its baseline, or the ranks of a job."""

    def __init__(self, dataset: "Dataset") -> None:
        self._dataset = dataset

    def __repr__(self) -> str:
        return f"<proftui.Report of {self._dataset.title!r}: {', '.join(self.views)}>"

    @property
    def views(self) -> list[str]:
        """The names of the views that can be asked for."""
        return self._dataset.available_views()

    @property
    def warnings(self) -> list[str]:
        """What was mended or lost while reading, and what may mislead."""
        return list(self._dataset.warnings)

    def view(
        self,
        name: str,
        query: str = "",
        measure: str | None = None,
        *,
        sort: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
        what_if: float | None = None,
    ) -> "pl.DataFrame":
        """The rows that `proftui --view NAME` prints. `measure` is "self", "total" or "device"."""
        from proftui.analysis.query.request import Request
        from proftui.analysis.query.syntax import parse_query

        table = self._dataset.table(name, Request(parse_query(query), measure, sort, reverse, what_if))
        for warning in table.warnings:
            warnings.warn(warning, TraceWarning, stacklevel=2)
        return table.frame(limit)

    def passes(
        self,
        fail_above: float,
        view: str = "type",
        query: str = "",
        measure: str | None = None,
        *,
        beyond_noise: bool = False,
    ) -> bool:
        """Whether a comparison passes the gate of `--fail-above`. It does not where the gate cannot tell."""
        from proftui.analysis.datasets.comparison.gate import Outcome, judge
        from proftui.analysis.query import Request, parse_query

        ruling = judge(self._dataset, view, Request(parse_query(query), measure), fail_above, beyond_noise)
        return ruling.outcome is Outcome.PASSED


def load(
    path: _Path,
    *more: _Path,
    baseline: _Path | None = None,
    latest: bool = False,
    groups: _Path | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    runs: str | None = None,
    capture: _Path | None = None,
    peak: tuple[float, float] | None = None,
) -> Report:
    """Read a trace, or the rank files of one job, named or in a folder.

    The keywords are the command's options of the same names. Raises InputError for an unusable file,
    and issues a TraceWarning for each of `Report.warnings`.
    """
    if sys.platform == "win32":
        raise Error(NOT_POSIX)
    from proftui.analysis.core.options import Options
    from proftui.analysis.datasets.open import Target, open_dataset
    from proftui.analysis.kernels.groups import Groups

    paths = tuple(os.fspath(each) for each in (path, *more))
    target = Target(paths, None if baseline is None else os.fspath(baseline), latest)
    captured = None if capture is None else os.fspath(capture)
    options = Options(jobs, cache, Groups.from_file(groups), scheduler, runs, captured, peak)
    report = Report(open_dataset(target, options))
    for warning in report.warnings:
        warnings.warn(warning, TraceWarning, stacklevel=2)
    return report
