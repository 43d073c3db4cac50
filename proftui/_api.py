"""The Python API. It imports polars only when called, so that the command can size its thread pool first."""

import os
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from proftui.analysis.view import Subject

_Path = str | os.PathLike[str]


class TraceWarning(UserWarning):
    """Something in a trace was mended or lost, or its figures may mislead."""


class Report:
    """What `load` returns: one trace, a trace and its baseline, or the ranks of a job."""

    def __init__(self, subject: "Subject") -> None:
        self._subject = subject

    def __repr__(self) -> str:
        return f"<proftui.Report of {self._subject.title!r}: {', '.join(self.views)}>"

    @property
    def views(self) -> list[str]:
        """The names of the views that can be asked for."""
        return list(self._subject.views)

    @property
    def warnings(self) -> list[str]:
        """What was mended or lost while reading, and what may mislead."""
        return list(self._subject.warnings)

    def view(
        self,
        name: str,
        query: str = "",
        measure: str | None = None,
        *,
        sort: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> "pl.DataFrame":
        """The rows that `proftui --view NAME` prints. `measure` is "self", "total" or "device"."""
        from proftui.analysis.matching import checked
        from proftui.analysis.request import Request

        table = self._subject.table(name, Request(checked(query), measure, sort, reverse))
        for note in table.notes:
            warnings.warn(note, TraceWarning, stacklevel=2)
        return table.frame(limit)


def load(
    path: _Path,
    *more: _Path,
    baseline: _Path | None = None,
    latest: bool = False,
    groups: _Path | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> Report:
    """Read a trace, or the rank files of one job, named or in a folder.

    The keywords are the command's options of the same names. Raises InputError for an unusable file,
    and issues a TraceWarning for each of `Report.warnings`.
    """
    from proftui.analysis.kernels.groups import Groups
    from proftui.analysis.opening import Options
    from proftui.analysis.subjects import Target, open_subject

    paths = tuple(os.fspath(each) for each in (path, *more))
    target = Target(paths, None if baseline is None else os.fspath(baseline), latest)
    rules = None if groups is None else Groups.from_file(os.fspath(groups))
    report = Report(open_subject(target, Options(jobs, cache, rules, scheduler)))
    for warning in report.warnings:
        warnings.warn(warning, TraceWarning, stacklevel=2)
    return report
