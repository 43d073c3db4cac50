"""Tables to files: whole or not at all, and never over a trace or another input."""

import io
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple
from weakref import WeakSet

import polars as pl

from proftui import __version__
from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.query import Request
from proftui.analysis.tables import Output, View
from proftui.analysis.views.threads import THREAD
from proftui.errors import InputError, UsageError
from proftui.export import text
from proftui.export.formats import ONE_TABLE_FORMATS
from proftui.formatting import safe
from proftui.parsers.discovery import is_recording
from proftui.parsers.io.cancellation import checkpoint

_unfinished: dict[Path, str] = {}
_scratch_folders: "WeakSet[TemporaryDirectory[str]]" = WeakSet()


class About(NamedTuple):
    """Where the figures came from, which a workbook keeps beside them."""

    traces: Sequence[str] = ()
    query: str = ""
    command: str = ""
    warnings: Sequence[str] = ()

    @property
    def sheets(self) -> list[Output]:
        facts = [*(("trace", path) for path in self.traces), ("query", self.query), ("command", self.command)]
        facts = [(item, safe(text)) for item, text in (*facts, ("proftui", __version__))]
        warnings = pl.DataFrame({"warning": [text.encode(errors="replace").decode() for text in self.warnings]})
        about = Output(View("about", ""), pl.DataFrame(facts, ["item", "value"], orient="row"))
        return [Output(View("warnings", ""), warnings), about] if len(warnings) else [about]


def every_view(dataset: Dataset, request: Request, limit: int | None = None) -> tuple[list[Output], list[str]]:
    """Return each view's rows, and their warnings. The order is the request's only in views that have its column."""
    first = THREAD.name if dataset.profile and dataset.profile.trace.metadata.reports_by_track else None
    outputs: list[Output] = []
    warnings: list[str] = []
    for name in sorted(dataset.available_views(request.query), key=lambda name: name != first):
        table = dataset.table(name, Request(request.query, request.measure))
        if request.sort in table.columns:
            table = dataset.table(name, request)
        outputs.append(table.output(limit))
        warnings += table.warnings
    if request.sort and not any(request.sort in output.frame.columns for output in outputs):
        raise UsageError(f"no view has a column {request.sort!r} to sort by")
    return outputs, list(dict.fromkeys(warnings))


def destinations(path: str, format: str, views: Sequence[str]) -> list[str]:
    """The files that `save` writes. Where a format holds one table, each of several views gets its own."""
    if len(views) == 1 or format not in ONE_TABLE_FORMATS:
        return [path]
    stem, suffix = os.path.splitext(path)
    return [f"{stem}-{view}{suffix}" for view in views]


def save(
    path: str, format: str, outputs: Sequence[Output], *, inputs: Sequence[str], about: About | None = None
) -> list[str]:
    """Write the views, and return the files that hold them."""
    paths = destinations(path, format, [output.view.name for output in outputs])
    for destination in paths:
        refuse_to_replace(destination, inputs)
    for destination, own in zip(paths, [outputs] if len(paths) == 1 else [[each] for each in outputs], strict=True):
        with _replacing(destination) as file:
            write(file, format, own, about)
    return paths


def write(file: IO[bytes], format: str, outputs: Sequence[Output], about: About | None = None) -> None:
    """Write one view to an open file; or several, in a format that holds several."""
    if format == "xlsx":
        from proftui.export.workbook import write_workbook

        with (scratch := TemporaryDirectory(prefix="proftui-", ignore_cleanup_errors=True)):
            _scratch_folders.add(scratch)
            write_workbook(file, [*outputs, *(about.sheets if about else ())], scratch.name)
    elif format == "parquet":
        buffer = io.BytesIO()  # polars would report a full disk as an error of its own
        outputs[0].frame.write_parquet(buffer)
        file.write(buffer.getbuffer())
    elif format == "html":
        from proftui.export.page.content import of_tables
        from proftui.export.page.html import as_html

        about = about or About()
        title = ", ".join(Path(path).name for path in about.traces)
        _write_text(file, as_html(of_tables(outputs, title, about.command, about.warnings)))
    elif len(outputs) == 1:
        _write_text(file, text.pieces(outputs[0], format))
    else:
        _write_text(file, text.json_views(outputs))


def one_page(
    dataset: Dataset, request: Request, format: str, command: str, limit: int | None = None
) -> tuple[Iterator[str], list[str]]:
    """Return the pieces of a report, and the warnings about its tables."""
    from proftui.export.page import content, html, markdown  # a table need not pay for these

    page, warnings = content.report(dataset, request, command, limit)
    return html.as_html(page) if format == "html" else markdown.as_markdown(page), warnings


def save_text(path: str, pieces: Iterable[str], inputs: Sequence[str]) -> None:
    refuse_to_replace(path, inputs)
    with _replacing(path) as file:
        _write_text(file, pieces)


def _write_text(file: IO[bytes], pieces: Iterable[str]) -> None:
    for piece in pieces:
        checkpoint()
        file.write(piece.encode())


def refuse_to_replace(path: str, inputs: Sequence[str]) -> None:
    """Raise an error if `path` is one of the `inputs`, or any recording of a profiler."""
    for other in inputs:
        with suppress(OSError, ValueError):
            known = os.fstat(0) if other == "-" else os.stat(other)
            if stat.S_ISREG(known.st_mode) and os.path.samestat(os.stat(path), known):
                raise InputError(f"{path}: this is an input, and would be lost; choose another name")
    if is_recording(path):
        raise InputError(
            f"{path}: this is a profiler's recording, and would be lost; choose another name for the output"
        )


def discard_unfinished() -> list[str]:
    """Remove what another thread is still writing, as the process exits. Return the paths left unwritten."""
    for folder in list(_scratch_folders):
        folder.cleanup()
    unfinished = dict(_unfinished)
    for partial in unfinished:
        partial.unlink(missing_ok=True)
    return list(unfinished.values())


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    try:
        if path.endswith(os.sep):
            raise IsADirectoryError(21, "this names a folder")
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device is written, not replaced
            with open(path, "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(13, "the file is read-only")
        partial = target.with_name(f".proftui-{os.urandom(6).hex()}.partial")
        _unfinished[partial] = path
        try:
            with partial.open("xb") as file:
                if target.exists():
                    os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            checkpoint()
            partial.replace(target)
        finally:
            del _unfinished[partial]
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot write: {cause}; choose another path, or make room") from None
