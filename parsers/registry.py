"""The formats, and how a file finds its own."""

from importlib import import_module

from proftui.parsers.format import Format
from proftui.parsers.probe import Probe

# Each format's name, and its module in `formats`. They are tried in this order, and imported only when reached.
FORMATS = {
    "xplane": "xla.xplane",  # its first bytes may pass for JSON
    "exported": "exported",  # its events may pass for those of the profiler that they came from
    "kineto": "pytorch.kineto",
    "onnxruntime": "onnxruntime.profile",
    "autograd": "pytorch.autograd",
    "rocprof_json": "amd.rocprof_json",
    "rocprofv3_json": "amd.rocprofv3_json",
    "trtexec": "nvidia.trtexec",
    "tensorflow": "xla.tensorflow",
    "jax": "xla.jax",
    "proton": "proton",
    "rpd": "amd.rpd",
    "chrome": "chrome",
    "rocpd": "amd.rocpd",
    "nsys_sqlite": "nvidia.nsys_sqlite",
    "nsys_report": "nvidia.nsys_report",
    "rocprof_csv": "amd.rocprof_csv",
    "nvprof": "nvidia.nvprof",
    "nsys_stats": "nvidia.nsys_stats",
    "unreadable": "unreadable",
}


def format_named(name: str) -> Format:
    found: Format = import_module(f"proftui.parsers.formats.{FORMATS[name]}").FORMAT
    return found


def format_of(probe: Probe) -> str | None:
    return next((name for name in FORMATS if format_named(name).recognises(probe)), None)
