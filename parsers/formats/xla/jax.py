"""The `trace.json.gz` of XLA's profiler, as JAX and TensorFlow 2 write it."""

import re
from dataclasses import replace

from proftui.parsers.format import Format
from proftui.parsers.formats.xla import events as xla
from proftui.parsers.model import RawTrace
from proftui.parsers.probe import Probe
from proftui.parsers.readers.chrome_json import reader
from proftui.parsers.readers.chrome_json.fields import Fields, args_of
from proftui.parsers.readers.chrome_json.tracks import number_threads, with_track_names

_FIELDS = Fields(labels={"name": "label", "long_name": "long_name", **xla.LABELS}, numbers=xla.NUMBERS)
_PLANE = re.compile(f"/host:CPU|{xla.DEVICE}")
_EVENT_CAPS = (1_000_000, 5_000_000)


def recognises(probe: Probe) -> bool:
    if not probe.layout or not probe.sample:
        return False
    return b'"highres-ticks"' in probe.layout.head or any(
        event.get("name") == "process_name" and _PLANE.search(str(args_of(event).get("name"))) for event in probe.sample
    )


def parse(probe: Probe) -> RawTrace:
    events, warnings = probe.events(_FIELDS), probe.context.warnings
    if (count := (events.signatures["ph"] != "M")[events.rows["signature"]].sum()) in _EVENT_CAPS:
        warnings.cut_short(
            f"the export stopped at its cap of {count:,} events, so the end is missing; open the .xplane.pb beside it"
        )
    thread, threads = number_threads(events.signatures)
    signatures = with_track_names(events.signatures).hstack([thread])
    return xla.interpret(replace(events, signatures=signatures), threads, warnings)


FORMAT = Format(recognises, parse, read_args=reader.read_args)
