"""Small traces for the tests of the command."""

import pytest

from tests.support.builder import Ort


@pytest.fixture
def trace(tmp_path):
    built = Ort().node("stem", "Conv", 10, 60).node("act", "Relu", 70, 10).node("body", "Conv", 80, 25)
    return built.node("fc", "gemm", 110, 5).run(9, 120).write(tmp_path / "trace.json")


@pytest.fixture
def slower(tmp_path):
    """OLD and NEW, where Conv is 20% slower and the whole 10%."""
    sides = (("old.json", 100), ("new.json", 120))
    return [
        Ort().node("c", "Conv", 10, conv).node("r", "Relu", 10 + conv, 100).run(10, conv + 100).write(tmp_path / name)
        for name, conv in sides
    ]
