"""Opens what some paths stand for: one trace, a job, or a comparison. Other sets of traces are a choice to make."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from proftui.analysis.core import Options, open_profile
from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.datasets.recording import Recording
from proftui.analysis.datasets.trace import TraceDataset
from proftui.errors import ChoiceError, InputError
from proftui.parsers.discovery import TraceFile, discover, ranks_of_one_job
from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.source import Progress, Source
from proftui.parsers.snapshot import is_snapshot


class Target(NamedTuple):
    paths: tuple[str | int, ...]
    baseline: str | int | None = None
    latest: bool = False


def open_dataset(target: Target, options: Options, progress: Progress | None = None) -> Dataset:
    if target.baseline is None:
        return _open_recording(target.paths, target.latest, options, progress)
    try:
        sides = (target.baseline,), target.paths
        return _compare(*(_open_recording(paths, target.latest, options, progress) for paths in sides))
    except ChoiceError as error:
        raise InputError(
            f"a side of the comparison has {len(error.choices)} traces that are not one job; name one, or add --latest"
        ) from None


def _compare(base: Dataset, new: Dataset) -> Dataset:
    # One trace need not pay for these imports.
    from proftui.analysis.datasets.comparison.comparison import Comparison
    from proftui.analysis.datasets.comparison.snapshots import SnapshotComparison
    from proftui.analysis.datasets.snapshot import SnapshotDataset

    if isinstance(base, Recording) and isinstance(new, Recording):
        return Comparison(base, new)
    if isinstance(base, SnapshotDataset) and isinstance(new, SnapshotDataset):
        return SnapshotComparison(base, new)
    raise InputError("one side is a memory snapshot and the other a trace; compare two of one kind")


def _open_file(path: str | int, options: Options, progress: Progress | None, remarks: Sequence[str] = ()) -> Dataset:
    source = Source.open(path, progress)
    if not is_snapshot(source):
        return TraceDataset(open_profile(source, options, progress), remarks)
    from proftui.analysis.datasets.snapshot import SnapshotDataset
    from proftui.parsers.snapshot.read import read_snapshot

    snapshot = read_snapshot(LoadContext(source, progress=progress))
    return SnapshotDataset(replace(snapshot, warnings=(*snapshot.warnings, *remarks)), options)


def _open_recording(paths: Sequence[str | int], latest: bool, options: Options, progress: Progress | None) -> Dataset:
    if len(paths) == 1 and (isinstance(paths[0], int) or not Path(paths[0]).is_dir()):
        return _open_file(paths[0], options, progress)
    named = [str(path) for path in paths]
    found, unreadable = discover(named, latest=latest)
    if not latest and (ranks := ranks_of_one_job(found, unreadable)):
        from proftui.analysis.datasets.job.job import Job

        others = (Path(trace.path).name for trace in found if trace.path not in ranks.values())
        remarks = [f"{name} is no rank of the job, and was left out; name it to open it" for name in others]
        if len(ranks) == 1 and remarks:
            return TraceDataset(open_profile(next(iter(ranks.values())), options, progress), [*remarks, *unreadable])
        remarks += [f"a rank was left out: {problem}" for problem in unreadable]
        return Job(ranks, options, progress, remarks, named)
    passed_over = [f"a newer file was passed over: {problem}" for problem in unreadable if latest]
    return _open_file(_only(found, unreadable, paths), options, progress, passed_over)


def _only(found: list[TraceFile], unreadable: list[str], paths: Sequence[str | int]) -> str:
    if len(found) > 1:
        remedy = f"name one, or add --latest for {found[0].path}"
        message = f"{len(found)} traces that are not the ranks of one job; {remedy}"
        raise ChoiceError(message, found)
    if unreadable and not (found and all(Path(str(path)).is_dir() for path in paths)):
        raise InputError(unreadable[0])
    if not found:
        raise InputError(f"{paths[0]}: no trace in this folder; --latest searches its subfolders too")
    return found[0].path
