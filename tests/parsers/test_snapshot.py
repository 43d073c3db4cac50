"""Pickles that are damaged, or that are made to do harm."""

import gzip
import pickle
from random import Random

import pytest

from proftui.errors import InputError
from tests.conftest import SAMPLES, load

SAMPLE = (SAMPLES / "snapshots" / "oom-too-big.pickle").read_bytes()
START = b"\x80\x04}\x8c\x08segments]s"
"""A dictionary with no segments, to which further items can be added."""


def written(tmp_path, data):
    (tmp_path / "snapshot.pickle").write_bytes(data)
    return tmp_path / "snapshot.pickle"


def test_a_compressed_snapshot_opens_in_a_folder(tmp_path):
    (tmp_path / "anything").write_bytes(gzip.compress(SAMPLE))
    assert len(load(tmp_path).view("alive")) == 3


def test_a_pickle_can_call_nothing(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with pytest.raises(InputError, match="plain data"):
        load(written(tmp_path, pickle.dumps({"segments": [Touch()]})))
    assert not (tmp_path / "touched").exists()


def circular():
    segment = {"address": 0, "blocks": []}
    segment["blocks"].append(segment)
    return pickle.dumps({"segments": [segment]})


def repeated():
    block = {"size": 1, "state": "inactive"}
    return pickle.dumps({"segments": [{"address": 0, "blocks": [block] * 20_000}] * 20_000})


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(circular(), id="a list in itself"),
        pytest.param(repeated(), id="one list many times"),
        pytest.param(START + b"r\xff\xff\xff\x7f.", id="a huge memo"),
        pytest.param(START + b")" + b"2\x86" * 60 + b"Ns.", id="a key that shares itself 2**60 ways"),
        pytest.param(START + b")" + b"\x85" * 1_000_000 + b"Ns.", id="a key nested a million deep"),
        pytest.param(SAMPLE[:700], id="cut short"),
    ],
)
def test_a_harmful_pickle_is_refused(tmp_path, data):
    with pytest.raises(InputError, match="snapshot"):
        load(written(tmp_path, data))


@pytest.mark.parametrize("seed", range(40))
def test_a_mutated_snapshot_opens_or_is_refused(cli, tmp_path, seed):
    random = Random(seed)
    data = bytearray(SAMPLE)
    if seed % 2:
        data[random.randrange(30, len(data))] = random.randrange(256)
    else:
        snapshot = pickle.loads(SAMPLE)
        segment = random.choice(snapshot["segments"])
        holder = random.choice(
            [segment, segment["blocks"][0], segment["blocks"][0]["frames"][1], *snapshot["device_traces"][0]]
        )
        holder[random.choice(list(holder))] = random.choice([None, -1, 0, 1 << 62, 1 << 70, 1.5, "\udc80.py", [], {}])
        data = pickle.dumps(snapshot)
    outcome = cli(written(tmp_path, data), "-o", tmp_path / "views.json")
    assert outcome.status == 0 or (outcome.status == 1 and "snapshot" in outcome.err)
