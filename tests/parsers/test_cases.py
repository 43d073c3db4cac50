"""Valid files that are easy to misread, each with the figures that it must give."""

import json
import re
import shlex

import pytest

from proftui.errors import InputError
from tests.conftest import CASES, load

EXPECTED = json.loads((CASES / "expected.json").read_text())


def check(rows, wanted):
    tolerance = {"abs": 0.002, "rel": wanted.get("within", 0)}
    for row in wanted.get("rows", ()):
        near = {
            name: pytest.approx(value, **tolerance) if isinstance(value, float) else value
            for name, value in row.items()
        }
        assert any({column: each[column] for column in row} == near for each in rows), row
    for column, value in wanted.get("sum", {}).items():
        assert sum(each[column] or 0 for each in rows) == pytest.approx(value, **tolerance)
    for column, parts in wanted.get("split", {}).items():
        found = {row[column]: sum(each["total_us"] for each in rows if each[column] == row[column]) for row in rows}
        assert found == pytest.approx(parts)
    assert len(rows) == wanted.get("length", len(rows))
    text = "\n".join(" ".join(value for value in row.values() if isinstance(value, str)) for row in rows)
    assert re.search(wanted.get("first", ""), text.partition("\n")[0], re.I), text
    assert all(re.search(pattern, text, re.I) for pattern in wanted.get("says", ())), text
    assert not any(re.search(pattern, text, re.I) for pattern in wanted.get("never", ())), text


@pytest.mark.parametrize("name", EXPECTED)
def test_case(cli, name, monkeypatch):
    case = EXPECTED[name]
    if "error" in case:
        with pytest.raises(InputError, match=case["error"]):
            load(CASES / name)
        return
    monkeypatch.chdir(CASES)
    for view in case.keys() - {"warns"}:
        outcome = cli(name, "--view", *shlex.split(view), "--format", "json")
        assert outcome.status == case[view].get("exit", 0), outcome.err
        assert ("warning:" in outcome.err) == case.get("warns", "warning:" in outcome.err)
        check(outcome.rows, case[view])


@pytest.mark.parametrize("name", [name for name, case in EXPECTED.items() if "error" not in case])
def test_every_view_of_a_case_accounts_for_the_same_device_time(name):
    report = load(CASES / name)
    views = {view: report.view(view) for view in report.views}
    if "kernel" in views:
        whole = pytest.approx(views["kernel"]["total_us"].sum())
        assert views["type"]["device_us"].sum() == whole
        assert "tree" not in views or views["tree"].filter(depth=0)["device_total_us"].sum() == whole
