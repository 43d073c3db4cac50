"""Random traces and queries, against the plain reference."""

from random import Random

import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from proftui.analysis.query.request import Request
from proftui.analysis.tables.table import Table
from proftui.analysis.tables.view import View
from tests.conftest import load
from tests.support import random_traces, reference
from tests.support.builder import Ort

MEASURES = ("self", "total", "device")
KEYED_VIEWS = {
    "type": (["op_type", "kind"], reference.Answer.types),
    "node": (["name", "shapes"], reference.Answer.nodes),
    "kernel": (["name"], reference.Answer.kernels),
    "group": (["group"], reference.Answer.groups),
    "gpu": (["device"], reference.Answer.gpus),
    "gap": (["device", "start_us"], reference.Answer.gaps),
    "run": (["run"], reference.Answer.runs),
    "memory": (["op_type"], reference.Answer.memory),
    "tree": (["path"], reference.Answer.tree),
}
STEP_COLUMNS = ["name", "run", "start_us", "total_us", "self_us", "device_us", "device_total_us", "percent"]


def seeded(examples):
    """A smaller seed is no simpler a trace, so there is nothing to shrink."""
    options = settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[HealthCheck.function_scoped_fixture],
    )
    return lambda test: options(given(seed=st.integers(0, 1 << 32))(test))


def assert_rows(frame, keys, expected, about):
    rows = {tuple(row[key] for key in keys): row for row in frame.iter_rows(named=True)}
    assert len(rows) == len(frame), about
    assert rows.keys() == expected.keys(), about
    for key, figures in expected.items():
        assert {column: rows[key][column] for column in figures} == pytest.approx(figures, abs=1e-3), (about, key)


def in_any_order(rows):
    return sorted(repr([round(float(v), 6) if isinstance(v, int | float) else v for v in row]) for row in rows)


@seeded(25)
def test_every_view_agrees_with_the_reference(tmp_path, seed):
    random = Random(seed)
    trace = random_traces.random_trace(random)
    report = load(trace.write(tmp_path / "trace.json"), cache=False, runs=None if trace.runs else "none")
    for measure in (random.choice(MEASURES), *MEASURES):
        query = random_traces.random_query(random) if random.random() < 0.85 else []
        answer, text = reference.Answer(trace, query, measure), random_traces.text_of(query)
        for view, (keys, expected) in KEYED_VIEWS.items():
            if view != "run" or trace.runs:
                assert_rows(report.view(view, text, measure), keys, expected(answer), (view, text, measure))
        steps = report.view("step", text, measure)
        assert in_any_order(steps.select(STEP_COLUMNS).rows()) == in_any_order(answer.steps()), (text, measure)
        assert steps[f"{measure}_us"].is_sorted(descending=True, nulls_last=True)


@seeded(10)
def test_nothing_is_lost_or_counted_twice(tmp_path, seed):
    trace = random_traces.random_trace(Random(seed))
    report = load(trace.write(tmp_path / "trace.json"), cache=False)
    device_time = sum(piece.dur for piece in trace.work)
    for view in ("type", "node", "step"):
        assert report.view(view)["device_us"].sum() == report.view("kernel")["total_us"].sum() == device_time
        assert report.view(view)["self_us"].min() >= 0
    assert report.view("tree").filter(depth=0)["device_total_us"].sum() == device_time
    for gpu in report.view("gpu").iter_rows(named=True):
        assert gpu["busy_us"] + report.view("gap", f"dev={gpu['device']}")["total_us"].sum() == gpu["span_us"]


@seeded(30)
def test_runs_steps_and_kernels_agree_on_device_time(tmp_path, seed):
    trace = random_traces.random_trace(Random(seed), crossing=False)
    if not trace.runs or not any(piece.launch for piece in trace.work):
        return
    report = load(trace.write(tmp_path / "trace.json"), cache=False)
    launched, tree = sum(piece.dur for piece in trace.work if piece.launch), report.view("tree")
    assert report.view("run")["device_total_us"].sum() == launched
    assert report.view("type", "t=ProfilerStep*")["device_total_us"].sum() == launched
    assert report.view("kernel", "in=ProfilerStep*")["total_us"].sum() == launched
    assert tree.filter(name=reference.STEP)["device_total_us"].sum() == launched
    assert report.view("kernel", f't!="{reference.EARLY}"')["total_us"].sum() == launched
    rows = {row["path"]: row for row in tree.iter_rows(named=True)}
    for path, row in rows.items():
        above = rows.get(path.rpartition(" > ")[0], row)
        assert all((above[column] or 0) >= (row[column] or 0) for column in ("total_us", "device_total_us"))


@seeded(5)
def test_rows_come_in_the_same_order_every_time(tmp_path, seed):
    path = random_traces.random_trace(Random(seed)).write(tmp_path / "trace.json")
    first, second = load(path, cache=False), load(path, cache=False)
    for view in first.views:
        assert first.view(view).equals(second.view(view)), view


@seeded(10)
def test_enter_always_leads_to_rows(tmp_path, seed):
    subject = load(random_traces.random_trace(Random(seed)).write(tmp_path / "trace.json"), cache=False)._dataset
    for view in ("summary", "type", "node", "kernel", "group", "gpu"):
        for row in subject.table(view, Request()).window(0, 4).iter_rows(named=True):
            drill = subject.drill(view, row)
            below = subject.table(drill.view, Request().narrowed(drill.clauses)).rows
            assert len(below), (view, drill)
            if view in ("type", "group"):
                assert below["count"].sum() == row["count"]
            elif view == "node":
                assert len(below) == row["count"]


@seeded(10)
def test_providers_agree_with_plain_sums(tmp_path, seed):
    random, trace, executed, time = Random(seed), Ort(), [], 10
    nodes = [(f"node{number}", random.choice(["CPU", "OpenVINO", "Custom"])) for number in range(8)]
    for run in range(3):
        start = time
        for name, provider in random.sample(nodes, 6):
            length = random.choice([0, 1, 7, 40])
            trace.node(name, "Add", time + 1, length, provider)
            executed.append((run, name, f"{provider}ExecutionProvider", length))
            time += length + 2
        trace.run(start, time - start)
        time += 5
    run, left_out = random.randrange(3), random.choice(nodes)[0]
    scope = [step for step in executed if step[0] != run]
    expected = {
        (provider,): {
            "nodes": len({step[1] for step in steps}),
            "node_percent": 100 * len({step[1] for step in steps}) / len({step[1] for step in scope}),
            "count": len(steps),
            "self_us": sum(step[3] for step in steps),
            "percent": reference.percent(sum(step[3] for step in steps), sum(step[3] for step in scope)),
            "device_us": None,
        }
        for provider, steps in reference.grouped([s for s in scope if s[1] != left_out], lambda s: s[2]).items()
    }
    report = load(trace.write(tmp_path / "profile.json"), cache=False)
    assert_rows(report.view("provider", f"run!={run};n!={left_out}"), ["provider"], expected, seed)


@pytest.mark.parametrize("descending", [True, False])
@pytest.mark.parametrize("column", ["ties", "mostly_null", "text"])
def test_a_window_of_a_long_table_is_part_of_its_full_order(column, descending):
    random, count = Random(1), 52_000
    choices = {"ties": [None, *range(40)], "mostly_null": [None] * 99 + [1.5, 2.5], "text": [None, "b", "A", "a", "C"]}
    values = random.choices(choices[column], k=count)
    rows = pl.DataFrame({"row": range(count), column: values}).cast({pl.String: pl.Categorical})
    known = [row for row in range(count) if values[row] is not None]
    known.sort(
        key=lambda row: (values[row].lower(), values[row]) if column == "text" else values[row], reverse=descending
    )
    order = known + [row for row in range(count) if values[row] is None]
    table = Table(View("step", ""), Request(), rows, column, descending)
    for start, length in ((0, 50), (1000, 1000), (1990, 50), (count - 10, 50), (0, 50)):
        assert table.window(start, length)["row"].to_list() == order[start : start + length]
