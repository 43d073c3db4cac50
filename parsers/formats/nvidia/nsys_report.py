"""A `.nsys-rep` or `.qdrep` report of Nsight Systems. The format is private, so the user's own `nsys` exports it.

A report and its export hold the recorded process's environment. The export is private, and lasts only for the load.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import replace
from glob import escape, glob
from pathlib import Path
from typing import TYPE_CHECKING

from proftui.errors import InputError
from proftui.parsers.format import Format
from proftui.parsers.formats.nvidia import nsys_sqlite
from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.source import Source
from proftui.parsers.model import RawTrace
from proftui.parsers.probe import Probe

if TYPE_CHECKING:
    from proftui.parsers.io.scratch import Scratch

_VARIABLE = "PROFTUI_NSYS"
_MAGIC = b"NVIDIA Tegra Profiler Report"
_INSTALLS = (
    "/opt/nvidia/nsight-systems*/*/bin/nsys",
    "/opt/nvidia/nsight-compute/*/host/target-linux-*/nsys",
    "/opt/nvidia/hpc_sdk/*/*/profilers/Nsight_Systems/bin/nsys",
    "/usr/local/cuda*/bin/nsys",
    "/usr/local/bin/nsys",
    "/usr/lib/nsight-systems/bin/nsys",
)
_IN_A_PREFIX = ("bin/nsys", "nsight-systems*/bin/nsys", "nsight-compute*/host/target-linux-*/nsys")
_ONLY_OUR_TABLES = ("--tables", ",".join(nsys_sqlite.TABLES))  # CPU samples alone can make it eight times as big
_BAR = re.compile(r"\[[= ]*\d{1,3}%[= ]*\]|Processing \[?\d+[^\r\n]*")
_PERCENT = re.compile(rb"[\[=](\d{1,3})%")
_TOO_OLD = "Version number is invalid|ProtobufParseException|newer version"
_CUT_SHORT = "magic number mismatch|Cannot read from stream"
_NO_ROOM = "unable to open database|disk is full|disk I/O error|No space left|quota"


def recognises(probe: Probe) -> bool:
    return probe.head.startswith(_MAGIC)


def parse(probe: Probe) -> RawTrace:
    from proftui.parsers.io.scratch import Scratch  # other files need not pay for subprocess

    context = probe.context
    try:
        with Scratch() as scratch:
            export = _export(context, scratch)
            source = Source(context.source.name, os.open(export, os.O_RDONLY), str(export))
            exported = Probe(replace(context, source=source))
            if not nsys_sqlite.recognises(exported):
                raise context.error(f"nsys wrote no database that proftui knows; {_by_hand(context)}")
            return nsys_sqlite.parse(exported)
    except OSError as error:
        raise context.error(f"cannot export it: {error.strerror}; point TMPDIR at a folder with room") from None


def _export(context: LoadContext, scratch: "Scratch") -> Path:
    """Try each nsys in turn, since an old one on the path may hide a newer one."""
    source, export, first_failure = context.source, scratch.folder / "export.sqlite", None
    report = scratch.folder / ("report.qdrep" if ".qdrep" in source.name else "report.nsys-rep")

    def watch(output: bytes) -> None:
        if context.progress:
            percent = int(found[-1]) if (found := _PERCENT.findall(output[-400:])) else 0
            context.progress(source.size * min(percent, 99) // 100, source.size)

    for nsys in _programs(context):
        if not report.exists():
            _place(context, report)
        for options in (_ONLY_OUR_TABLES, ()):
            export.unlink(missing_ok=True)  # a failure may leave part of one
            try:
                status, output = scratch.run(
                    [nsys, "export", "--type", "sqlite", *options, "--output", export, report], watch
                )
            except OSError as error:
                status, output = 1, f"cannot run it: {error.strerror}"
            if not status and export.exists():
                return export
            if "--tables" not in output:  # older versions lack that option
                break
        first_failure = first_failure or _failure(context, nsys, status, output.replace(str(report), source.name))
        if re.search(f"{_CUT_SHORT}|{_NO_ROOM}", output):
            break
    raise first_failure or context.error(
        "this Nsight Systems report needs nsys, which is not on PATH or in the usual folders; "
        f"set {_VARIABLE} to it, or on a machine that has it {_by_hand(context)}"
    )


def _programs(context: LoadContext) -> Iterator[str]:
    if chosen := os.environ.get(_VARIABLE):
        if not (found := shutil.which(chosen)):
            raise context.error(f"{_VARIABLE} is {chosen!r}, which is no program; set it to the path of nsys")
        yield os.path.abspath(found)
        return
    prefixes = filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")))
    patterns = [*(f"{escape(prefix)}/{place}" for prefix in prefixes for place in _IN_A_PREFIX), *_INSTALLS]
    installed = sorted((path for pattern in patterns for path in glob(pattern)), key=_version, reverse=True)
    programs = filter(None, map(shutil.which, ("nsys", *installed)))
    yield from {os.path.realpath(program): os.path.abspath(program) for program in programs}.values()


def _version(path: str) -> list[int]:
    """Folders are named after a release, such as 2025.3.1, or after a version of CUDA."""
    found = re.search(r"\d+(\.\d+)+", os.path.realpath(path))
    return list(map(int, found[0].split("."))) if found else []


def _place(context: LoadContext, report: Path) -> None:
    """Put the report in the private folder, so that nsys has no reason to write beside the user's."""
    source = context.source
    if source.path and source.is_plain and os.path.exists(real := os.path.realpath(source.path)):
        report.symlink_to(real)
    else:
        with report.open("wb") as copy:
            copy.writelines(context.chunks(4 << 20))


def _failure(context: LoadContext, nsys: str, status: int, output: str) -> InputError:
    ending = f"killed by signal {-status}" if status < 0 else f"exit status {status}" if status else "it wrote nothing"
    said = f"{' '.join(_BAR.sub('', output).split()).rstrip('.') or ending:.300}"
    if re.search(_TOO_OLD, output):
        return context.error(
            f"{nsys} seems too old for this report ({said}); "
            f"set {_VARIABLE} to a newer nsys, or where it was recorded {_by_hand(context)}"
        )
    if re.search(_CUT_SHORT, output):
        return context.error(f"the report is cut short or damaged (nsys: {said}); let nsys finish, or copy it again")
    if re.search(_NO_ROOM, output):
        return context.error(f"cannot export it (nsys: {said}); point TMPDIR at a folder with room")
    return context.error(
        f"{nsys} could not export this report ({said}); with the nsys that recorded it, {_by_hand(context)}"
    )


def _by_hand(context: LoadContext) -> str:
    source = context.source
    report = shlex.quote(source.path) if source.path and source.is_plain else "REPORT"
    return f"run `nsys export --type sqlite {report}` and open the .sqlite file"


FORMAT = Format(recognises, parse, is_slow=True)
