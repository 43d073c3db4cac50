import shutil

import pytest

from proftui import InputError, TraceWarning
from tests.conftest import CONSTRUCTED, SAMPLES, load
from tests.support.builder import Kineto, Ort

COMPARISON = ["base_us", "new_us", "delta_us", "delta_percent", "base_count", "new_count", "status"]
MI300 = {"id": 0, "name": "AMD Instinct MI300X", "computeMajor": 9}


def inference(*runs):
    """Each run is a dict of operator types and their durations."""
    trace, time = Ort(), 10
    for run in runs:
        start = time
        for op_type, length in run.items():
            trace.node(op_type.lower(), op_type, time + 1, length)
            time += length + 2
        trace.run(start, time - start)
        time += 10
    return trace


def training(kernel="ampere_sgemm_128x64_tn", kernel_us=100, step_us=1000, steps=3, **options):
    trace = Kineto(**options)
    for number in range(steps):
        start = step_us * number
        trace.step(number, start, step_us - 1).op("aten::linear", start + 1, 30).op("aten::mm", start + 2, 20)
        trace.kernel(kernel, start + 10, kernel_us, start + 3)
    return trace


@pytest.fixture
def pair(tmp_path):
    return lambda old, new: load(new.write(tmp_path / "new.json"), baseline=old.write(tmp_path / "old.json"))


def changes(report, view="type", query="", measure=None):
    return {
        row[0]: row[1:]
        for row in report.view(view, query, measure)[["op_type" if view == "type" else view, *COMPARISON]].rows()
    }


def test_rows_are_means_per_run_with_the_largest_change_first(pair):
    old, new = {"Conv": 100, "Add": 50, "Relu": 30, "Mul": 200}, {"Conv": 110, "Add": 10, "Gelu": 5, "Mul": 200}
    assert list(changes(pair(inference(*[old] * 2), inference(*[new] * 7))).items()) == [
        ("Add", (50, 10, -40, -80, 1, 1, "faster")),
        ("Relu", (30, 0, -30, -100, 1, 0, "gone")),
        ("Conv", (100, 110, 10, 10, 1, 1, "slower")),
        ("Gelu", (0, 5, 5, None, 0, 1, "new")),
        ("Mul", (200, 200, 0, 0, 1, 1, "same")),
    ]


def test_warm_up_is_left_out_unless_the_query_names_runs(pair):
    report = pair(inference(*[{"Conv": 100}] * 3), inference({"Conv": 800}, {"Conv": 50}, {"Conv": 50}))
    assert changes(report)["Conv"][:2] == (100, 50)
    assert changes(report, query="run=0..2")["Conv"][:2] == (100, 300)
    assert changes(report, query="run=0")["Conv"][:2] == (100, 800)
    assert "without warm-up" in report.view("summary")["evidence"][0]
    with pytest.warns(TraceWarning, match="selects no run"):
        assert report.view("type", "run=9").is_empty()


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ([1000], [1019], "same"),
        ([1000], [1020], "slower"),
        ([1000], [979], "faster"),
        ([900, 1100, 900, 1100], [1050, 1250, 1050, 1250], "uncertain"),  # 1.8 standard errors
        ([900, 1100] * 10, [1050, 1250] * 10, "slower"),  # the same, with enough runs
        ([1000, 1001, 1002, 1003], [1300, 1300, 1300, 2200], "slower"),  # every run is slower
        ([1000, 1001, 1002], [1300, 1300, 2200], "uncertain"),  # which three a side can be by chance
        ([1000], [900, 1300, 900, 1300], "uncertain"),  # one run may vary as much as the others
    ],
)
def test_a_status_goes_by_the_size_of_the_change_and_the_scatter(pair, old, new, status):
    report = pair(*(inference(*({"Conv": length} for length in side)) for side in (old, new)))
    assert changes(report)["Conv"][-1] == status


def test_a_type_that_skips_a_run_counts_as_zero_there(pair):
    report = pair(inference({"Conv": 100}, {"Conv": 100, "If": 10}), inference({"Conv": 100, "If": 5}))
    assert changes(report)["If"] == (5, 5, 0, 0, 0.5, 1, "same")


@pytest.mark.parametrize("query", ["", "run!=0"])
def test_time_outside_the_runs_or_in_an_empty_one_is_no_part_of_a_mean(pair, query):
    new = training().step(3, 3000, 600).call("cudaDeviceSynchronize", 3010, 500).op("aten::mm", 9000, 700)
    assert {row[-1] for row in changes(pair(training(), new), query=query, measure="self").values()} == {"same"}


def test_totals_are_compared_where_a_side_has_no_runs(pair):
    report = pair(Kineto().op("aten::mm", 0, 50), training())
    with pytest.warns(TraceWarning, match="comparing totals|uncertain"):
        assert changes(report, measure="total")["aten::mm"] == (50, 60, 10, 20, 1, 3, "uncertain")
        assert "has 3 runs and the other side has none" in report.view("summary")["finding"][0]


def test_the_measure_and_the_query_apply_to_both_sides(pair):
    report = pair(training(), training(kernel_us=150))
    assert changes(report, query="t=aten::mm") == {"aten::mm": (100, 150, 50, 50, 1, 1, "slower")}
    assert changes(report, query="t=aten::mm", measure="self")["aten::mm"][:2] == (18, 18)
    assert changes(report, "group")["gemm"][:2] == (100, 150)
    assert report.view("kernel")["delta_us"].to_list() == report.view("node", "k~sgemm")["delta_us"].to_list() == [50]


def test_the_whole_of_total_time_counts_children_once(pair):
    verdict = pair(training(), training(step_us=500)).view("summary", "kind=operator", "total")["finding"][0]
    assert verdict == "Total time: 30.0 to 30.0 us a run, the same."


def test_the_summary_leads_with_the_clock(pair):
    summary = pair(training(), training(step_us=500)).view("summary")
    assert summary["finding"].to_list() == [
        "999.0 to 499.0 us a run, 2.0x as fast.",
        "On the critical path, the clearest change is outside operators: -500.0 us a run.",
    ]
    assert "Device time: 100.0 to 100.0 us a run, the same" in summary["evidence"][0]


def test_each_sentence_of_the_summary_leads_to_its_rows(pair):
    report = pair(inference({"Conv": 100, "Relu": 20}), inference({"Conv": 150}))
    summary = report.view("summary")
    assert summary["finding"][1:].to_list() == ["Conv is 1.5x as slow.", "Relu is gone."]
    below = [report.view(view, query)["name"].to_list() for view, query in summary["view", "query"].rows()[1:]]
    assert below == [["conv"], ["relu"]]


def test_operators_that_replace_one_another_are_compared_as_a_group(pair):
    old = inference({"MatMul": 900, "Softmax": 300})
    new = inference({"DynamicQuantizeMatMul": 1000, "MatMulIntegerToFloat": 350, "Softmax": 300})
    assert pair(old, new).view("summary")["finding"][1:].to_list() == [
        "MatMul was replaced by DynamicQuantizeMatMul and MatMulIntegerToFloat: the gemm group is 1.5x as slow."
    ]


def test_different_vendors_compare_by_type_and_group(pair):
    report = pair(training(), training("Cijk_Alik_Bljk_SB_MT64x16x32", 80, device=MI300))
    assert changes(report, "group")["gemm"][:2] == changes(report)["aten::mm"][:2] == (100, 80)
    assert report.warnings == []
    with pytest.raises(InputError, match="compare by type or group"):
        report.view("kernel")


def test_different_profilers_compare_by_group(tmp_path):
    table = tmp_path / "results.stats.csv"
    table.write_text("Name,Calls,TotalDurationNs,AverageNs,Percentage\nCijk_Alik_Bljk_SB_MT64,3,600000,200000,100\n")
    report = load(table, baseline=training().write(tmp_path / "old.json"))
    with pytest.warns(TraceWarning, match="comparing totals|uncertain"):
        assert changes(report, "group")["gemm"][:2] == (300, 600)
    assert report.warnings == []


def test_unrelated_traces_get_a_warning(pair):
    old = inference({"Conv": 900, "Relu": 50, "Gemm": 20})
    assert "unrelated" in pair(old, inference({"Gemm": 600, "Softmax": 200, "Gelu": 200})).warnings[0]
    assert pair(old, inference({"Conv": 900, "Relu": 50, "Gemm": 20, "Transpose": 90_000})).warnings == []


def test_a_quantised_model_is_not_unrelated_to_its_original(pair):
    old, new = inference({"MatMul": 900, "Cast": 5}), inference({"DynamicQuantizeMatMul": 300, "Relu": 5})
    assert pair(old, new).warnings == []


def test_a_few_very_slow_runs_are_not_passed_as_noise(pair):
    report = pair(inference(*[{"Conv": 100}] * 10), inference(*[{"Conv": 100}] * 9, {"Conv": 9100}))
    assert report.view("summary")["finding"][0] == "102.0 us to 1.00 ms a run, 9.8x as slow."
    assert changes(report)["Conv"][-1] == "slower"
    assert not report.passes(5, beyond_noise=True)


def test_a_copy_of_the_same_file_gets_a_warning(tmp_path):
    original = SAMPLES / "ort132-cnn-optimized.json"
    report = load(shutil.copy(original, tmp_path / "copy.json"), baseline=original)
    assert "same file" in report.warnings[0] and set(report.view("node")["status"]) == {"same"}


def test_tensorrt_coverage_leaves_out_memcpy_nodes(pair):
    old, new = Ort(), Ort()
    for place in range(9):
        old.node(f"conv{place}", "Conv", 20 + 10 * place, 5, "CUDA")
    new.node("TensorrtExecutionProvider_TRTKernel_graph_0_0", "TRTKernel_graph_0", 20, 30, "Tensorrt")
    new.node("conv8", "Conv", 100, 5, "CUDA")
    for trace in (old, new):
        trace.node("Memcpy", "MemcpyToHost", 200, 5, "CUDA").node("top", "TopK", 210, 5).run(10, 300)
    with pytest.warns(TraceWarning, match="estimate"):
        covered = pair(old, new).view("provider").drop_nulls("coverage_percent")
    assert covered["provider", "absorbed_nodes", "baseline_nodes", "coverage_percent"].rows() == [
        ("TensorrtExecutionProvider", 8, 10, 80)
    ]


def test_every_view_of_a_pair_answers_an_empty_selection():
    report = load(
        CONSTRUCTED / "kineto-training-rank-1.json.gz", baseline=CONSTRUCTED / "kineto-training-rank-0.json.gz"
    )
    for view in ("node", "type", "kernel", "group"):
        assert " ".join(COMPARISON) in " ".join(report.view(view).columns) and report.view(view, "t=nothing").is_empty()
    assert report.view("summary", "t=nothing")["finding"].to_list() == [
        "Cannot tell: the query selects nothing on either side."
    ]


def batches(sizes, us_per_item=100, weights=([8, 8],)):
    trace, time = Ort(), 10
    for number, size in enumerate(sizes):
        length = size * us_per_item + number % 3
        trace.node("mm", "MatMul", time + 1, length, shapes=[[size, 8], *weights]).run(time, length + 2)
        time += length + 10
    return trace


def test_differences_between_batch_sizes_are_no_noise(pair):
    sizes = [1, 2, 4, 32] * 3
    report = pair(batches(sizes), batches(sizes, 150, weights=([8, 8], [8])))
    assert changes(report)["MatMul"][-1] == "slower" and not report.passes(5, beyond_noise=True)
    assert changes(pair(batches(sizes), batches(sizes[::-1])))["MatMul"][-1] == "same"


@pytest.mark.parametrize(("us_per_item", "status"), [(100, "same"), (200, "slower"), (20, "faster")])
def test_another_mix_of_the_same_inputs_is_no_change(pair, us_per_item, status):
    report = pair(batches([1] * 15 + [8] * 5), batches([1] * 5 + [8] * 15, us_per_item))
    base_us, *_, found = changes(report)["MatMul"]
    assert (base_us, found) == (pytest.approx((5 * 100 + 15 * 800) / 20, abs=2), status)
    assert report.passes(5) == (status != "slower")


def test_other_inputs_get_a_warning(pair):
    with pytest.warns(TraceWarning, match="different inputs"):
        changes(pair(batches([1, 2] * 3), batches([1, 4] * 3)))
