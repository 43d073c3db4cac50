"""Files that are known but cannot be read, each refused with the way to a readable one."""

import re

from proftui.parsers.format import Format
from proftui.parsers.io.compression import SUFFIX
from proftui.parsers.model import RawTrace
from proftui.parsers.names import SNAPSHOT_START
from proftui.parsers.probe import Probe

_NSYS_REPORT = "this does not begin as a Nsight Systems report does, so it is damaged; copy it again"
_NSYS_STREAM = (
    "this is an unfinished Nsight Systems recording; "
    "run `nsys import FILE` or `QdstrmImporter -i FILE`, and open the report"
)
_NSYS_JSON = "this is a report of nsys stats in JSON; ask for --format csv instead"
_NCU = (
    "this is Nsight Compute output, which measures kernels replayed one by one; "
    "record with `nsys profile` and open the report"
)
_XPLANE = "this does not begin as an XPlane does, so it is damaged or has no events; copy it again, or record anew"
_SNAPSHOT = "this is a memory snapshot, which has no times; open it alone, or compare it with another snapshot"
_PICKLE = (
    "this is a Python pickle, and no memory snapshot; "
    "open the file that the profiler wrote, such as that of export_chrome_trace()"
)
_HATCHET = (
    "this is a Hatchet profile of Triton's Proton, a tree of totals; view it with `proton-viewer`, "
    'or record with proton.start(data="trace") and open the .chrome_trace file'
)
_KEY_AVERAGES = (
    "this is a table of PyTorch's key_averages(), whose figures are rounded and names cut; "
    'call export_chrome_trace("trace.json") on the profiler and open that'
)
_TRTEXEC_LOG = "this is trtexec's console output; run it with --exportProfile=profile.json and open that file"
_ROCPROF_DATABASE = "this is rocprof's working database; open the .json or the .csv file of the same name beside it"
_PERFETTO = "this is a Perfetto protobuf trace; run `traceconv json FILE trace.json` and open that"
_NVVP = (
    "this is an nvprof database; "
    "run `nvprof --import-profile FILE --print-gpu-trace --csv --log-file trace.csv` and open that"
)
_DATABASE = (
    "this SQLite database is not a Nsight Systems export, rocpd or .rpd; "
    "make one with `nsys export --type sqlite` or `rocprofv3 --kernel-trace --output-format rocpd`"
)
_ONNX = "this is an ONNX model, not a profile; to profile it, run `proftui record FILE`"
_SCRIPT = "this is a Python script, not a trace; to profile it, run `proftui record -- python FILE`"
_WORKBOOK = "this is a spreadsheet; save its sheet as CSV, or open the file that the profiler wrote"
_CHECKPOINT = "this is a PyTorch checkpoint, not a trace; record with torch.profiler and export_chrome_trace()"
_ZIP = "this is a zip archive; run `unzip FILE` and open the trace or the folder"
_TAR = "this is a tar archive; run `tar -xf FILE` and open the trace or the folder"

_BY_START = (
    (rb"&&&& RUNNING TensorRT\.trtexec|.{0,65536}?\[I\] +=== Profile \(\d+ iterations", _TRTEXEC_LOG),
    (rb"NVR\0", _NCU),
    (rb"\xd0\xcf\x11\xe0|PK\x03\x04.{0,4000}?(?:\[Content_Types\]|xl/|opendocument\.spreadsheet)", _WORKBOOK),
    (rb"PK\x03\x04.{26}[^\0]{0,200}?/data\.pkl", _CHECKPOINT),
    (rb"PK(?:\x03\x04|\x05\x06)", _ZIP),
    (rb".{257}ustar", _TAR),
    (rb'\s*\[\s*\{\s*"(?:Time ?\(%\)|Start \(ns\))"', _NSYS_JSON),
    (SNAPSHOT_START, _SNAPSHOT),
    (rb"\x80(?:[\x02\x03][\](}c\x8a]|[\x04\x05]\x95)", _PICKLE),
    (rb'\s*\[\s*\{\s*(?:"children"\s*:\s*\[[\s\]{,]*)*+"frame"\s*:\s*\{', _HATCHET),
    (rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", _ONNX),  # a protobuf has no magic number, but this is a version
)
_BY_SUFFIX = {
    (".nsys-rep", ".qdrep"): _NSYS_REPORT,
    (".qdstrm",): _NSYS_STREAM,
    (".ncu-rep", ".nsight-cuprof-report"): _NCU,
    (".xplane.pb",): _XPLANE,
    (".pftrace", ".perfetto-trace"): _PERFETTO,
    (".onnx",): _ONNX,
    (".hatchet", ".hatchet_msgpack"): _HATCHET,
}
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a]")
_AVERAGES_HEADER = re.compile(rb"Name +Self CPU (?:total )?% +Self CPU .{0,400} of Calls")
_PACKETS_TO_BE_SURE = 3


def recognises(probe: Probe) -> bool:
    return probe.database is not None or _reason(probe) is not None


def parse(probe: Probe) -> RawTrace:
    if probe.database is None:
        raise probe.context.error(_reason(probe) or "")
    with probe.database as opened:
        if any({"Index", "KernelName"} <= opened.columns(table) for table in ("KERN", "A")) or any(
            "BeginNs" in opened.columns(table) for table in ("HIP", "HSA", "OPS", "COPY")
        ):
            raise probe.context.error(_ROCPROF_DATABASE)
        is_nvprof = any(table.startswith("CUPTI_ACTIVITY_KIND_") for table in opened.tables)
        raise probe.context.error(_NVVP if is_nvprof and "StringTable" in opened.tables else _DATABASE)


def _reason(probe: Probe) -> str | None:
    head, source = probe.head, probe.context.source
    for start, reason in _BY_START:
        if re.match(start, head, re.DOTALL):
            return reason
    if source.name.endswith(".py"):
        return _SCRIPT
    if not _CONTROL.search(head[:4096]):  # an empty file or an LFS pointer is not what its suffix says
        is_ncu = any(header.has("processid", "kernelname", "context") for header in probe.headers)
        return _NCU if is_ncu else _KEY_AVERAGES if _AVERAGES_HEADER.search(head) else None
    name = source.name.lower()
    name = re.sub(f"{SUFFIX}$", "", name) if source.codec else name
    hinted = next((reason for suffix, reason in _BY_SUFFIX.items() if name.endswith(suffix)), None)
    return hinted or (_PERFETTO if _is_list_of_packets(head) else None)


def _is_list_of_packets(head: bytes) -> bool:
    """A Perfetto trace repeats field 1: the byte 0x0a, a length, and that many bytes."""
    position = 0
    for _ in range(_PACKETS_TO_BE_SURE):
        if not (field := re.match(rb"\x0a([\x80-\xff]{0,3}[\0-\x7f])", head[position : position + 5])):
            return False
        position += field.end() + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(field[1]))
        if position == len(head):
            break
    return True


FORMAT = Format(recognises, parse)
