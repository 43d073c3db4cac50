"""Print or write tables, without the app."""

import argparse
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import polars as pl

from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.datasets.open import Target, open_dataset
from proftui.analysis.datasets.query_remarks import remark_on
from proftui.analysis.query import Request
from proftui.analysis.tables import Column, Display, Output, Table, View
from proftui.cli import console
from proftui.cli.arguments import CANNOT_TELL, GATE_FAILED
from proftui.cli.compat import perfstats
from proftui.cli.options import options_of, request_of
from proftui.errors import ChoiceError, UsageError
from proftui.export import files, plain_text, text
from proftui.export.command import shell_line
from proftui.export.formats import BINARY_FORMATS, format_of
from proftui.formatting import format_percent, safe
from proftui.parsers.discovery import discover


def report(args: argparse.Namespace) -> int:
    """Print or write what the arguments ask for, and return the exit status."""
    request = request_of(args)
    args.format = _format(args)
    inputs = [path for path in (*args.traces, args.baseline, args.groups, args.capture) if path]
    if args.output:
        files.refuse_to_replace(args.output, inputs)
    try:
        with console.progress_line() as progress:
            dataset = open_dataset(Target(tuple(args.traces), args.baseline, args.latest), options_of(args), progress)
    except ChoiceError as choice:
        console.warn(_left_out(choice, args.traces))
        is_of_a_trace = args.query or args.strict or args.format in ("html", "chrome")
        if is_of_a_trace or _names_a_table(args) or _wants_figures(args):
            raise
        _list_choices(choice, args)
        return 0
    if args.latest:
        console.tell(f"latest: {' against '.join(dataset.paths)}")
    warnings = list(dataset.warnings)
    console.warn(warnings)
    console.note(*dataset.notes_on_options())

    inputs += dataset.paths
    later_warnings: list[str] = []
    if args.format == "chrome":
        from proftui.export.chrome.writer import chrome_trace

        _write_text(chrome_trace(dataset, request), args, inputs)
    elif _wants_a_page(args):
        command = shell_line(["proftui", *args.words])
        pieces, later_warnings = files.one_page(dataset, request, args.format, command, args.limit)
        _write_text(pieces, args, inputs)
        console.note(remark_on(dataset, request.query))
    elif _wants_every_view(args):
        outputs, later_warnings = files.every_view(dataset, request, args.limit)
        _write_files(outputs, _about(dataset, request, args, later_warnings), args, inputs)
        console.note(remark_on(dataset, request.query))
    else:
        shown = perfstats.with_its_views(dataset) if args.preset else dataset
        table = shown.table(
            args.preset or args.view or (dataset.main_table if _wants_figures(args) else "summary"), request
        )
        later_warnings = list(table.warnings)
        with suppress(BrokenPipeError):  # the gates hold under `| head` too
            _write(shown, table, args, inputs)
    later_warnings += [warning for warning in dataset.warnings if warning not in warnings]  # a rank may fail later
    console.warn(later_warnings)

    status = 0 if args.fail_above is None else _gate(dataset, request, args)
    return GATE_FAILED if args.strict and (warnings or later_warnings) else status


def _wants_figures(args: argparse.Namespace) -> bool:
    """Tell whether a file, or an option that shapes a table, asks for figures and not for findings."""
    return bool(args.output or args.sort or args.columns or args.limit is not None)


def _names_a_table(args: argparse.Namespace) -> bool:
    return bool(args.view or args.preset or args.columns)


def _wants_a_page(args: argparse.Namespace) -> bool:
    is_page = args.format == "html" or (args.output and args.format == "md")
    return bool(is_page) and not _names_a_table(args) and not args.sort


def _wants_every_view(args: argparse.Namespace) -> bool:
    holds_several = args.format == "xlsx" or (args.output and args.format == "json")
    return bool(holds_several) and not _names_a_table(args)


def _format(args: argparse.Namespace) -> str:
    if args.format or not args.output:
        return args.format or "table"
    try:
        return format_of(args.output)
    except UsageError as error:
        raise UsageError(f"{error}, or give --format") from None


def _about(dataset: Dataset, request: Request, args: argparse.Namespace, warnings: Sequence[str]) -> files.About:
    command = shell_line(["proftui", *args.words])
    return files.About(dataset.paths, str(request.query), command, [*dataset.warnings, *warnings])


def _write_files(outputs: Sequence[Output], about: files.About, args: argparse.Namespace, inputs: list[str]) -> None:
    if args.output:
        files.save(args.output, args.format, outputs, inputs=inputs, about=about)
    else:
        console.emit_binary(lambda file: files.write(file, args.format, outputs, about))


def _write(dataset: Dataset, table: Table, args: argparse.Namespace, inputs: list[str]) -> None:
    output = _chosen(table, args)
    console.note(remark_on(dataset, table.request.query, is_empty=not len(table)))
    console.note(dataset.part_for(table.view.name, table.request.query).note(table))
    if args.format in (*BINARY_FORMATS, "html"):
        _write_files([output], _about(dataset, table.request, args, table.warnings), args, inputs)
        return
    if args.format == "table":
        pieces = _lines(dataset, table, output, args)
    elif args.format == "csv" and args.preset and args.output:
        pieces = perfstats.as_csv(output.frame, header=not args.data_only)
    else:
        pieces = text.pieces(output, args.format, header=not args.data_only)
    _write_text(pieces, args, inputs)


def _write_text(pieces: Iterable[str], args: argparse.Namespace, inputs: list[str]) -> None:
    if args.output:
        files.save_text(args.output, pieces, inputs)
    else:
        console.emit(pieces)


def _chosen(table: Table, args: argparse.Namespace) -> Output:
    columns = list(dict.fromkeys(name.strip() for name in args.columns.split(","))) if args.columns else table.columns
    if unknown := [name for name in columns if name not in table.columns]:
        offered = ", ".join(table.columns)
        raise UsageError(f"the {table.view.name} view has no column {unknown[0]!r}; choose from {offered}")
    return Output(table.view, table.frame(args.limit, labelled=args.format == "table").select(columns))


def _lines(dataset: Dataset, table: Table, output: Output, args: argparse.Namespace) -> Iterator[str]:
    room = None if args.output else console.columns()
    if table.view.display is Display.SUMMARY and not args.columns:
        from proftui.export.plain_summary import first_screen  # other tables need not pay for the findings

        overview = dataset.overview(table.request)
        lines = first_screen(dataset, overview, output.frame, room)
        return (line + "\n" for line in lines)
    label = None if args.data_only else _label_of_total(dataset, table, len(output.frame))
    ranking = () if args.columns else _ranking(table)
    return plain_text.aligned(output, table.totals, label, header=not args.data_only, max_width=room, ranking=ranking)


def _label_of_total(dataset: Dataset, table: Table, printed_rows: int) -> str | None:
    """Word the total row, if the table needs one."""
    label = f"total of {len(table):,}" if printed_rows < len(table) else "total"
    if share := dataset.warm_up_share(table):
        return f"{label}, {format_percent(share, 1)} warm-up"
    return label if len(table) > min(printed_rows, 1) else None


def _ranking(table: Table) -> list[str]:
    """List the columns in the order that the app values them, with the one asked for by --sort well ahead."""
    first, *others = table.view.by_importance(table.request.measure)
    return [first, table.request.sort or first, *others]


def _left_out(choice: ChoiceError, paths: list[str]) -> list[str]:
    """Say what is wrong with each named file that is not among the choices."""
    listed = {found.path for found in choice.choices}
    return discover([path for path in paths if path not in listed and not os.path.isdir(path)])[1]


def _list_choices(choice: ChoiceError, args: argparse.Namespace) -> None:
    from datetime import datetime

    rows = [
        (safe(found.path), found.format, found.size, f"{datetime.fromtimestamp(found.modified):%Y-%m-%d %H:%M}")
        for found in choice.choices
    ]
    names = ["trace", "format", "bytes", "modified"]
    output = Output(View("traces", "", [*map(Column, names)]), pl.DataFrame(rows, names, orient="row"))
    if args.format == "table":
        console.emit(plain_text.aligned(output, {}, None, header=not args.data_only))
    elif args.format in BINARY_FORMATS:
        console.emit_binary(lambda file: files.write(file, args.format, [output]))
    else:
        console.emit(text.pieces(output, args.format, header=not args.data_only))


def _gate(comparison: Dataset, request: Request, args: argparse.Namespace) -> int:
    """Print the ruling of --fail-above, and return its exit status."""
    from proftui.analysis.datasets.comparison.gate import Outcome, judge

    ruling = judge(comparison, args.view or "type", request, args.fail_above, args.beyond_noise)
    console.tell(str(ruling))
    return {Outcome.PASSED: 0, Outcome.FAILED: GATE_FAILED, Outcome.CANNOT_TELL: CANNOT_TELL}[ruling.outcome]
