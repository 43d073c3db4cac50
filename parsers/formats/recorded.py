"""Reads what `proftui record` puts under the key "proftui" of a PyTorch or an ONNX Runtime trace."""

from collections.abc import Mapping
from typing import Any

from proftui.parsers.io.context import LoadContext
from proftui.parsers.model import Recorded

_VERSION = 1
_LONGEST_US = 1e12


def read_recorded(header: Mapping[str, Any], context: LoadContext) -> Recorded | None:
    about = header.get("proftui")
    if not isinstance(about, dict):
        return None
    if about.get("version") != _VERSION:
        raise context.error(f"this is a recording of version {about.get('version')!r:.20}; upgrade proftui to read it")

    def value(key: str, kind: type) -> Any:
        return about[key] if type(about.get(key)) is kind else None

    times = [time for time in value("unprofiled_us", list) or () if isinstance(time, int | float)]
    return Recorded(
        unprofiled_ns=tuple(round(1000 * time) for time in times if 0 < time < _LONGEST_US),
        skipped_runs=max(value("skipped_runs", int) or 0, 0),
        steps=max(value("steps", int) or 0, 0) or None,
        last_step_is_cut=bool(value("last_step_is_cut", bool)),
        begins_with_prefill=bool(value("begins_with_prefill", bool)),
        uses_gpu=bool(value("uses_gpu", bool)),
        root=value("root", str),
    )
