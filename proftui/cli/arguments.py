"""The grammar of each command."""

import argparse
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from proftui import __version__
from proftui.analysis.views.registry import VIEW_NAMES
from proftui.export.formats import OUTPUT_FORMATS
from proftui.formatting import safe

GATE_FAILED = 3
CANNOT_TELL = 4
_USAGE = """\
proftui TRACE... [options]
       proftui record [options] -- COMMAND...
       proftui diff OLD NEW [options]
       proftui util (-f FILE | -fd DIR) [-runf CSV]"""
_ABOUT = """\
See where an ML workload's time and memory go, and what to change.

  proftui record -- python train.py      record a script, and open the result
  proftui trace.json                     browse a trace; ? lists the keys
  proftui diff old.json new.json         see what a change did
  proftui trace.json -o report.html      write a page to send
  proftui trace.json --view type -l 10   print the ten costliest operator types

Reads PyTorch, ONNX Runtime, nsys, rocprof, trtexec, JAX, TensorFlow and Chrome
traces, folders of ranks, and PyTorch's memory snapshots."""
_EXAMPLES = """\
more examples:
  proftui trace.json --view node -q 't=Conv;n!=stem' -o conv.csv
  proftui trace.json -q run=3 --format chrome -o step.json
  proftui diff old.json new.json --fail-above 5
  ssh box cat trace.json | proftui -

queries: clauses are joined by ; and values by , and use = != ~ (search) !~
  t type  n name  p provider  s shapes  in enclosing range  k kernel  g group
  src source  d>100us  run=warm  run=2..5  dev=0  rank=3  time=1.2s..1.3s

exit status: 0 done, 1 unusable input, 2 bad usage, 3 --strict or --fail-above
failed, 4 --fail-above cannot tell"""

_RECORD_USAGE = """\
proftui record [options] -- COMMAND...
       proftui record [options] MODEL.onnx"""
_RECORD_ABOUT = """\
Run a PyTorch or ONNX Runtime script as it is, record a few of its steps, and
show what to change.

  proftui record -- python train.py
  proftui record --stop -- torchrun --nproc-per-node 8 train.py
  proftui record model.onnx --shape image=8x3x224x224 --provider CUDA"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"proftui: {safe(message)}; see {self.prog} --help\n")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("expected a whole number from 1")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("expected a whole number from 0")
    return int(text)


def _shape(text: str) -> tuple[str, list[int]]:
    name, _, written = text.rpartition("=")
    sizes = written.lower().replace(",", "x").split("x")
    if not name or not all(size.isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError("expected an input's name and its sizes, such as image=1x3x224x224")
    return name, [int(size) for size in sizes]


def _percentage(text: str) -> float:
    try:
        if abs(value := float(text.removesuffix("%"))) < float("inf"):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("expected a percentage, such as 5")


def _factor(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError("expected how many times as fast: a positive number such as 2, or inf")


def _peaks(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        if len(rates := tuple(map(float, text.split(",")))) == 2 and all(0 < rate < math.inf for rate in rates):
            return rates
    raise argparse.ArgumentTypeError("expected two positive numbers, TFLOP/s and GB/s, such as 989,3350")


def _add_loading(add: Any) -> None:
    add("--jobs", metavar="N", type=_positive, help="threads to use (default: up to 4)")
    add("--no-cache", action="store_true", help="neither read nor write the cache of big traces")
    add("--strict", action="store_true", help="exit 3 if there is any warning")


def main_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "proftui",
        _USAGE,
        _ABOUT,
        _EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,
    )
    add = parser.add_argument_group("most used").add_argument
    add("traces", nargs="*", metavar="TRACE", help="a file, a folder, or - for standard input")
    add("--view", choices=VIEW_NAMES, metavar="VIEW", help=f"print one view and exit: {', '.join(VIEW_NAMES)}")
    add("-q", "--query", action="append", default=[], help="keep only what the query selects; repeatable")
    add("-l", "--limit", type=int, metavar="N", help="print only the first N rows")
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="write a table as .csv, .tsv, .parquet, .json, .md, .html or .xlsx. "
        "Without --view, .html and .md are a report of one page, and .json and .xlsx hold every view",
    )

    add = parser.add_argument_group("tables").add_argument
    add("--measure", choices=("self", "total", "device"), help="the time that orders and shares go by")
    add("--what-if", type=_factor, metavar="K", help="predict the runs if the selection were K times as fast, or inf")
    add("--sort", metavar="COLUMN", help="large numbers first, text from A")
    add("--reverse", action="store_true", help="reverse the order")
    add("--columns", metavar="A,B", help="print only these columns")
    add("-d", "--data-only", action="store_true", help="print exact values, with no header and no total")
    add(
        "--format",
        choices=OUTPUT_FORMATS,
        metavar="FORMAT",
        help=f"{', '.join(OUTPUT_FORMATS)} (default: table, or by the extension of -o)",
    )

    add = parser.add_argument_group("comparing").add_argument
    add("--baseline", metavar="OLD", help="compare with this trace, or this job's folder")
    add(
        "--fail-above",
        type=_percentage,
        metavar="PERCENT",
        help="exit 3 if a run is this much slower than the baseline's",
    )
    add("--beyond-noise", action="store_true", help="with --fail-above, pass a change that is within noise")

    add = parser.add_argument_group("reading").add_argument
    add("--input", action="append", default=[], metavar="FILE", help="the same as TRACE")
    add("--latest", action="store_true", help="take the newest trace in the folder and its subfolders")
    add("--groups", metavar="FILE.toml", help="kernel groups of your own, tried before the built-in ones")
    add("--runs", metavar="NAME", help="take the ranges of this name as the runs; or auto, or none")
    add("--capture", metavar="FILE", help="a trace of the graphs' capture, which gives replayed kernels operators")
    add("--peak", type=_peaks, metavar="TFLOPS,GB_PER_S", help="the peaks of a CPU, or of a device that is not known")
    add("--scheduler", metavar="ADDRESS", help="read a job's ranks on this Dask cluster")
    _add_loading(add)

    presets = parser.add_argument_group("perfstats' own tables").add_mutually_exclusive_group()
    for name, text in (("type", "by type"), ("node", "by node"), ("step", "by execution"), ("raw", "in file order")):
        presets.add_argument(f"-{name[0]}", f"--{name}", dest="preset", action="store_const", const=name, help=text)

    add = parser.add_argument_group("terminal and upkeep").add_argument
    add("--ascii", action="store_true", help="draw with ASCII only (chosen by itself outside UTF-8 locales)")
    add("--no-mouse", action="store_true", help="leave the mouse to the terminal")
    add("--clear-cache", action="store_true", help="empty the cache of big traces")
    add("--completion", choices=("bash", "zsh", "tcsh"), help="print a completion script for this shell")
    add("--version", action="version", version=f"proftui {__version__}")
    add("-h", "--help", action="help", help="show this help")
    return parser


def util_parser() -> argparse.ArgumentParser:
    about = "Print each model's GPU busy time, and its matrix and convolution time, as fractions of its runtime."
    parser = _Parser("proftui util", description=about, allow_abbrev=False)
    add = parser.add_argument
    add("--runtime", "-runf", metavar="CSV", help="`name` and `runtime` in seconds (default: the device's span)")
    add("--filename", "-f", action="append", default=[], metavar="FILE", help="MODEL_chrome_trace_*.json; repeatable")
    add("--folder", "-fd", metavar="DIR", help="every such file in this folder")
    _add_loading(add)
    return parser


def record_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "proftui record",
        _RECORD_USAGE,
        _RECORD_ABOUT,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL.onnx", help="a model to run on generated inputs, in place of a command")
    add("-o", "--output", metavar="DIR", help="a new folder to write (default: proftui-DATE-TIME)")
    add("--skip", type=_count, metavar="N", help="the steps to leave alone first (default: 3)")
    add("--steps", type=_positive, metavar="N", help="the steps to record (default: 3, or 10 ONNX Runtime runs)")
    add("--stop", action="store_true", help="end the command once it is recorded")
    add("--memory", action="store_true", help="also record memory, with a snapshot if a GPU runs out of it")

    add = parser.add_argument_group("for a model").add_argument
    add("--shape", type=_shape, action="append", default=[], metavar="NAME=1x3x224x224", help="an input's shape")
    add("--inputs", metavar="FILE.npz", help="arrays to use as inputs, by name")
    add("--provider", action="append", default=[], metavar="NAME", help="such as CUDA (default: CPU)")
    add("--python", metavar="PATH", help="the Python that has onnxruntime (default: the one on PATH)")
    return parser


def parse_record(words: Sequence[str]) -> argparse.Namespace:
    """Parse `proftui record`. All that follows the first `--` is the command's."""
    parser = record_parser()
    split = words.index("--") if "--" in words else len(words)
    args, unknown = parser.parse_known_args(words[:split])
    args.program = list(words[split + 1 :])
    if args.model and not args.model.lower().endswith((".onnx", ".ort")):
        program = f"python {args.model}" if args.model.endswith(".py") else f"{args.model} ..."
        parser.error(f"put -- before the command, as in: proftui record -- {program}")
    for is_wrong, message in (
        (unknown, f"unrecognized arguments: {' '.join(unknown)}"),
        (bool(args.model) == bool(args.program), "give either a command after --, or a model"),
        (args.model and args.memory, "--memory is for PyTorch; a model's profile has its sizes anyway"),
        (
            args.program and (args.shape or args.inputs or args.provider or args.python),
            "--shape, --inputs, --provider and --python go with a model, not with a command",
        ),
    ):
        if is_wrong:
            parser.error(message)
    return args


def parse_open(words: Sequence[str]) -> argparse.Namespace:
    """Parse `proftui TRACE...`."""
    parser = main_parser()
    return _checked(parser, parser.parse_intermixed_args(words))


def parse_diff(words: Sequence[str]) -> argparse.Namespace:
    """Parse `proftui diff OLD NEW`, which stands for `proftui NEW --baseline OLD`."""
    parser = main_parser()
    args = parser.parse_intermixed_args(words)
    traces = args.traces + args.input
    if len(traces) != 2 or args.baseline:
        parser.error("diff takes two traces, OLD and NEW")
    args.baseline, *args.traces = traces
    args.input = []
    return _checked(parser, args)


def parse_util(words: Sequence[str]) -> argparse.Namespace:
    parser = util_parser()
    args = parser.parse_args(words)
    if not args.filename and not args.folder:
        parser.error("name traces with --filename or --folder")
    return args


def _checked(parser: argparse.ArgumentParser, args: argparse.Namespace) -> argparse.Namespace:
    """Fill in what one option implies for another, and refuse those that do not go together."""
    args.traces += args.input
    if args.output == "-":
        args.output = None
        args.format = args.format or "csv"
    if args.what_if and not args.preset:
        args.view = args.view or "run"
    for is_wrong, message in (
        (not args.traces and not args.clear_cache and not args.completion, "name a trace"),
        (args.preset and (args.view or args.baseline), "-t, -n, -s and -r go without --view and --baseline"),
        (args.fail_above is not None and not args.baseline, "--fail-above needs --baseline"),
        (args.what_if and args.view != "run", "--what-if predicts the runs' times; use it with --view run"),
        (
            args.format == "chrome" and (args.view or args.preset or args.columns or args.sort or args.limit),
            "--format chrome writes events, not a table; choose them with -q alone",
        ),
        (args.beyond_noise and args.fail_above is None, "--beyond-noise needs --fail-above"),
        ([*args.traces, args.baseline].count("-") > 1, "standard input can hold only one trace"),
        ("-" in args.traces and len(args.traces) > 1, "standard input cannot be one of several traces"),
    ):
        if is_wrong:
            parser.error(message)
    return args
