"""`proftui util`: the lines of PyTorch's GPU utilisation script."""

import argparse
import re
from pathlib import Path

from proftui.analysis.core import Options, open_profile
from proftui.analysis.datasets.trace import TraceDataset
from proftui.analysis.query import Request
from proftui.cli import console
from proftui.cli.arguments import GATE_FAILED
from proftui.errors import InputError
from proftui.formatting import safe
from proftui.parsers.io.compression import SUFFIX
from proftui.parsers.readers.text_tables.runtimes import read_runtimes

_TRACE_SUFFIX = re.compile(rf"\.json({SUFFIX})?$")


def util(args: argparse.Namespace) -> int:
    runtimes = read_runtimes(args.runtime) if args.runtime else None
    options = Options(args.jobs, not args.no_cache)
    paths = sorted({*args.filename, *(_traces_in(args.folder) if args.folder else ())})
    console.emit(["modelname, GPU Utilization, MM and Conv time\n"])
    failed = warned = False
    for path in paths:
        model = _TRACE_SUFFIX.sub("", Path(path).name).partition("_chrome_trace")[0]
        try:
            # In a file that is not UTF-8, each letter beyond ASCII was read as the replacement character.
            listed = model if model in (runtimes or ()) else re.sub(r"[^\0-\x7f]", "\ufffd", model)
            if runtimes is not None and listed not in runtimes:
                raise InputError(f"{args.runtime}: no runtime for the model {model}; add a row for it")
            busy, matrix, warnings = _fractions(path, runtimes[listed] if runtimes else None, options)
        except InputError as error:
            console.tell(f"proftui: {error}")
            console.emit([f"{safe(path)}, ERROR\n"])
            failed = True
            continue
        console.warn(f"{path}: {warning}" for warning in warnings)
        console.emit([f"{safe(model)}, {busy}, {matrix}\n"])
        warned |= bool(warnings)
    return 1 if failed else GATE_FAILED if warned and args.strict else 0


def _traces_in(folder: str) -> list[str]:
    try:
        paths = [str(path) for path in Path(folder).iterdir() if _TRACE_SUFFIX.search(path.name)]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; check the path") from None
    if not paths:
        raise InputError(f"{folder}: no traces here; they are named MODEL_chrome_trace_*.json")
    return [path for path in paths if "_chrome_trace" in Path(path).name] or paths


def _fractions(path: str, seconds: float | None, options: Options) -> tuple[float, float, list[str]]:
    """Busy time, and matrix and convolution time: each the mean over the devices."""
    trace = TraceDataset(open_profile(path, options))
    devices = trace.table("gpu", Request()).rows.select("busy_us", "mm_conv_us", "span_us").rows()
    wholes = [(busy, matrix, seconds * 1e6 if seconds else span) for busy, matrix, span in devices]
    shares = [(busy / whole, matrix / whole) for busy, matrix, whole in wholes if whole]
    if not shares:
        raise InputError(f"{path}: the GPU events take no time; record the trace again")
    busy, matrix = (sum(column) / len(shares) for column in zip(*shares, strict=True))
    excess = ["the GPU is busy for longer than the runtime; is that for the same work, and in seconds?"]
    return busy, matrix, trace.warnings + (excess if busy > 1 else [])
