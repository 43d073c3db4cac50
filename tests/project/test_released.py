"""The released interface, as recorded in released.json. It may grow; nothing in it may change or go."""

import inspect
import json
from pathlib import Path

import pytest

import proftui
from proftui.cli import arguments
from tests.conftest import CASES, CONSTRUCTED, SAMPLES, load

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())
RANKS = [CONSTRUCTED / f"kineto-training-rank-{rank}.json.gz" for rank in (0, 1)]
CUDA, TENSORRT = CONSTRUCTED / "ort-cuda.json", CONSTRUCTED / "ort-tensorrt.json"
DATASETS = {
    "pytorch trace": lambda: load(RANKS[0]),
    "onnxruntime trace": lambda: load(CUDA),
    "pytorch comparison": lambda: load(RANKS[1], baseline=RANKS[0]),
    "onnxruntime comparison": lambda: load(TENSORRT, baseline=SAMPLES / "ort132-cnn-unoptimized.json"),
    "job": lambda: load(*RANKS),
    "pytorch trace with stacks": lambda: load(SAMPLES / "torch213-transformer-cpu-stacks-memory.json.gz"),
}


def columns_of(frame):
    return " ".join(f"{name}:{dtype}" for name, dtype in frame.schema.items())


def flags_of(parser):
    """Each option's spellings, with the values that it accepts."""
    return {
        flag: "switch" if action.nargs == 0 else list(action.choices or ())
        for action in parser._actions
        for flag in action.option_strings
    }


def parameters_of(function):
    parameters = inspect.signature(function).parameters.values()
    return [f"{each.kind.name.lower()} {each.replace(annotation=each.empty)}" for each in parameters]


@pytest.mark.parametrize("dataset", DATASETS)
def test_columns_keep_their_names_order_and_types(dataset):
    report = DATASETS[dataset]()
    for view, released in RELEASED["columns"][dataset].items():
        assert view in report.views
        assert f"{columns_of(report.view(view))} ".startswith(f"{released} "), view


def test_a_what_if_keeps_its_columns():
    present = columns_of(load(RANKS[0]).view("run", what_if=2))
    assert f"{present} ".startswith(f"{RELEASED['columns']['what-if']['run']} ")


def test_every_view_is_pinned():
    pinned = {view for views in RELEASED["columns"].values() for view in views}
    assert pinned == set(RELEASED["flags"]["main"]["--view"])


@pytest.mark.parametrize("flag", ["-t", "-n", "-s", "-r"])
def test_perfstats_tables_keep_their_columns(cli, flag):
    assert cli(CUDA, flag, "--format", "csv").out.splitlines()[0] == RELEASED["perfstats"][flag]


@pytest.mark.parametrize(("command", "parser"), [("main", arguments.main_parser), ("util", arguments.util_parser)])
def test_flags_keep_their_spellings_and_values(command, parser):
    present = flags_of(parser())
    for flag, accepted in RELEASED["flags"][command].items():
        assert present[flag] == "switch" if accepted == "switch" else set(accepted) <= set(present[flag]), flag


def test_the_python_api_keeps_its_names_and_parameters():
    assert set(RELEASED["names"]) <= set(proftui.__all__)
    assert {"view", "views", "warnings", "passes"} <= set(dir(proftui.Report))
    for function in (proftui.load, proftui.Report.view, proftui.Report.passes):
        released, present = RELEASED["parameters"][function.__name__], parameters_of(function)
        assert present[: len(released)] == released
        assert all(added.startswith("keyword_only") and "=" in added for added in present[len(released) :])
    assert issubclass(proftui.InputError, proftui.Error) and issubclass(proftui.UsageError, proftui.Error)
    assert issubclass(proftui.TraceWarning, UserWarning)


def test_every_query_key_selects_what_it_did():
    reports = {
        "pytorch": load(RANKS[0]),
        "onnxruntime": load(CUDA),
        "server": load(CASES / "vllm-steps.json"),
        "job rank": load(min((CASES / "process-groups").iterdir())),
    }
    for name, counts in RELEASED["executions by query"].items():
        assert {query: len(reports[name].view("step", query)) for query in counts} == counts


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (0, (CUDA, "--view", "type")),
        (1, ("missing.json", "--view", "type")),
        (1, (RANKS[0], "--view", "provider")),
        (2, (CUDA, "--view", "nothing")),
        (2, (CUDA, "--view", "type", "-q", "nokey=1")),
        (2, (*RANKS, "--view", "gap")),
        (3, (SAMPLES / "damaged" / "kineto-truncated.json", "--strict")),
        (3, ("diff", *RANKS, "--view", "group", "-q", "g=gemm", "--fail-above", "1")),
    ],
)
def test_exit_codes(cli, status, words):
    assert cli(*words).status == status
