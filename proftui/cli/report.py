"""Print or write tables, without the app."""

import argparse
import shutil
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import polars as pl

from proftui.analysis.request import Request
from proftui.analysis.subjects import Target, open_subject
from proftui.analysis.table import Table
from proftui.analysis.view import Subject
from proftui.cli import console
from proftui.cli.loading import options_of, request_of
from proftui.errors import ChoiceError, UsageError
from proftui.export import aligned, files, text
from proftui.export.formats import format_of

if TYPE_CHECKING:
    from proftui.analysis.compare.pair import Pair

GATE_FAILED = 3


def report(args: argparse.Namespace) -> int:
    request, inputs = request_of(args), [path for path in (*args.traces, args.baseline, args.groups) if path]
    if args.output:
        files.refuse_inputs(args.output, inputs)
    try:
        with console.progress_line() as progress:
            subject = open_subject(Target(tuple(args.traces), args.baseline, args.latest), options_of(args), progress)
    except ChoiceError as choice:
        if args.view or args.preset or args.output:
            raise
        _list_choices(choice, args)
        return 0
    warnings = list(subject.warnings)
    console.warn(warnings)
    inputs += subject.paths
    if args.output and not args.view and not args.preset and _format(args) in ("xlsx", "json", "md"):
        frames, notes = files.every_view(subject, request, args.limit)
        files.save(args.output, _format(args), frames, inputs=inputs, warnings=warnings + notes)
    else:
        notes = _one_table(subject, request, args, inputs)
    notes += [warning for warning in subject.warnings if warning not in warnings]  # a rank may fail later
    console.warn(notes)
    if args.fail_above is not None and _is_too_slow(cast("Pair", subject), request, args):
        return GATE_FAILED
    return GATE_FAILED if args.strict and (warnings or notes) else 0


def _format(args: argparse.Namespace) -> str:
    by_name = format_of(args.output) if args.output else "table"
    return by_name if by_name == "xlsx" else args.format or by_name


def _one_table(subject: Subject, request: Request, args: argparse.Namespace, inputs: list[str]) -> list[str]:
    if args.preset:
        from proftui.analysis.perfstats import Perfstats

        if not subject.profile:
            raise UsageError("-t, -n, -s and -r take one trace; for a job use --view")
        subject = Perfstats(subject.profile)
    # A lone CSV file, or options that shape a table, ask for figures and not for findings.
    wants_figures = args.output or args.sort or args.columns
    table = subject.table(args.preset or args.view or ("type" if wants_figures else "summary"), request)
    frame, format, header = _chosen(table, args), _format(args), not args.data_only
    notes = list(table.notes)
    if not len(table) and request.query and sys.stderr.isatty():
        console.tell(f"nothing matches {request.query}; = wants the whole name, and ~ searches")
    if format == "table":
        lines = (line + "\n" for line in _lines(subject, table, frame, args))
        if args.output:
            files.refuse_inputs(args.output, inputs)
            files.save_text(args.output, lines)
        else:
            console.emit(lines)
    elif args.output:
        newline = "\r\n" if args.preset and format == "csv" else "\n"  # byte for byte as perfstats writes it
        warnings = [*subject.warnings, *notes]
        files.save(
            args.output,
            format,
            {table.view: frame},
            inputs=inputs,
            warnings=warnings,
            header=header,
            newline=newline,
        )
    else:
        console.emit(text.pieces(frame, format, header=header))
    return notes


def _chosen(table: Table, args: argparse.Namespace) -> pl.DataFrame:
    columns = list(dict.fromkeys(name.strip() for name in args.columns.split(","))) if args.columns else table.columns
    if unknown := [name for name in columns if name not in table.columns]:
        raise UsageError(f"the {table.view} view has no column {unknown[0]!r}; choose from {', '.join(table.columns)}")
    return table.frame(args.limit).select(columns)


def _room(args: argparse.Namespace) -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() and not args.output else None


def _lines(subject: Subject, table: Table, frame: pl.DataFrame, args: argparse.Namespace) -> Iterator[str]:
    if table.view == "summary" and not args.columns:
        return aligned.first_screen(subject.title, subject.facts, subject.overview(table.request), frame, _room(args))
    label = "total" if len(frame) == len(table) else f"total of {len(table):,}"
    return aligned.aligned(
        frame, table.totals, label, header=not args.data_only, room=_room(args), chosen=bool(args.columns)
    )


def _list_choices(choice: ChoiceError, args: argparse.Namespace) -> None:
    from datetime import datetime

    rows = [
        (
            f.path.encode(errors="replace").decode(),
            f.format,
            f.size,
            f"{datetime.fromtimestamp(f.modified):%Y-%m-%d %H:%M}",
        )
        for f in choice.choices
    ]
    frame = pl.DataFrame(rows, ["trace", "format", "bytes", "modified"], orient="row")
    if _format(args) == "table":
        console.emit(
            line + "\n" for line in aligned.aligned(frame, {}, "", header=not args.data_only, room=None, chosen=True)
        )
    else:
        console.emit(text.pieces(frame, _format(args), header=not args.data_only))


def _is_too_slow(pair: "Pair", request: Request, args: argparse.Namespace) -> bool:
    change = pair.total_change(args.view or "type", request)
    if not change:
        console.tell("failed: the query selects nothing on either side, so there is nothing to hold to --fail-above")
        return True
    if change["new_us"] <= change["base_us"] * (1 + args.fail_above / 100):
        return False
    by = "" if change["delta_percent"] is None else f"{change['delta_percent']:.1f}% "
    console.tell(
        f"failed: {by}slower than the baseline ({change['base_us']:,.3f} us to {change['new_us']:,.3f} us), "
        f"and {args.fail_above:g}% is allowed"
    )
    return True
