"""The JSON formats other than Kineto and ONNX Runtime. Figures are worked out from the samples' text."""

import gzip
import json
import random
import re
from pathlib import Path

import polars as pl
import pytest

from proftui.errors import InputError
from proftui.parsers.formats.nvidia.trtexec import op_type_of
from proftui.parsers.formats.xla import jax
from proftui.parsers.load import load_trace
from proftui.parsers.readers import json_records, json_repair
from proftui.parsers.readers.chrome_json import begin_end

SAMPLES = Path(__file__).parents[1] / "samples"
PROFILERS = {
    "autograd-cuda": "PyTorch autograd",
    "rocprof-hip-trace": "rocprof",
    "rocprofv3-runtime-trace": "rocprofv3",
    "trtexec-profile": "trtexec",
    "tensorflow-gpu": "TensorFlow",
    "jax-gpu": "JAX/XLA",
    "jax-tpu": "JAX/XLA",
    "chrome-pairs": "Chrome trace",
}


def text_of(sample):
    return (SAMPLES / "constructed" / f"{sample}.json").read_text()


@pytest.fixture
def load(tmp_path):
    def load(content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / "nameless"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_trace(str(path), use_cache=False)

    return load


def spans(trace, *columns, table="spans"):
    events = getattr(trace, table)
    return events.hstack(trace.ops[events["op"]]).select(columns).rows()


def work(trace, *columns):
    owners = trace.ops["name"].gather(trace.spans["op"].gather(trace.device_events["owner"]))
    named = trace.device_events.hstack(trace.kernels[trace.device_events["kernel"]]).with_columns(owner=owners)
    return named.sort("start_ns", "dur_ns").select(columns).rows()


def warnings(trace):
    return "\n".join(map(str, trace.warnings))


def half(phase, ts, name=None, **more):
    return {"ph": phase, "ts": ts, "pid": 1, "tid": 1, **({"name": name} if name else {}), **more}


@pytest.mark.parametrize(("sample", "profiler"), PROFILERS.items())
def test_a_sample_is_known_by_content_in_any_layout(load, sample, profiler):
    text = text_of(sample)
    document = json.loads(text)
    seen = []
    for content in (text, document, json.dumps(document, indent=2), gzip.compress(text.encode())):
        trace = load(content)
        assert (trace.metadata.profiler, warnings(trace)) == (profiler, "")
        seen.append((spans(trace, "name", "start_ns", "self_ns"), work(trace, "name", "dur_ns", "owner")))
    assert all(each == seen[0] for each in seen)


@pytest.mark.parametrize("sample", PROFILERS)
def test_an_offset_leads_back_to_its_event(load, sample):
    trace = load(text_of(sample))
    for offset in (*trace.spans["offset"], *trace.device_events["offset"]):
        assert {"ts", "timeMs", "start_timestamp"} & json_repair.scan(
            trace.source.read_at(offset, 1 << 16)
        ).value().keys()


def mutate(text, rng):
    start = rng.randrange(len(text))
    match rng.randrange(4):
        case 0:
            return text[:start]
        case 1:
            return text[:start] + text[start + rng.choice([1, 1, 5, 80]) :]
        case 2:
            return text[:start] + bytes([rng.choice(b'{}[]",:\\-9\0\xff')]) + text[start + 1 :]
    odd = [b"null", b"[]", b"{}", b'""', b"true", b"-1", b"0", b"1e308", b"0.5", b'"x"', b"9" * 19, b"nan"]
    for _ in range(rng.choice([1, 3, 20])):
        value = rng.choice(list(re.finditer(rb'(?<=:) ?("[^"]*"|[-\d.]+)', text)) or [re.match(b"", text)])
        text = text[: value.start()] + rng.choice(odd) + text[value.end() :]
    return text


@pytest.mark.parametrize("sample", PROFILERS)
def test_damage_gives_a_trace_or_a_refusal(load, sample):
    rng, text = random.Random(sample), text_of(sample).encode()
    for _ in range(25):
        try:
            trace = load(mutate(text, rng))
        except InputError:
            continue
        assert (trace.spans["self_ns"] >= 0).all()


@pytest.mark.parametrize("sample", ["rocprofv3-runtime-trace", "chrome-pairs"])
def test_bytes_that_are_not_utf8_lose_no_event(load, sample):
    text = text_of(sample).encode()
    trace = load(text.replace(b"epoch", b"ep\xffch").replace(b"request", b"requ\xffst"))
    assert trace.stack_frames["dur_ns"].equals(load(text).stack_frames["dur_ns"])
    assert "not valid Unicode" in warnings(trace)


@pytest.mark.parametrize("sample", PROFILERS)
def test_a_cut_is_never_silent(load, sample):
    text = text_of(sample).rstrip()
    for end in range(len(text) - 4, 0, -len(text) // 12):
        try:
            assert "cut short" in warnings(load(text[:end]))
        except InputError:
            continue


class TestAutograd:
    def test_timers_give_each_operator_its_own_device_time(self, load):
        trace = load(text_of("autograd-cuda"))
        owners = trace.ops["name"].gather(trace.spans["op"].gather(trace.op_device_times["owner"]))
        assert dict(trace.op_device_times.group_by(owners).agg(pl.sum("dur_ns")).rows()) == {
            "ProfilerStep*": (400 - 150 - 50 + 200 - 110) * 1000,
            "aten::linear": 150_000 - 120_500,
            "aten::addmm": 120_500 + 110_000,
            "aten::relu": 50_000,
        }
        assert trace.device_events.is_empty()

    def test_steps_are_runs_once_and_a_like_named_child_merges(self, load):
        trace = load(text_of("autograd-cuda"))
        assert trace.runs.select("name", "dur_ns").rows() == [
            ("ProfilerStep#3", 200_000),
            ("ProfilerStep#4", 100_000),
        ]
        assert spans(trace, "kind", "name", "calls", "self_ns")[:5] == [
            ("annotation", "ProfilerStep*", 1, 110_000),
            ("operator", "aten::linear", 1, 20_000),
            ("operator", "aten::addmm", 1, 40_000),
            ("operator", "aten::relu", 1, 30_000),
            ("operator", "aten::relu", 0, 0),
        ]

    def test_a_key_that_lacks_a_quote(self, load):
        trace = load((SAMPLES / "damaged/autograd-missing-quote-on-key.json").read_bytes())
        assert trace.op_device_times["dur_ns"].to_list() == [212_500, 18_750, 205_125]
        assert "lacks a quote" in warnings(trace)


@pytest.mark.parametrize(
    ("sample", "range_name", "copy", "devices"),
    [
        ("rocprof-hip-trace", "forward", "CopyHostToDevice", [1, 1, 1]),
        ("rocprofv3-runtime-trace", 'layer "one" {a]', "MEMORY_COPY_HOST_TO_DEVICE", [2, 1, 2]),
    ],
)
def test_both_rocprofs_tell_the_same_program_to_the_nanosecond(load, sample, range_name, copy, devices):
    trace = load(text_of(sample))
    assert spans(trace, "kind", "name", "start_ns", "self_ns") == [
        ("annotation", range_name, 0, 30_000 - 3200 - 4100),
        ("runtime", "hipMemcpyAsync", 1000, 3200),
        ("runtime", "hipLaunchKernel", 5000, 4100),
        ("runtime", "hipLaunchKernel", 40_000, 3500),
    ]
    assert spans(trace, "kind", "name", "dur_ns", table="stack_frames") == [("async", "epoch", 89_500)]
    assert work(trace, "name", "is_memory", "start_ns", "dur_ns") == [
        (copy, True, 4000, 2750),
        ("gemm(float*, int)", False, 10_000, 42_345),
        ("relu" if "v3" in sample else "relu(float*)", False, 53_000, 900),
    ]
    assert work(trace, "launch")[1:] == [(2,), (3,)]
    assert [device for (device,) in work(trace, "device")] == devices


class TestRocprof:
    def test_a_kernel_that_hip_and_hsa_both_recorded_counts_once(self, load):
        document = json.loads(text_of("rocprof-hip-trace"))
        args = {"gpu-id": "1", "BeginNs": "5000000010000", "EndNs": "5000000052345", "DurationNs": "42345"}
        document["traceEvents"].append({"ph": "X", "name": "gemm.kd", "pid": 7, "tid": 0, "args": args})
        trace = load(document)
        assert trace.device_events["dur_ns"].sum() == 2750 + 42_345 + 900
        assert "twice" in warnings(trace)

    def test_kernels_on_two_queues_are_not_linked_by_a_guess(self, load):
        before, _, after = text_of("rocprof-hip-trace").partition('"queue-id":"0",\n    "Name":"relu')
        assert load(before + '"queue-id":"3","Name":"relu' + after).device_events["launch"].null_count() == 3


class TestRocprofv3:
    text = text_of("rocprofv3-runtime-trace")

    def test_devices_streams_and_bytes(self, load):
        trace = load(self.text)
        assert [(device.id, device.name) for device in trace.metadata.devices] == [
            (1, "AMD Instinct MI300X"),
            (2, "AMD Instinct MI300X"),
        ]
        assert work(trace, "stream", "bytes", "launch") == [(None, 4096, 1), (5, None, 2), (5, None, 3)]

    @pytest.mark.parametrize("size", [7, 300])
    def test_chunks_may_end_anywhere(self, load, monkeypatch, size):
        whole = load(self.text)
        monkeypatch.setattr(json_records, "CHUNK_BYTES", size)
        trace = load(self.text)
        assert (
            trace.spans.equals(whole.spans) and trace.device_events.equals(whole.device_events) and not trace.warnings
        )

    def test_each_process_has_its_own_names_and_correlations(self, load):
        (first,) = json.loads(self.text)["rocprofiler-sdk-tool"]
        second = json.loads(json.dumps(first).replace('"pid": 70', '"pid": 80').replace('"relu"', '"tanh"'))
        trace = load({"rocprofiler-sdk-tool": [first, second]})
        pids = trace.threads["pid"].gather(trace.spans["thread"].gather(trace.device_events["launch"]))
        names = trace.kernels["name"].gather(trace.device_events["kernel"])
        assert {("relu", "70"), ("tanh", "80")} <= set(zip(names, pids, strict=True))

    @pytest.mark.parametrize("damaged", ['dispatch_id":3', '"dispatch_id":{3'])
    def test_a_damaged_record_is_lost_alone(self, load, damaged):
        trace = load(self.text.replace('"dispatch_id":3', damaged))
        assert work(trace, "dur_ns") == [(2750,), (900,)]
        assert len(trace.spans) == 4
        assert "beyond mending" in warnings(trace)

    def test_a_cut_keeps_the_whole_records(self, load):
        trace = load(self.text[: self.text.index('"dispatch_id":4')])
        assert work(trace, "name", "dur_ns") == [("gemm(float*, int)", 42_345)]
        assert "cut short" in warnings(trace)

    def test_counters_alone_give_the_dispatches(self, load):
        document = json.loads(self.text)
        (process,) = document["rocprofiler-sdk-tool"]
        process["callback_records"]["counter_collection"] = [
            {"dispatch_data": dispatch, "records": [{"counter_id": {"handle": 1}, "value": 2.0}]}
            for dispatch in process["buffer_records"]["kernel_dispatch"]
        ]
        process["buffer_records"] = {"kernel_dispatch": []}
        trace = load(document)
        assert work(trace, "dur_ns") == [(42_345,), (900,)]
        assert "counters" in warnings(trace)


class TestTrtexec:
    def test_layers_are_sums_over_the_iterations(self, load):
        trace = load(text_of("trtexec-profile"))
        assert spans(trace, "op_type", "calls", "self_ns") == [
            ("Reformat", 50, 1_500_000),
            ("Conv + Relu", 50, 12_250_000),
            ("Conv + Relu", 50, 7_750_000),
            ("Myelin", 50, 3_500_000),
        ]
        assert set(spans(trace, "provider", "start_ns")) == {("TensorRT", None)}
        assert trace.metadata.has_named_nodes

    def test_a_missing_count_follows_from_the_times(self, load):
        assert load(json.loads(text_of("trtexec-profile"))[1:]).spans["calls"].to_list() == [50] * 4

    def test_an_unescaped_quote_in_a_name(self, load):
        trace = load(text_of("trtexec-profile").replace("block.1", 'block["a"]'))
        assert spans(trace, "name")[2] == ('/block["a"]/Conv + /block["a"]/Relu',)
        assert "quote" in warnings(trace)

    @pytest.mark.parametrize(
        "document", [[{"startEnqMs": 0.1, "computeMs": 2.5}], {"Layers": ["Conv_0"]}, [{"count": 0}]]
    )
    def test_other_exports_are_refused_with_the_remedy(self, load, document):
        with pytest.raises(InputError, match="--exportProfile"):
            load(document)

    @pytest.mark.parametrize(
        ("layer", "op_type"),
        [
            ("Conv_5 + Add_6 + Relu_7", "Conv + Add + Relu"),
            ("/a/cv1/Conv || /a/cv2/Conv", "Conv"),
            ("Conv_3 + PWN(PWN(Sigmoid_4), PWN((Unnamed Layer* 7) [Constant] + Mul_5))", "Conv + PointWise"),
            ("fc.weight + /fc/QuantizeLinear_1 + /fc/Gemm", "QuantizeLinear + Gemm"),
            ("(Unnamed Layer* 12) [Shuffle]", "Shuffle"),
            ("[CONVOLUTION]-[aten_ops.convolution.default]-[/conv1/convolution]", "Convolution"),
            ("/attn/MatMul_1_myl0_14", "MatMul"),
            ("__myl_MulAddTan_myl0_3", "Myelin"),
            ("node_conv2d_3", "conv2d"),
            ("Conv_0 input reformatter 0", "Reformat"),
            ("1234", "(unknown)"),
        ],
    )
    def test_a_type_follows_from_the_name(self, layer, op_type):
        assert op_type_of(layer) == op_type


class TestTensorFlow:
    events = json.loads(text_of("tensorflow-gpu"))["traceEvents"]

    def test_nodes_count_once(self, load):
        assert spans(load(self.events), "name", "op_type", "provider", "self_ns") == [
            ("dense/MatMul", "MatMul", "GPU", 30_000),
            ("dense/Relu", "Relu", "GPU", 8000),
            ("next", "IteratorGetNext", "CPU", 9000),
        ]

    @pytest.mark.parametrize("left_out", [(), (5, 9), (7, 11)], ids=["both", "streams", "digests"])
    def test_work_counts_once_and_belongs_to_its_node(self, load, left_out):
        trace = load([event for event in self.events if event["pid"] not in left_out])
        assert work(trace, "name", "is_memory", "device", "dur_ns", "owner") == [
            ("MEMCPYHtoD", True, 1, 4000, None),
            ("MatMul", False, 1, 100_000, "dense/MatMul"),
            ("MatMul", False, 1, 20_000, "dense/MatMul"),
            ("Relu", False, 1, 6000, "dense/Relu"),
        ]

    def test_nodes_that_share_a_lane_do_not_nest(self, load):
        trace = load([{**event, "tid": 0} for event in self.events])
        assert sorted(trace.spans["self_ns"]) == [8000, 9000, 30_000]


class TestJax:
    def test_a_recorded_cpu_trace(self, load):
        trace = load((SAMPLES / "jax-cpu.trace.json.gz").read_bytes())
        operators = [row[1:] for row in spans(trace, "kind", "name", "self_ns") if row[0] == "operator"]
        assert operators == [("ynn_fusion", 117_295), ("ynn_fusion", 32_749)]
        assert trace.runs.select("name", "dur_ns").rows() == [("train 0", 408_429), ("train 1", 63_224)]
        assert set(spans(trace, "kind", table="stack_frames")) == {("python",)}
        assert trace.device_events.is_empty() and not trace.warnings

    def test_a_gpu_gives_its_streams(self, load):
        trace = load(text_of("jax-gpu"))
        assert work(trace, "name", "is_memory", "device", "stream", "dur_ns", "owner", "run") == [
            ("MemcpyH2D", True, 1, 14, 2500, "MemcpyH2D", 0),
            ("loop_add_fusion", False, 1, 13, 40_125, "loop_add_fusion", 0),
            ("gemm", False, 1, 13, 20_000, "cuGraphLaunch", 0),
            ("loop_add_fusion", False, 1, 13, 5000, "cuGraphLaunch", 0),
        ]
        assert spans(trace, "kind", "op_type") == [
            ("annotation", "train"),
            ("runtime", "MemcpyH2D"),
            ("runtime", "loop_add_fusion"),
            ("runtime", "cuGraphLaunch"),
        ]
        assert trace.ops["name"][trace.device_events["op"]].to_list() == [None, "fusion.3", "dot.1", "fusion.3"]
        assert trace.runs["name"].to_list() == ["train 0"]

    def test_a_tpu_gives_its_innermost_operations(self, load):
        assert work(load(text_of("jax-tpu")), "name", "dur_ns") == [
            ("marker.1", 0),
            ("copy.1", 5000),
            ("fusion.7", 45_000),
            ("fusion.7", 47_000),
        ]

    def test_the_export_cap(self, load, monkeypatch):
        monkeypatch.setattr(jax, "_EVENT_CAPS", (8,))
        assert "cap of 8 events" in warnings(load(text_of("jax-tpu")))


class TestChrome:
    def test_pairs_nest_with_whole_events(self, load):
        trace = load(text_of("chrome-pairs"))
        labels = trace.threads["label"].gather(trace.spans["thread"])
        assert sorted(zip(spans(trace, "name", "dur_ns", "self_ns"), labels, strict=True)) == [
            (("fetch", 20_000, 20_000), "worker"),
            (("hash", 20_000, 20_000), None),
            (("load", 100_000, 49_500), None),
            (("parse", 30_500, 30_500), None),
        ]

    @pytest.mark.parametrize("size", [50, 1 << 20])
    def test_async_events_pair_by_id_across_threads(self, load, monkeypatch, size):
        monkeypatch.setattr(begin_end, "_CHUNK_BYTES", size)
        trace = load(text_of("chrome-pairs"))
        assert spans(trace, "kind", "dur_ns", table="stack_frames") == [("async", 30_000), ("async", 90_000)]

    def test_named_ends_keep_a_lost_one_from_shifting_the_rest(self, load):
        trace = load([half("B", 1, "outer"), half("B", 2, "lost"), half("E", 9, "outer")])
        assert spans(trace, "name", "dur_ns") == [("outer", 8000)]
        assert "never ends was left out (once" in warnings(trace)

    def test_pairing_equals_a_stack(self, load):
        rng, stacks, events, expected, strays = random.Random(1), {1: [], 2: [], 3: []}, [], [], 0
        for time in range(1, 600):
            stack = stacks[tid := rng.randint(1, 3)]
            if rng.random() < 0.5:
                stack.append(time)
                events.append(half("B", time, f"at {time}", tid=tid))
                continue
            events.append(half("E", time, tid=tid))
            if stack:
                expected.append((f"at {stack[-1]}", (time - stack.pop()) * 1000))
            else:
                strays += 1
        rng.shuffle(events)
        trace = load(events)
        assert sorted(spans(trace, "name", "dur_ns")) == sorted(expected)
        assert [warning.count for warning in trace.warnings] == [sum(map(len, stacks.values())), strays]

    def test_instants_alone_are_refused(self, load):
        with pytest.raises(InputError, match="no timed events"):
            load([half("i", 1, "tick")])
