"""What some paths stand for: one trace, a pair, a job, or a list to pick from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from proftui.analysis.opening import Options, open_profile
from proftui.analysis.single import Single
from proftui.analysis.view import Subject
from proftui.errors import ChoiceError, InputError
from proftui.parsers.discovery import Found, discover, ranks_of_one_job
from proftui.parsers.source import Progress


@dataclass(frozen=True)
class Target:
    paths: tuple[str | int, ...]
    baseline: str | int | None = None
    latest: bool = False


def open_subject(target: Target, options: Options, progress: Progress | None = None) -> Subject:
    if target.baseline is not None:
        from proftui.analysis.compare.pair import Pair

        try:
            old, new = (_one_of(paths, target.latest) for paths in ((target.baseline,), target.paths))
        except ChoiceError as error:
            raise InputError(
                f"a comparison is of two traces, and a side has {len(error.choices)}; name one, or add --latest"
            ) from None
        return Pair(open_profile(old, options, progress), open_profile(new, options, progress))
    if _is_one_file(target.paths):
        return Single(open_profile(target.paths[0], options, progress))
    named = [str(path) for path in target.paths]
    found, unreadable = discover(named, latest=target.latest)
    if not target.latest and (ranks := ranks_of_one_job(found, unreadable)):
        from proftui.analysis.job.ranks import Job

        return Job(ranks, options, progress, unreadable, named)
    profile = open_profile(_only(found, unreadable, target.paths), options, progress)
    return Single(profile, [f"a newer file was passed over: {problem}" for problem in unreadable if target.latest])


def _is_one_file(paths: Sequence[str | int]) -> bool:
    return len(paths) == 1 and (isinstance(paths[0], int) or not Path(paths[0]).is_dir())


def _one_of(paths: Sequence[str | int], latest: bool) -> str | int:
    if _is_one_file(paths):
        return paths[0]
    return _only(*discover([str(path) for path in paths], latest=latest), paths)


def _only(found: list[Found], unreadable: list[str], paths: Sequence[str | int]) -> str:
    if len(found) > 1:
        message = (
            f"{len(found)} traces that are not the ranks of one job; name one, or add --latest for {found[0].path}"
        )
        raise ChoiceError(message, found)
    if unreadable and not (found and all(Path(str(path)).is_dir() for path in paths)):
        raise InputError(unreadable[0])
    if not found:
        raise InputError(f"{paths[0]}: no trace in this folder; --latest searches its subfolders too")
    return found[0].path
