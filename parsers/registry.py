"""The formats, and how a file finds its own."""

from importlib import import_module
from typing import Protocol, cast

from proftui.parsers.draft import Draft
from proftui.parsers.probe import Probe

# Modules of `formats`, tried in this order and imported only when reached.
FORMATS = (
    "kineto",
    "onnxruntime",
    "autograd",
    "rocprof_json",
    "rocprofv3_json",
    "trtexec",
    "tensorflow",
    "jax",
    "chrome",
    "rocpd",
    "nsys_sqlite",
    "rocprof_csv",
    "nvprof",
    "nsys_stats",
    "unreadable",
)


class Format(Protocol):
    __name__: str

    def recognises(self, probe: Probe) -> bool:
        """Whether the content is of this format. Quick, and never raises."""

    def parse(self, probe: Probe) -> Draft: ...


def format_of(probe: Probe) -> Format | None:
    for name in FORMATS:
        module = cast(Format, import_module(f"proftui.parsers.formats.{name}"))
        if module.recognises(probe):
            return module
    return None
