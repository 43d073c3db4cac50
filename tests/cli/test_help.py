"""Help, the version and shell completion."""

import pytest

import proftui
from proftui.analysis.datasets.job.views import RANK
from proftui.analysis.datasets.snapshot import ALLOCATOR
from proftui.analysis.datasets.trace import VIEWS
from proftui.cli import arguments
from tests.support.command import shell


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("--vi", "--view"),
        ("trace.json --view g", "group gap gpu"),
        ("di", "diff"),
        ("ut", "util"),
        ("tr", "trace.json"),
        ("--view type tr", "trace.json"),
        ("trace.json -o tr", "trace.json"),
        ("diff trace.json tr", "trace.json"),
        ("diff a b --fail", "--fail-above"),
        ("util --f", "--filename --folder"),
        ("util -runf tr", "trace.json"),
    ],
)
def test_bash_completes(cli, trace, tmp_path, typed, offered):
    (tmp_path / "script").write_text(cli("--completion", "bash").out)
    line = 'cd "$1"; source ./script; shift; COMP_WORDS=(proftui "$@"); COMP_CWORD=$#'
    done = shell(line + '; $(complete -p proftui | sed "s/.*-F //"); echo "${COMPREPLY[@]}"', tmp_path, *typed.split())
    assert done.stdout.decode().split() == offered.split()


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("zsh", "#compdef proftui"),
        ("zsh", ":another trace:_files"),
        ("tcsh", "complete proftui"),
        ("tcsh", "'p/*/f/'"),
    ],
)
def test_scripts_for_other_shells(cli, name, mark):
    script = cli("--completion", name).out
    assert mark in script
    assert "fail-above" in script


def test_help_and_version(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    status, out, err = cli("--help")
    assert (status, err) == (0, "")
    assert "examples:" in out
    assert max(map(len, out.splitlines())) <= 80
    assert "-runf" in cli("util", "--help").out
    assert shell("proftui --version").stdout.decode() == f"proftui {proftui.__version__}\n"


def test_the_parser_offers_every_view():
    assert set(arguments.VIEW_NAMES) == {view.name for view in (*VIEWS.values(), RANK, ALLOCATOR)}
