"""Each finding on a trace that has the problem and on one that has not."""

import pytest

from proftui import TraceWarning
from tests.conftest import CASES, CONSTRUCTED, load
from tests.support.builder import A100, PID, Kineto, Ort

HALF_GEMM, FLOAT_GEMM = "ampere_fp16_s16816gemm_fp16_128x128_tn", "ampere_sgemm_128x64_tn"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


class Summary:
    def __init__(self, path, query="", **options):
        self.report = load(path, cache=False, **options)
        self.rows = self.report.view("summary", query).to_dicts()
        self.sentences = [row["finding"] for row in self.rows]

    def has(self, words):
        return any(words in sentence for sentence in self.sentences)

    @property
    def finds_nothing(self):
        return len(self.sentences) == 1 and self.has("The limit is")

    def follow(self, words):
        """The one finding with these words, and the rows that Enter opens."""
        found = [row for row in self.rows if words in row["finding"]]
        assert len(found) == 1, self.sentences
        return found[0], self.report.view(found[0]["view"], found[0]["query"])


@pytest.fixture
def summary(tmp_path):
    return lambda trace, *query, **options: Summary(trace.write(tmp_path / "trace.json"), *query, **options)


def launch(trace, time, length, name=HALF_GEMM, *, starts=None, op="aten::mm", shapes=None, **options):
    """An operator at `time`, whose kernel starts 5 us later unless told otherwise."""
    start = time + 5 if starts is None else starts
    return trace.op(op, time, 4, shapes).kernel(name, start, length, time + 1, **options)


def busy(name=HALF_GEMM, device=A100, **options):
    """Ten kernels of 1 ms, back to back from 5 us on, all launched at the start."""
    trace = Kineto(device=device)
    for number in range(10):
        launch(trace, 10 * number, 1000, name, starts=5 + 1000 * number, **options)
    return trace


def then(trace, length, name, **options):
    """Add work that follows that of `busy`."""
    return launch(trace, 200, length, name, starts=10_005, **options)


def stalling(host, kind="annotation", name=HALF_GEMM):
    """Four steps of 10 ms, each of which spends 4 ms in `host`, and then waits for 6 ms of work."""
    trace = Kineto()
    for number in range(4):
        start = 10_000 * number
        getattr(trace.step(number, start, 10_000), kind)(host, start + 5, 3980)
        launch(trace, start + 3990, 6000, name).call("cudaStreamSynchronize", start + 3996, 6001)
    return trace


def test_where_nothing_fires_it_says_the_limit_and_what_was_not_checked(summary):
    (row,) = summary(busy()).rows
    assert row["finding"].startswith("The limit is GPU kernels")
    assert HALF_GEMM in row["evidence"] and "record_shapes=True" in row["advice"] and row["stake_us"] is None
    assert summary(busy(), "t=nothing").sentences == ["Nothing matches the query."]
    assert "idle time" in Summary(CONSTRUCTED / "trtexec-profile.json").rows[0]["advice"]
    (row,) = summary(Kineto().op("aten::cudnn_convolution", 0, 5)).rows
    assert "kernels were not recorded" in row["advice"] and "ProfilerActivity.CUDA" in row["advice"]


def test_the_data_loader_is_one_finding(summary):
    found = summary(stalling(LOADER))
    finding, fetches = found.follow("The DataLoader takes 40% of a run, and the GPU waits for it.")
    assert finding["stake_us"] == fetches["total_us"].sum() == 4 * 3980 and len(found.rows) == 1
    assert summary(busy().annotation(LOADER, 200, 9000)).finds_nothing


def test_a_stake_is_no_more_than_there_is_to_win(summary):
    trace = Kineto()
    for number in range(6):  # the loader takes 8 ms, and the device works for 6 of those
        trace.step(number, 8000 * number, 8000).annotation(LOADER, 8000 * number + 10, 7980)
        launch(trace, 8000 * number, 6000)
    assert summary(trace).follow("DataLoader")[0]["stake_us"] == pytest.approx(6 * 2000, rel=0.01)


def test_time_outside_operators_is_named(summary):
    finding, _ = summary(stalling("log metrics")).follow("outside any operator, in log metrics, and the GPU waits")
    assert finding["stake_us"] == pytest.approx(16_000, rel=0.01)
    finding, tree = summary(stalling("train.py(9): save", "frame")).follow("in train.py(9): save")
    assert "train.py(9): save" in tree["name"] and "inflates host time" in finding["evidence"]


def test_time_outside_operators_is_not_all_put_down_to_a_range_with_half_of_it(summary):
    trace = Kineto().step(0, 0, 11_000).annotation("load", 0, 5500).op("aten::mm", 5500, 1000)
    finding, _ = summary(trace.annotation("log", 6500, 4500)).follow("91% of a run is spent outside any operator.")
    assert "55% is in load and 45% is in log." in finding["evidence"]


def test_work_in_a_thread_pool_is_not_called_untraced(summary, cli, tmp_path):
    trace = Kineto().step(0, 0, 10_000).op("aten::empty", 0, 500).op("aten::mm", 1000, 9000, tid=PID + 1)
    found = summary(trace)
    assert found.sentences == ["For 90% of a run, only other threads run operators."]
    assert "outside operators 5.0%, other threads 90%" in cli(tmp_path / "trace.json").out
    with pytest.warns(TraceWarning, match="follows only one"):
        assert found.report.view("run", "t=aten::mm", what_if=2)["predicted_us"].to_list() == [None]


def test_python_that_waits_for_results_is_not_told_to_be_cheaper(summary):
    found = summary(stalling("api.py:3154 block_until_ready", "frame"))
    assert found.follow("Python waits for results")[0]["stake_us"] is None and not found.has("outside any operator")


@pytest.mark.parametrize(
    ("lengths", "slows"),
    [
        (range(1000, 2200, 40), True),
        (range(1000, 2200, 100), False),
        ([1000] * 17 + [2000] * 13, False),
        ([1000, 2000] * 15, False),
    ],
)
def test_runs_that_get_slower(summary, lengths, slows):
    trace, time = Kineto(), 0
    for number, length in enumerate(lengths):
        trace.step(number, time, length).op("aten::mm", time, 900).op("aten::cat", time + 900, length - 900)
        time += length
    found = summary(trace)
    assert found.has("slower and slower") == slows and found.has("The limit is")
    assert any("aten::cat grows most, by 800.0 us a run" in row["evidence"] for row in found.rows) == slows


def test_a_run_that_recompiles_keeps_its_inputs_and_is_told_once(summary):
    trace, time = Kineto(), 0
    for number in range(8):
        extra, shapes = 50_000 * (number == 4), [[8 + number // 4, 8], [8, 8]]
        trace.step(number, time, 1000 + extra).op("aten::mm", time + extra + 1, 998, shapes)
        if extra:
            trace.annotation("_compile.compile_inner (dynamo_timed)", time, extra).op("aten::linear", time, 9, shapes)
        time += 1000 + extra
    found = summary(trace)
    assert found.report.view("run")["shapes", "note"].row(4) == ("[[9,8],[8,8]]", "slow outlier")
    assert len(found.sentences) == 1 and found.has("Compiling takes")


def test_the_longest_slow_call_counts_what_it_calls(summary):
    trace = busy().op("aten::empty", 11_000, 90_000).call("cudaDeviceGetStreamPriorityRange", 11_001, 85_000)
    finding, rows = summary(trace.call("cudaFree", 102_000, 10_000)).follow("Slow first calls")
    assert "the longest is aten::empty, with 90.0 ms" in finding["evidence"] and rows["total_us"].sum() == 100_000


def test_recompiling(summary):
    finding, _ = summary(stalling("_compile.compile_inner (dynamo_timed)")).follow("Recompiling takes 40%")
    assert "4 of 4 runs" in finding["evidence"]


def test_a_host_that_is_blocked_while_the_gpu_idles_is_not_told_to_hurry(summary):
    found = summary(stalling("cudaEventSynchronize", "call"))
    assert found.follow("the host waits for something that this trace lacks")[0]["stake_us"] is None
    assert len(found.rows) == 1


def test_slow_first_calls_are_called_that(summary):
    trace = Kineto().op("aten::mm", 0, 9000).call("cudaFree", 10, 8000)
    finding, calls = summary(launch(trace, 9100, 1000)).follow("Slow first calls take")
    assert "Inside one, cudaFree takes 8.00 ms" in finding["evidence"] and "warm-up" in finding["advice"]
    assert calls["total_us"].max() == 9000
    assert summary(stalling("cudaMalloc", "call")).has("Slow calls that allocate take 40%")


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_host_that_launches_too_slowly(summary, is_compiled):
    trace = Kineto().step(0, 0, 1000)
    for number in range(20):
        launch(trace, 50 * number, 5, op="triton_poi_fused_0" if is_compiled else "aten::mm")
    found = summary(trace)
    finding, _ = found.follow("The GPU idles for 90% of a run, waiting for the host to launch work.")
    assert len(found.rows) == 1 and ("torch.compile" in finding["advice"]) != is_compiled


def test_tiny_kernels_that_keep_the_gpu_busy_are_fine(summary):
    trace = Kineto()
    for number in range(40):
        launch(trace, 5 * number, 5)
    assert summary(trace).finds_nothing


@pytest.mark.parametrize(("gap_us", "words"), [(3, "one queued kernel to the next"), (900, "this trace lacks")])
def test_idling_with_work_queued_is_not_put_down_to_the_host(summary, gap_us, words):
    trace = Kineto()
    for number in range(100):
        launch(trace, 5 * number, 5, starts=5 + (5 + gap_us) * number)
    found = summary(trace)
    assert len(found.follow(words)[1]) and len(found.rows) == 1


def test_idling_without_host_events_has_no_cause(summary):
    trace = Kineto()
    for number in range(10):
        trace.kernel(HALF_GEMM, 100 * number, 50)
    finding, gaps = summary(trace).follow("No recorded work runs on the GPU for 47%")
    assert gaps["total_us"].sum() == 450 and "Record the host's calls" in finding["advice"]


def test_blocking_calls(summary):
    trace = Kineto()
    for number in range(20):
        launch(trace, 1080 * number, 1000).call("cudaStreamSynchronize", 1080 * number + 10, 997)
    finding, calls = summary(trace).follow("Blocking calls")
    assert finding["stake_us"] == pytest.approx(19 * 80, rel=0.05) and len(calls) == 20
    assert summary(busy().call("cudaDeviceSynchronize", 200, 9810)).finds_nothing


def test_pageable_copies(summary):
    name = "Memcpy HtoD (Pageable -> Device)"
    finding, kernels = summary(then(busy(), 2000, name, cat="gpu_memcpy", bytes=8_000_000)).follow(
        "Pageable copies are 17%"
    )
    assert finding["stake_us"] == 1000 and "8.0 MB" in finding["evidence"] and kernels["name"].to_list() == [name]


def test_copies_count_only_on_the_path(summary):
    name = "Memcpy HtoD (Pinned -> Device)"
    finding, kernels = summary(then(busy(), 10_000, name, cat="gpu_memcpy")).follow("Copies and memsets take 50%")
    assert finding["stake_us"] == kernels["total_us"].item() == 10_000
    assert summary(launch(busy(), 200, 9000, name, stream=8, cat="gpu_memcpy")).finds_nothing


def test_a_runs_own_copies_want_io_binding():
    finding, copies = Summary(CASES / "ort-cuda-input-output-copies.json").follow("inputs and outputs")
    assert "IOBinding" in finding["advice"] and copies["total_us"].sum() == 210


def test_exposed_communication(summary, tmp_path):
    groups = tmp_path / "groups.toml"
    groups.write_text('[[group]]\nname = "gradients"\nmatch = "AllReduce"\n')
    for options in ({}, {"groups": groups}):
        finding, kernels = summary(then(busy(), 3000, ALL_REDUCE), **options).follow("Exposed communication takes 23%")
        assert finding["stake_us"] == 3000 and kernels["name"].to_list() == [ALL_REDUCE]
    assert summary(launch(busy(), 200, 3000, ALL_REDUCE, stream=8)).finds_nothing


def all_reduce(elements):
    return {"Collective name": "allreduce", "dtype": "Float", "In msg nelems": elements, "Group size": 4}


def test_a_collective_with_a_low_bandwidth(summary):
    assert summary(then(busy(), 3000, ALL_REDUCE, **all_reduce(2_500_000))).has("slow: 5.0 GB/s")
    assert not summary(then(busy(), 3000, ALL_REDUCE, **all_reduce(250_000_000))).has("GB/s")


def test_many_small_collectives(summary):
    trace = Kineto()
    for number in range(30):
        launch(trace, 5 * number, 30, ALL_REDUCE, starts=5 + 30 * number, **all_reduce(64))
    assert "buckets" in summary(trace).follow("about 30 small collectives")[0]["advice"]


def test_a_host_that_waits_for_collectives_on_the_cpu(summary):
    trace = Kineto().step(0, 0, 10_000).op("aten::mm", 1, 3000).annotation("gloo:all_reduce", 3000, 7000, tid=PID + 1)
    assert summary(trace).sentences == ["Waiting for communication takes 70% of a run."]


@pytest.mark.parametrize(
    ("name", "major", "advice"),
    [
        ("NVIDIA A100", 8, "or allow TF32."),
        ("Tesla V100", 7, "(autocast)."),
        ("Tesla P100", 6, None),
        ("NVIDIA T600", 7, None),
    ],
)
def test_fp32_advice_fits_the_device(summary, name, major, advice):
    found = summary(busy(FLOAT_GEMM, A100 | {"name": name, "computeMajor": major}))
    assert found.follow("FP32")[0]["advice"].endswith(advice) if advice else found.finds_nothing


def test_what_is_off_the_path_comes_last_and_wins_nothing_yet(summary):
    trace = Kineto().step(0, 0, 20_000).annotation(LOADER, 20, 19_000)
    found = summary(launch(trace, 1, 5000, FLOAT_GEMM))
    assert "FP32" in found.sentences[-1] and found.rows[-1]["stake_us"] == 0
    assert "wins nothing yet" in found.rows[-1]["evidence"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cutlass_80_tensorop_s1688gemm_256x64_16x4_tn_align1", "Misaligned"),
        ("cutlass_80_tensorop_s1688gemm_256x64_16x4_tn_align16", None),
        ("cutlass_80_simt_hgemm_256x128_8x4_nt_align1", None),
        ("void cudnn::ops::nchwToNhwcKernel<float>(int)", "NCHW and NHWC"),
    ],
)
def test_kernels_whose_names_show_a_fault(summary, name, words):
    found = summary(then(busy(), 2000, name))
    assert found.follow(words)[1]["name"].to_list() == [name] if words else found.finds_nothing


@pytest.mark.parametrize(("prefix", "is_found"), [("elementwise_kernel", True), ("triton_poi_fused_add", False)])
def test_unfused_element_wise_work(summary, prefix, is_found):
    trace = Kineto()
    for number in range(9):
        launch(trace, 10 * number, 1000, f"{prefix}_{number}", starts=5 + 1000 * number)
    assert summary(trace).has("Unfused element-wise kernels are 100%") == is_found


def test_unfused_attention(summary):
    trace = Kineto()
    calls = [
        ("bmm", [[8, 512, 64], [8, 64, 512]]),
        ("_softmax", [[2, 4, 512, 512]]),
        ("bmm", [[8, 512, 512], [8, 512, 64]]),
    ]
    for number, (op, shapes) in enumerate([*calls, ("relu", [[2, 512, 512]])]):
        launch(trace, 10 * number, 50, starts=5 + 50 * number, op=f"aten::{op}", shapes=shapes)
    finding, nodes = summary(trace).follow("Unfused attention is 75% of device time")
    assert "scaled_dot_product_attention" in finding["advice"] and len(nodes) == 3
    assert not summary(busy(op="aten::_softmax", shapes=[[8, 512, 512]])).has("attention")


@pytest.mark.parametrize(("size", "is_low"), [(1000, True), (2000, False)])
def test_a_big_operator_far_below_its_roof(summary, size, is_low):
    assert summary(busy(shapes=[[size, size]] * 2)).has("aten::mm reaches only 10% of the device's limit") == is_low


@pytest.mark.parametrize("parent", ["annotation", "op"])
def test_graph_replays_under_any_parent(summary, parent):
    trace = getattr(busy(), parent)("decode", 190, 30).call("cudaGraphLaunch", 200, 10)
    for number in range(5):
        trace.kernel(f"fused_{number}", 10_005 + 2000 * number, 2000, "last")
    finding, kernels = summary(trace).follow("50% of device time is in replayed graphs")
    assert "--capture" in finding["advice"] and finding["stake_us"] is None and len(kernels) == 5


def inference(*nodes, lengths=(1000, 1000, 1000)):
    trace = Ort()
    for number, length in enumerate(lengths):
        start, each = 10_000 * number + 10, (length - 10) // len(nodes)
        for place, (op_type, provider) in enumerate(nodes):
            trace.node(op_type.lower(), op_type, start + 1 + each * place, each, provider, shapes=[[64, 64]])
        trace.run(start, length)
    return trace


def test_fallback_inserted_copies_and_reorder_nodes(summary):
    found = summary(inference(("Conv", "OpenVINO"), ("MemcpyToHost", "OpenVINO"), ("TopK", "CPU")))
    for words, name in (("1 node fell back to the CPU", "topk"), ("Inserted copies", "memcpytohost")):
        finding, nodes = found.follow(words)
        assert nodes["name", "self_us"].rows() == [(name, finding["stake_us"])] == [(name, 990)]
    assert summary(inference(("Conv", "CPU"), ("ReorderOutput", "CPU"))).has("Converting between layouts")
    assert summary(inference(("Conv", "CPU"), ("TopK", "CPU"))).finds_nothing


def test_warm_up_is_left_out_of_the_other_findings(summary):
    trace = inference(("Conv", "CPU"), lengths=(5000, 1000, 1000, 3000, 1000))
    found = summary(trace)
    assert found.follow("warm-up")[1]["total_us"].sum() == 5000
    outlier, path = found.follow("1 run took far longer")
    assert (outlier["stake_us"], path["total_us"].sum()) == (2000, 3000)
    assert summary(trace, "run=warm;run!=3").finds_nothing


@pytest.mark.parametrize(("every", "named"), [(4, True), (1, False)])
def test_slow_runs_name_a_range_that_other_runs_lack(summary, every, named):
    trace, time = Kineto(), 0
    for number in range(12):
        extra = 2000 * (number % 4 == 3)
        trace.step(number, time, 1000 + extra).op("aten::mm", time + 1, 990)
        if (number + 1) % every == 0:
            trace.annotation("eval", time + 992, 5 + extra).op("aten::mm", time + 993, 3 + extra)
        time += 1000 + extra
    finding, rows = summary(trace).follow("3 runs took far longer")
    assert ("mostly in eval" in finding["finding"], "only 3 of 12 runs" in finding["evidence"]) == (named, named)
    assert (rows["name"].to_list() == ["eval"] * 3) == named


@pytest.mark.parametrize(
    ("kept", "grows"),
    [
        ((1, 2, 3, 4), True),
        ((1, 1, 2, 2, 3, 3, 4, 4), True),
        ((1, 3, 3, 3), False),
        ((1, 2, 3, 4, 4, 4, 4, 4), False),
        ((1, 2, 3, 1, 2, 3, 4), False),
    ],
)
def test_memory_that_grows_with_each_run(summary, kept, grows):
    trace = Kineto()
    for number, held in enumerate(kept):
        trace.step(number, 100 * number, 100).op("aten::mm", 100 * number + 1, 98).memory(
            100 * number + 5, 8, held * 10**7
        )
    assert summary(trace).has("Memory on cuda:0 grows by 10.0 MB") == grows


def test_a_size_is_not_given_for_copies_that_lack_one(summary):
    trace = Kineto()
    launch(trace, 0, 9000, "Memcpy HtoD (Pageable -> Device)", cat="gpu_memcpy")
    launch(trace, 9010, 100, "Memcpy HtoD (Pageable -> Device)", cat="gpu_memcpy", bytes=10**6)
    assert "known size took 100.0 us to move 1.0 MB" in summary(trace).follow("Pageable")[0]["evidence"]


def test_a_findings_rows_leave_out_work_from_before_the_recording(summary):
    trace, name = Kineto().step(0, 0, 3000), "nchwToNhwcKernel"
    trace.correlation = 100
    launch(trace.add("kernel", name, 1, 700, 0, 7, correlation=5, device=0, stream=7), 800, 2000, name)
    finding, rows = summary(trace).follow("NCHW")
    assert "1 call took 2.00 ms" in finding["evidence"] and rows["total_us"].to_list() == [2000]


def test_findings_are_ranked_by_their_stake():
    stakes = [
        row["stake_us"] for row in Summary(CONSTRUCTED / "kineto-training-rank-0.json.gz").rows if row["stake_us"]
    ]
    assert len(stakes) > 1 and stakes == sorted(stakes, reverse=True)
