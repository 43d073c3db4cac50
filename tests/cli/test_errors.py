"""What the command says of bad options, bad files and queries that miss."""

import pytest

from tests.conftest import SAMPLES


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "name a trace"),
        ("T --view typo", "invalid choice"),
        ("T --view rank", "no view 'rank' here"),
        ("T --colour", "unrecognized"),
        ("T -t -n", "not allowed with"),
        ("T -t --view type", "go without --view"),
        ("T --view type --sort typo", "no column 'typo'; choose from op_type"),
        ("T --view type --columns count,typo", "no column 'typo'"),
        ("T -o all.xlsx --sort typo", "no view has a column 'typo'"),
        ("T -o all.xls", "does not write .xls files"),
        ("T --fail-above 5", "needs --baseline"),
        ("T --baseline T --fail-above nan", "expected a percentage"),
        ("T --jobs 0", "whole number"),
        ("diff T", "two traces"),
        ("diff - -", "only one trace"),
        ("T -", "one of several"),
        ("util", "--filename or --folder"),
    ],
)
def test_bad_usage_is_one_line_and_exit_2(cli, trace, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*(trace if word == "T" else word for word in words.split()))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_a_bad_query_is_pointed_at(cli, trace):
    status, _, err = cli(trace, "-q", "t=卷积;zz=1")
    assert status == 2
    assert err.splitlines()[1:] == ["  t=卷积;zz=1", "         ^"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), (b"", "empty"), (b"hello\n", "not a trace"), (b'{"a": 1}', "not a trace")],
)
def test_unusable_input_is_one_line_with_file_cause_and_remedy(cli, tmp_path, content, cause):
    path = tmp_path / "t.json"
    if content is not None:
        path.write_bytes(content)
    status, out, err = cli(path, "--view", "type")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith(f"proftui: {path}: ")
    assert cause in err
    assert "; " in err


def test_a_view_that_was_not_recorded_names_the_option(cli):
    status, _, err = cli(SAMPLES / "torch213-cnn-cpu.json.gz", "--view", "kernel")
    assert status == 1
    assert "CUDA" in err


@pytest.mark.parametrize(
    ("query", "remark"),
    [
        ("t=conv", "did you mean t=Conv?"),
        ("t=Cnov", "did you mean t=Conv?"),
        ("t=Conv,relu", "t=relu selects nothing; did you mean t=Relu?"),
        ("n=Conv", "did you mean t=Conv?"),
        ("run=99", "the runs here are 0 to"),
        ("t=Conv,n!=x", "did you mean t=Conv;n!=x?"),
        ("t=Conv and run=1", "did you mean t=Conv;run=1?"),
        ("t=Relu;n=/features/block.0/conv/Conv", "add up"),
        ("t=Conv & t=Relu", "all of those clauses"),
        ("t=Conv,Relu;run=1", None),
        ("in=block.0;p=cpu", None),
    ],
)
def test_a_query_that_selects_nothing_or_not_what_was_meant_says_so(cli, query, remark):
    outcome = cli(SAMPLES / "ort132-cnn-unoptimized.json", "--view", "type", "-q", query, "--strict")
    assert outcome.status == 0 and (remark in outcome.err if remark else not outcome.err)
