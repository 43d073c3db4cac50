"""A trace can name any path, so only regular Python files are read."""

import os

import pytest

from proftui.errors import UsageError
from proftui.tui.source_files import edit, find_source, read_source


def test_the_first_folder_that_has_the_file_is_used(tmp_path):
    (tmp_path / "train.py").write_text("a\tb\n")
    assert read_source(find_source("train.py", ["missing", str(tmp_path)])) == ["a   b"]


def test_other_files_are_never_found(tmp_path):
    (tmp_path / "secret").write_text("key")
    (tmp_path / "link.py").symlink_to("secret")
    os.mkfifo(tmp_path / "pipe.py")
    assert [find_source(name, [str(tmp_path)]) for name in ("secret", "link.py", "pipe.py", "\0.py")] == [None] * 4


def test_the_editor_gets_the_line_and_the_name_as_words(tmp_path, monkeypatch):
    monkeypatch.setenv("VISUAL", """sh -c 'printf "%s|%s" "$0" "$1" > words'""")
    edit(tmp_path / "a $(b).py", 7)
    assert (tmp_path / "words").read_text() == f"+7|{tmp_path}/a $(b).py"


def test_a_missing_editor_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("VISUAL", "no-such-editor")
    with pytest.raises(UsageError, match="no-such-editor"):
        edit(tmp_path / "a.py", 1)
