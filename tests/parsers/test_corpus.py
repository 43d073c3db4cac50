"""Figures for public traces that other tools gave, or that were worked out separately."""

import gzip
import json
from functools import cache

import polars as pl
import pytest

from tests.conftest import CORPUS, load, needs_corpus

pytestmark = needs_corpus
KINETO_WITH_KERNELS = [
    *("hta-alexnet", "hta-amd", "hta-nccl-sampled-rank-0", "hta-nccl-sampled-rank-1", "hta-triton"),
    *("tbplugin-gpu", "tbplugin-resnet50", "tracelens-bert", "tracelens-sglang", "tracelens-torch-compile"),
]


def path_of(beginning):
    (path,) = CORPUS.glob(f"*/{beginning}*")
    return path


@cache
def opened(beginning, baseline=None):
    return load(path_of(beginning), baseline=baseline and path_of(baseline), cache=False)


def ids(beginning):
    return opened(beginning).view("summary")["id"].to_list()


def test_sglang_waits_behind_unrecorded_work_and_lists_its_graphs_kernels():
    report = opened("tracelens-sglang")
    first = report.view("summary").row(0, named=True)
    assert first["id"] == "unexplained-delay" and "98% of a step" in first["finding"]
    assert round(report.view("gap")["total_us"][0]) == 463_295
    kernels = report.view("kernel", "t=hipGraphLaunch")
    assert kernels["count"].sum() == 544 and len(kernels) > 5


def test_resnet_waits_for_its_data_loader():
    assert "data-loading" in ids("tbplugin-resnet50")[:2]
    report = opened("tbplugin-resnet50")
    assert report.view("gap")["total_us"].sum() == report.view("gpu")["idle_us"].item() == 392_919


def test_bert_is_launch_bound():
    report = opened("tracelens-bert")
    first = report.view("summary").row(0, named=True)
    assert first["id"] == "launch-overhead" and "idles for 93% of a step" in first["finding"]
    tflops = report.view("node", "t=aten::addmm;s=141x512;s=512x30522")["tflops"].item()
    assert tflops == pytest.approx(106.86, abs=0.005)


def test_the_compiled_model_is_not_idle():
    assert "launch-overhead" not in ids("tracelens-torch-compile")
    node = opened("tracelens-torch-compile").view("node", 't=aten::mm;s="[[32768,2048],[2048,8192],[32768,8192]]"')
    assert node["tflops"].item() == pytest.approx(587, abs=1)


def test_communication_that_the_host_never_waits_for_is_not_blamed():
    report = opened("hta-nccl-sampled-rank-0")
    assert report.view("gpu")["exposed_comm_us"].item() == 336_983
    assert not report.view("summary")["finding"].str.contains("ommunication").any()


def test_alexnet_is_all_first_calls():
    assert ids("hta-alexnet") == ["first-calls", "bottleneck"]


def test_the_transformer_has_modules_and_a_peak():
    report = opened("torch213-transformer")
    assert report.view("tree")["path"].str.contains("nn.Module: .* > nn.Module: .* > aten::").any()
    events = json.loads(gzip.decompress(path_of("torch213-transformer").read_bytes()))["traceEvents"]
    peak = max(event["args"]["Total Allocated"] for event in events if event.get("name") == "[memory]")
    assert report.view("memory")["peak_bytes"].max() == peak


def test_quadric_against_its_other_mode():
    types = opened("quadric-int8-gpnpu", "quadric-int8-cpu").view("type")["op_type", "base_us", "new_us"].rows()
    assert types[:2] == [("QLinearConv", 813_808, 853_859), ("QLinearAdd", 4512, 23_308)]


def test_the_optimised_model_is_faster_once_warm():
    report = opened("ort132-cnn-optimized", "ort132-cnn-unoptimized")
    types, with_warm_up = report.view("type"), report.view("type", "run>=0")
    assert types.filter(op_type="BatchNormalization")["status"].item() == "gone"
    assert types["new_us"].sum() / types["base_us"].sum() == pytest.approx(2 / 3, abs=0.02)
    assert with_warm_up["delta_us"].sum() > 0 and report.warnings == []


def test_fp16_takes_48_percent_of_fp32s_time():
    report = opened("trtexec-profile-resnet-a100-fp16", "trtexec-profile-resnet-a100-fp32")
    types = report.view("type")
    assert round(100 * types["new_us"].sum() / types["base_us"].sum()) == 48 and report.warnings == []


def test_different_models_look_unrelated():
    assert any("unrelated" in warning for warning in opened("tracelens-bert", "tbplugin-resnet50").warnings)


def test_rank_1_is_the_straggler():
    job = load(*CORPUS.glob("kineto/hta-nccl-sampled-*"))
    assert job.view("rank")["compute_us"].to_list() == [210_320, 271_973]
    first = job.view("summary").row(0, named=True)
    assert (
        first["finding"] == "Rank 1 is the straggler." and "271,973 us of compute against 210,320" in first["evidence"]
    )


@pytest.mark.parametrize("beginning", [*KINETO_WITH_KERNELS, "rocprof-llamacpp.stats", "nsys-2026-transformer"])
def test_few_kernels_are_misc_and_none_is_lamb(beginning):
    shares = dict(opened(beginning).view("group")["group", "percent"].rows())
    assert shares.get("misc", 0) < 5 and "lamb" not in shares


def test_the_three_files_of_one_llama_cpp_run_agree():
    files = ("rocprof-llamacpp.stats", "rocprof-llamacpp-dispatches", "rocprof-v1-llamacpp")
    stats, dispatches, timeline = (opened(file).view("kernel", "g!=memcpy").sort("name") for file in files)
    assert stats["name", "count", "total_us"].equals(dispatches["name", "count", "total_us"])
    assert stats["name", "count"].equals(timeline["name", "count"])
    # The timeline has whole microseconds.
    assert ((stats["total_us"] - timeline["total_us"]).abs() <= stats["count"]).all()


def test_providers_of_the_second_run():
    providers = opened("mkldnn").view("provider", "run=1").select(pl.col("provider").str.head(3), "nodes", "self_us")
    assert providers.rows() == [("MKL", 21, 583_891), ("CPU", 11, 17_683)]
