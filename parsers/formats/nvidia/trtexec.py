"""TensorRT's `trtexec --exportProfile`: each layer's time, summed over the iterations."""

import re
from collections.abc import Iterator

import polars as pl

from proftui.parsers.format import Format
from proftui.parsers.io.warnings import ParseWarnings, at_byte
from proftui.parsers.model import Framework, RawTrace, TraceMetadata
from proftui.parsers.probe import Probe
from proftui.parsers.readers import json_repair
from proftui.parsers.readers.chrome_json.fields import Event
from proftui.parsers.readers.json_repair import LOST

_REMEDY = "run trtexec with --exportProfile=FILE --separateProfileRun"
_ADVICE = {"work": "run trtexec under `nsys profile`, and open the result of `nsys export --type sqlite`"}
_ENTRY = re.compile(rb'\{\s*"(?:name|count|timeMs|averageMs|medianMs|percentage)"\s*:')
_LAYER_INFO = re.compile(rb'\s*\{\s*"Layers"\s*:\s*\[')
_MOST_CALLS = 1 << 31
_MOST_MS = 1e12

# The file has no types. These names are TensorRT's own, and stand for the whole layer.
_OWN_LAYERS = {
    "Reformat": re.compile(r"^Reformatting CopyNode| (?:in|out)put reformatter \d+$"),
    "Myelin": re.compile(r"^\{?ForeignNode\[|^__my[le]"),
    "Reshape": re.compile(r"^(?:reshape|squeeze|unsqueeze|shuffle)_(?:before|after|between)_"),
    "Copy": re.compile(r" copy$"),
}
_POINTWISE = re.compile(r"PWN\((?:(?!PWN\()[^()]|(?<!PWN)\([^()]*\))*+\)")
_WEIGHTS = re.compile(r"\.(?:weight|bias)(?:_\w+)?$|^onnx::|_output_\d+$")
_BRACKETED_TYPE = re.compile(r"(?:^|\(Unnamed Layer\* \d+\) )\[(\w+)\]")
_NUMBERING = re.compile(r"^node_(?:of_)?|(?:(?:_myl|[_.:]*+)\d++)++$")


def recognises(probe: Probe) -> bool:
    return bool(_LAYER_INFO.match(probe.head)) or any(
        "ph" not in entry and ({"timeMs", "name"} <= entry.keys() or "computeMs" in entry or [*entry] == ["count"])
        for entry in probe.sample[:3]
    )


def parse(probe: Probe) -> RawTrace:
    context = probe.context
    if _LAYER_INFO.match(probe.head):
        raise context.error(f"this is trtexec's --exportLayerInfo, which has no times; {_REMEDY}")
    if any("computeMs" in entry for entry in probe.sample):
        raise context.error(f"this is trtexec's --exportTimes, which has no layers; {_REMEDY}")
    try:
        entries = list(_entries(context.whole(10), context.warnings))
    except json_repair.TooDeepError:
        raise context.error(f"the JSON nests deeper than any trtexec profile; {_REMEDY}") from None
    layers = [(offset, entry) for offset, entry in entries if [*entry] != ["count"]]
    if not layers:
        raise context.error(f"the profile has no layers; {_REMEDY}")
    if not (calls := _iterations([entry for _, entry in entries])):
        raise context.error(f"the profile has no count of iterations; {_REMEDY}")

    names = [str(layer.get("name") or "(unnamed)") for _, layer in layers]
    times = [_milliseconds(layer, "timeMs") for _, layer in layers]
    spans = pl.DataFrame(
        {
            "offset": [offset for offset, _ in layers],
            "name": names,
            "op_type": [op_type_of(name) for name in names],
            "dur_ns": pl.Series([None if time is None else round(time * 1e6) for time in times], dtype=pl.Int64),
        }
    )
    return RawTrace(
        TraceMetadata(
            "trtexec",
            framework=Framework.TENSORRT,
            operator_noun="layer",
            run_noun="run",
            has_named_nodes=True,
            advice=_ADVICE,
        ),
        spans=spans.with_columns(calls=calls, provider=pl.lit("TensorRT")),
    )


def op_type_of(layer: str) -> str:
    """`/stem/Conv + /stem/Relu` is a `Conv + Relu`."""
    layer = layer[:2000]  # enough to tell, and it bounds the patterns' work
    if own := next((op_type for op_type, pattern in _OWN_LAYERS.items() if pattern.search(layer)), None):
        return own
    replaced = 1
    while replaced:
        layer, replaced = _POINTWISE.subn("PointWise", layer)
    parts = re.split(r" \+ | \|\| |\+(?=/)", layer)
    types = (_type_of_part(part) for part in [part for part in parts if not _WEIGHTS.search(part)] or parts)
    return " + ".join(dict.fromkeys(types))


def _type_of_part(part: str) -> str:
    if bracketed := _BRACKETED_TYPE.match(part):
        return bracketed[1].title() if bracketed[1].isupper() else bracketed[1]
    return _NUMBERING.sub("", part.rpartition("/")[2]).strip("_") or "(unknown)"


def _entries(text: bytes, warnings: ParseWarnings) -> Iterator[tuple[int, Event]]:
    """One by one, as trtexec escapes nothing in names."""
    starts = [entry.start() for entry in _ENTRY.finditer(text)]
    is_closed = text.rstrip().endswith(b"]")
    if starts and b"}" in text[: starts[0]]:
        warnings.count(LOST, 1, at_byte(0))
    for start, stop in zip(starts, [*starts[1:], len(text)], strict=False):
        try:
            found = json_repair.scan(text, start, stop)
            yield start, found.value()
        except (json_repair.UnfinishedError, json_repair.UnreadableError):
            if is_closed or stop < len(text):
                warnings.count(LOST, 1, at_byte(start))
            continue
        for defect in sorted(found.defects):
            warnings.count(defect, 1, at_byte(start))
        if text[found.end : stop].strip(b"], \t\r\n") and (is_closed or stop < len(text)):
            warnings.count(LOST, 1, at_byte(found.end))
    if not is_closed:
        warnings.cut_short("the file is cut short: later layers are missing, so the others' shares are too high")


def _milliseconds(entry: Event, key: str) -> float | None:
    value = entry.get(key)
    return value if isinstance(value, int | float) and type(value) is not bool and abs(value) < _MOST_MS else None


def _iterations(entries: list[Event]) -> int | None:
    """As stated, or else as the times imply."""
    for entry in entries:
        count = entry.get("count")
        if (total := _milliseconds(entry, "timeMs")) and (mean := _milliseconds(entry, "averageMs")):
            count = round(total / mean) if abs(total / mean) < _MOST_CALLS else None
        if type(count) is int and 0 < count < _MOST_CALLS:
            return count
    return None


FORMAT = Format(recognises, parse)
