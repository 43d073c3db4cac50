"""The fast reader equals the plain one, and both equal the standard library's JSON."""

import json
import random
import threading
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from proftui.errors import CancelledError, InputError
from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.source import Source
from proftui.parsers.readers import json_repair
from proftui.parsers.readers.chrome_json import plain
from proftui.parsers.readers.chrome_json.fields import Fields
from proftui.parsers.readers.chrome_json.layout import Layout
from proftui.parsers.readers.chrome_json.reader import read_events
from tests.conftest import SAMPLES

QUICK = settings(
    derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
FIELDS = Fields(labels={"device": "device"}, inputs={"dims": "shapes"}, numbers={"correlation": "link", "Link": "link"})
SHUFFLED = Fields(
    labels={"op_name": "op", "provider": "provider"},
    inputs={"input_type_shape": "shapes"},
    numbers={"output_size": "bytes"},
    shuffled=True,
)
NAMES = [
    *("aten::mm", "conv1d", "conv2d", "conv12d", "卷积7", "", 'say "hi"', "back\\slash", "tab\t1", "🚀2", "한글"),
    *('},\n  {"ph": "X"}', '}, {"ph": "X", "ts": 1', '"ts": 5', "]}", '"args": {'),
]
LAYOUTS = {
    "kineto": lambda events: (
        '{"schemaVersion": 1, "traceEvents": [\n  ' + ",\n  ".join(map(dump, events)) + '\n], "z": 1}'
    ),
    "one line": lambda events: dump({"traceEvents": events}),
    "line breaks removed": lambda events: dump({"traceEvents": events}, indent=2).replace("\n", ""),
    "compact": lambda events: dump(events, separators=(",", ":")),
    "indented": lambda events: dump({"a": [{"b": 1}], "traceEvents": events}, indent=2),
    "no indent": lambda events: dump(events, indent=0),
    "sorted": lambda events: dump({"traceEvents": events}, sort_keys=True, indent=1),
    "crlf": lambda events: dump({"traceEvents": events}, indent="\t").replace("\n", "\r\n"),
    "lines": lambda events: "".join(dump(event) + "\n" for event in events),
    "leading commas": lambda events: "\ufeff[" + "\n,".join(dump(e, ensure_ascii=False) for e in events) + "]",
}


def dump(value, **style):
    """Times are written as @DIGITS@, so that no float stands between the test and the file."""
    return json.dumps(value, **style).replace('"@', "").replace('@"', "")


def random_events(rng, count):
    events = []
    for _ in range(count):
        ns = rng.choice([0, 7_300_000_000_000_000, 1_712_195_495_505_582_000]) + rng.randrange(
            10 ** rng.randrange(1, 9)
        )
        event = {"ph": rng.choice("XXXXisf"), "cat": "op", "name": rng.choice(NAMES), "pid": rng.choice([1, 22, "1"])}
        event |= {"tid": rng.randrange(3), "ts": rng.choice([f"@{Decimal(ns) / 1000:f}@", f"{Decimal(ns) / 1000:f}"])}
        if rng.random() < 0.9:
            event["dur"] = rng.choice([rng.randrange(2000), f"@{rng.randrange(10**6) / 1000:.3f}@", None, "@1e3@"])
        args = {
            "ts": 99,
            "device": rng.choice([0, 1, 10]),
            rng.choice(["correlation", "Link"]): rng.choice([rng.randrange(-5, 10**6), "17", "0x0", 1.5, "@1e3@"]),
            "nested": [{"name": 1}, {"ph": "X", "name": "inner", "ts": 2}, {"ph": "X"}],
            "dims": [[rng.randrange(1, 12) for _ in range(rng.randrange(3))] for _ in range(rng.randrange(3))],
        }
        event["args"] = {key: value for key, value in args.items() if rng.random() < 0.6}
        events.append(event)
    return events


def read(path, fields=FIELDS, **how):
    source = Source.open(str(path))
    context = LoadContext(source, jobs=2)
    events = read_events(context, Layout.of(source), fields, **how)
    rows = events.rows
    table = (
        rows.drop("signature", "inputs")
        .hstack(events.signatures[rows["signature"]])
        .hstack(events.inputs[rows["inputs"]])
    )
    return table, list(context.warnings), events.header


def nanoseconds(value):
    return None if value is None else int(Decimal(str(value).strip("@")) * 1000)


@QUICK
@given(st.integers(), st.sampled_from(sorted(LAYOUTS)), st.sampled_from([150, 700, 4000, 1 << 20]))
def test_readers_give_the_events_that_were_written(tmp_path, seed, layout, block_bytes):
    events = random_events(random.Random(seed), 30)
    (path := tmp_path / "trace").write_bytes(LAYOUTS[layout](events).encode())
    reference, warnings, _ = read(path, fast=False)
    assert not warnings
    assert reference.select("name", "pid", "ts_ns", "dur_ns", "shapes").rows() == [
        (
            event["name"],
            str(event["pid"]),
            nanoseconds(event["ts"]),
            nanoseconds(event.get("dur")),
            dump(event["args"]["dims"], separators=(",", ":")) if "dims" in event["args"] else None,
        )
        for event in events
        if event["ph"] not in "sf"
    ]
    for fast in (True, False):
        table, warnings, _ = read(path, fast=fast, block_bytes=block_bytes)
        assert (table.rows(), warnings) == (reference.rows(), [])


@QUICK
@given(st.integers(), st.sampled_from(["kineto", "one line", "indented"]), st.sampled_from([900, 1 << 20]))
def test_readers_agree_on_mutated_text(tmp_path, seed, layout, block_bytes):
    rng = random.Random(seed)
    data = bytearray(LAYOUTS[layout](random_events(rng, 25)).encode())
    for _ in range(3):
        place = rng.randrange(len(data) // 4, len(data))
        data[place : place + rng.randrange(3)] = rng.choice(
            [b'"', b",", b"\\", b"\xff", b"\n", b"nan", b"}", b"]", b""]
        )
    (path := tmp_path / "trace").write_bytes(data)
    slow, quick = (read(path, fast=fast, block_bytes=block_bytes) for fast in (False, True))
    assert (quick[0].rows(), quick[1:]) == (slow[0].rows(), slow[1:])


@QUICK
@given(st.integers(), st.sampled_from([b"\n", b""]), st.sampled_from([5000, 1 << 20]))
def test_readers_agree_on_mutated_shuffled_args(tmp_path, seed, line_break, block_bytes):
    rng, lines = random.Random(seed), (SAMPLES / "ort132-loop-subgraph.json").read_bytes().splitlines()
    data = bytearray(line_break.join([*lines[:25], *lines[-2:]]))
    for _ in range(3):
        place = rng.randrange(len(data) // 4, len(data))
        data[place : place + rng.randrange(3)] = rng.choice([b'"', b",", b"\\", b"\xff", b"7", b"x", b"}", b"]", b""])
    (path := tmp_path / "trace").write_bytes(data)
    slow, quick = (read(path, SHUFFLED, fast=fast, block_bytes=block_bytes) for fast in (False, True))
    assert (quick[0].rows(), quick[1:]) == (slow[0].rows(), slow[1:])


def random_shuffled_event(rng):
    """Wanted keys also stand in the head and in nested objects, where they must not count."""
    inner = {"op_name": "Inner", "args": {"provider": "P", "output_size": "7"}, "9": {"a": [1, 2], "b": {}}}
    args = {
        "op_name": rng.choice(["Add", "Conv2d", "Conv3d", 'a,"b', "x,", "}}", "卷积", 7, None]),
        "provider": rng.choice(["CPU", "CUDA", {"a": 1, "b": 2}]),
        "output_size": rng.choice([str(rng.randrange(10**6)), rng.randrange(99), "", None, 1.0, "@1e3@"]),
        "input_type_shape": rng.choice([[], [{"float": [rng.randrange(40), 8]}] * 2, ["a", "b"]]),
        "stats": dict(rng.sample(sorted(inner.items()), rng.randrange(4))),
        "args": {"op_name": "Nested"},
        "name": "{",
    }
    head = {"cat": "Node", "ph": "X", "name": rng.choice([*NAMES, "args"]), "ts": rng.randrange(10**7), "dur": 3}
    head |= rng.choice([{}, {}, {"op_name": "Head"}, {"other": {"a": 1, "args": {"op_name": "Other"}}}])
    return head | {"args": dict(rng.sample(sorted(args.items()), rng.randrange(len(args))))}


@QUICK
@given(st.integers(), st.sampled_from(sorted(LAYOUTS)), st.sampled_from([600, 1 << 20]), st.integers(0, 3))
def test_readers_agree_on_any_shuffled_args(tmp_path, seed, layout, block_bytes, faults):
    rng = random.Random(seed)
    data = bytearray(LAYOUTS[layout]([random_shuffled_event(rng) for _ in range(40)]).encode())
    for _ in range(faults):
        place = rng.randrange(len(data) // 4, len(data))
        data[place : place + rng.randrange(2)] = rng.choice([b'"', b",", b"{", b"}", b"[", b"]", b":", b""])
    (path := tmp_path / "trace").write_bytes(data)
    slow, quick = (read(path, SHUFFLED, fast=fast, block_bytes=block_bytes) for fast in (False, True))
    assert (quick[0].rows(), quick[1:]) == (slow[0].rows(), slow[1:])


@pytest.fixture
def read_slowly(monkeypatch):
    """Lists the events that fall back to the plain reader. Both readers give the same table, so only this shows it."""
    events = []
    add = plain.PlainReader._add
    monkeypatch.setattr(plain.PlainReader, "_add", lambda *arguments: (events.append(1), add(*arguments)))
    return events


@pytest.mark.parametrize("layout", ["kineto", "one line", "compact", "indented", "crlf", "lines"])
def test_shuffled_args_stay_on_the_fast_path_when_saved_anew(read_slowly, tmp_path, layout):
    events = json.loads((SAMPLES / "ort132-cnn-optimized.json").read_text())
    (path := tmp_path / "trace").write_text(LAYOUTS[layout](events))
    assert len(read(path, SHUFFLED, fast=True)[0]) == len(events)
    assert len(read_slowly) <= 1


@pytest.mark.parametrize("rewrite", [str, lambda t: t.replace("\n", ""), lambda t: json.dumps(json.loads(t))])
@pytest.mark.parametrize("name", ["ort132-loop-subgraph.json", "ort132-awkward-node-names.json"])
def test_shuffled_args_are_searched_to_the_same_result(tmp_path, name, rewrite):
    (path := tmp_path / "trace").write_text(rewrite((SAMPLES / name).read_text()))
    reference = read(path, SHUFFLED, fast=False)[0]
    assert reference["bytes"].drop_nulls().len() >= 8
    assert read(path, SHUFFLED, fast=True, block_bytes=9000)[0].equals(reference)


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [("}],", "},],"), ('"core": ', '"core": nan, "x": '), ('"mem_in_use_delta" : "0"', '"a" : '), ("-intra", "\\w")],
)
def test_a_fault_in_shuffled_args_is_noticed_on_the_fast_path(tmp_path, sound, damaged):
    text = (SAMPLES / "ort132-loop-subgraph.json").read_text()
    (path := tmp_path / "trace").write_text(text[:30000] + text[30000:].replace(sound, damaged, 1))
    table, warnings, _ = read(path, SHUFFLED, fast=True)
    assert [warning.count for warning in warnings] == [1]
    assert table.drop("offset").equals(read(SAMPLES / "ort132-loop-subgraph.json", SHUFFLED)[0].drop("offset"))


def test_text_right_after_a_sound_object_is_taken_alike(tmp_path):
    (path := tmp_path / "trace").write_text(
        "[" + '{"ts": 1, "ph": "X"}name": "a"},\n'.join(['{"ph": "i"},\n' * 3] * 2) + "]"
    )
    slow, quick = (read(path, fast=fast) for fast in (False, True))
    assert slow[1] and (quick[0].rows(), quick[1]) == (slow[0].rows(), slow[1])


@pytest.mark.parametrize("sound", [b"-intra", b"_kernel_time", b'"output_size" : "'])
def test_bytes_that_are_not_utf8_amid_shuffled_args(tmp_path, sound):
    text = (SAMPLES / "ort132-loop-subgraph.json").read_bytes()
    (path := tmp_path / "trace").write_bytes(text[:30000] + text[30000:].replace(sound, sound + b"\xff", 1))
    (table, warnings, _), (reference, expected, _) = (read(path, SHUFFLED, fast=fast) for fast in (True, False))
    assert "not valid Unicode" in warnings[0].message
    assert (table.rows(), warnings) == (reference.rows(), expected)


@pytest.mark.parametrize(
    ("name", "fields"), [("torch213-cnn-cpu.json.gz", FIELDS), ("ort132-cnn-optimized.json", SHUFFLED)]
)
@pytest.mark.parametrize("line_break", [b"\n", b"\r\n", b""])
def test_the_fast_reader_leaves_next_to_nothing_of_a_real_trace(read_slowly, tmp_path, name, fields, line_break):
    (path := tmp_path / "trace").write_bytes(Source.open(str(SAMPLES / name)).head.replace(b"\n", line_break))
    assert len(read(path, fields, fast=True, block_bytes=100_000)[0]) > 60
    assert len(read_slowly) <= 1  # the last event shares its piece with the file's tail


@pytest.mark.parametrize("layout", ["kineto", "compact", "lines"])
def test_short_events_with_empty_args_stay_on_the_fast_path(read_slowly, tmp_path, layout):
    events = [{"ph": "X", "name": "a" * (place % 9), "ts": place, "args": {}} for place in range(200)]
    (path := tmp_path / "trace").write_text(LAYOUTS[layout](events))
    assert read(path, fast=True)[0]["ts_ns"].to_list() == [1000 * place for place in range(200)]
    assert len(read_slowly) <= 1


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.glob("damaged/[ka]*.json*")))
@pytest.mark.parametrize("block_bytes", [97, 1 << 20])
def test_each_kind_of_fault_is_mended_alike_wherever_blocks_end(name, block_bytes):
    reference = read(SAMPLES / "damaged" / name, fast=False)
    table, warnings, header = read(SAMPLES / "damaged" / name, fast=True, block_bytes=block_bytes)
    assert (table.rows(), warnings, header) == (reference[0].rows(), *reference[1:])


@pytest.mark.parametrize("name", ["torch213-cnn-cpu.json.gz", "ort132-loop-subgraph.json"])
def test_an_offset_leads_back_to_its_event(name):
    table, source = read(SAMPLES / name)[0], Source.open(str(SAMPLES / name))
    for offset, title in table.select("offset", "name").reverse().gather_every(7).rows():
        assert json_repair.scan(source.read_at(offset, 1 << 16)).value()["name"] == title


@QUICK
@given(st.lists(st.sampled_from([r"\ud83d", r"\ude80", r"\uD800", r"\ud55c", r"\u00e9", "é", "7"]), max_size=4))
def test_readers_agree_on_surrogates_whole_or_halved(tmp_path, escapes):
    (path := tmp_path / "trace").write_text(
        "[" + f'{{"ph": "X", "name": "{"".join(escapes)}", "ts": 1}},\n' * 9 + "{}]"
    )
    slow, quick = (read(path, fast=fast) for fast in (False, True))
    assert (quick[0].rows(), quick[1]) == (slow[0].rows(), slow[1])


@QUICK
@given(st.text("a1é卷🚀", max_size=6), st.permutations(["cat", "name", "ph", "ts", "dur"]))
def test_shuffled_args_after_any_name_and_any_key(tmp_path, name, order):
    fields = {"cat": "Node", "name": name, "ph": "X", "ts": 123456, "dur": 987654}
    event = json.dumps({key: fields[key] for key in order} | {"args": {"op_name": "Add"}}, ensure_ascii=False)
    (path := tmp_path / "trace").write_text("[\n" + ",\n".join([event] * 9) + "\n]")
    table, warnings, _ = read(path, SHUFFLED, fast=True)
    assert (table["name", "ts_ns", "dur_ns"].rows(), warnings) == ([(name, 123456000, 987654000)] * 9, [])


@QUICK
@given(st.lists(st.integers(0, 1000 << 43) | st.integers(1000 << 42, 1000 << 44), min_size=3, max_size=9))
def test_times_on_either_side_of_what_a_float_holds_are_exact(tmp_path, times):
    events = [{"ph": "X", "ts": f"@{Decimal(ns) / 1000:f}@"} for ns in times]
    (path := tmp_path / "trace").write_text(LAYOUTS["kineto"](events))
    assert [read(path, fast=fast)[0]["ts_ns"].to_list() for fast in (False, True)] == [times] * 2


def test_a_header_longer_than_the_first_block(tmp_path):
    (path := tmp_path / "trace").write_text(
        json.dumps({"notes": "x" * (2 << 20), "traceEvents": [{"ph": "X", "ts": 1}]})
    )
    assert read(path, block_bytes=1 << 16)[0]["ts_ns"].to_list() == [1000]


@pytest.mark.parametrize("fast", [False, True])
def test_nesting_has_a_limit(tmp_path, fast):
    path = tmp_path / "trace"
    for depth in (400, 600, 100_000):
        path.write_text(
            '[{"ph": "X"},\n{"ph": "X", "args": {"dims": ' + "[" * depth + "]" * depth + '}},\n{"ph": "X"}]'
        )
        if depth < 500:
            assert len(read(path, fast=fast)[0]) == 3
        else:
            with pytest.raises(InputError, match="500 deep"):
                read(path, fast=fast)


def test_an_event_has_a_limit(tmp_path):
    (path := tmp_path / "trace").write_text('[{"ph": "X"},\n{"ph": "X", "name": "' + "x" * (80 << 20) + '"}]')
    with pytest.raises(InputError, match="over 64 MB"):
        read(path)


@pytest.mark.parametrize("jobs", [1, 4])
def test_a_load_that_is_stopped_reads_no_further_and_leaves_no_thread(jobs):
    source, reports = Source.open(str(SAMPLES / "ort132-loop-subgraph.json")), []

    def progress(done, size):
        reports.append(done)
        if len(reports) == 5:
            raise CancelledError

    with pytest.raises(CancelledError):
        read_events(LoadContext(source, jobs, progress), Layout.of(source), SHUFFLED, block_bytes=2000)
    assert reports == [2000, 4000, 6000, 8000, 10_000]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("proftui-read")]


@QUICK
@given(st.integers(), st.sampled_from(sorted(LAYOUTS)), st.sampled_from([700, 4000]))
def test_rows_that_are_kept_in_bulk_are_the_same_rows(tmp_path, monkeypatch, seed, layout, block_bytes):
    rng = random.Random(seed)
    odd = [[[0, 10], []], [[-1]], [[1.5e3]], [[10**19]], ["a b", 'é"'], 7, None, {"k": [1]}]
    events = random_events(rng, 60)
    for event in events:
        if isinstance(event.get("args"), dict):
            event["args"]["dims"] = rng.choice([[[rng.randrange(30), 64]], rng.choice(odd)])
    path = tmp_path / "trace.json"
    path.write_bytes(LAYOUTS[layout](events).encode())
    expected, expected_warnings, _ = read(path, fast=False)
    with monkeypatch.context() as patch:
        patch.setattr("proftui.parsers.readers.chrome_json.fast.reader._MANY_INPUTS", 1)
        patch.setattr("proftui.parsers.readers.chrome_json.interning._MANY_ROWS", 3)
        for fast in (False, True, None):
            table, warnings, _ = read(path, fast=fast, block_bytes=block_bytes)
            assert table.equals(expected)
            assert warnings == expected_warnings
