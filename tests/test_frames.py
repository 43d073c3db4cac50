"""The column idioms that have a quick path and a general one, against plain Python."""

import random

import polars as pl
import pytest

from proftui.analysis.matching import number_matches
from proftui.analysis.query import parse
from proftui.parsers import frames
from proftui.parsers.events import hash_index
from proftui.parsers.events.buffers import byte_values, cut_up, sparse_rows


@pytest.mark.parametrize("many", [5, 100_000])
@pytest.mark.parametrize(
    ("pool", "dtype"),
    [
        (range(20), pl.UInt32),
        ([0, 7, 1 << 40, (1 << 64) - 1, 3 << 60, 99], pl.UInt64),
        ([-3, 0, 5, 8, 9, 11], pl.Int64),
        (list("abcdefg"), pl.String),
    ],
)
def test_values_are_numbered_as_first_seen(monkeypatch, many, pool, dtype):
    monkeypatch.setattr(frames, "_MANY", many)
    values = random.Random(0).choices(pool, k=200)
    seen = list(dict.fromkeys(values))
    numbers, firsts = frames.number_values(pl.Series(values, dtype=dtype))
    assert numbers.to_list() == [seen.index(value) for value in values]
    assert firsts.to_list() == [values.index(value) for value in seen]


@pytest.mark.parametrize("many", [2, 100_000])
def test_spread_sums_by_row(monkeypatch, many):
    monkeypatch.setattr(frames, "_MANY", many)
    rows = pl.Series([3, None, 0, 3], dtype=pl.UInt32)
    assert frames.spread(5, rows, pl.Series([1, 20, 300, 4000])).to_list() == [300, 0, 0, 4001, 0]


@pytest.mark.parametrize("dtype", [pl.UInt32, pl.Int64, pl.Float64])
@pytest.mark.parametrize("text", ["id=3", "id>-5", "id<-5", "id!=2..4,9", "id>=99999999999", "id<99999999999", "id>9"])
def test_a_clause_may_name_numbers_beyond_the_column(text, dtype):
    (clause,), numbers = parse(text).clauses(), [0, 2, 3, 5, 9]
    found = number_matches(clause, pl.Series([*numbers, None], dtype=dtype))
    assert found.to_list() == [*map(clause.holds, numbers), clause.excludes]


def test_hashes_that_share_a_slot_keep_their_own_numbers():
    rng, index, asked = random.Random(0), hash_index.HashIndex(), []
    pool = [slot + high * hash_index._SLOTS for slot in (0, 1, 77) for high in (0, 1, 5, 1 << 40)]
    numbers = {key: place + 1 for place, key in enumerate(pool[:-1])}  # the last is never learned
    for _ in range(20):
        keys = rng.choices(pool, k=6)

        def learn(unknown, keys=keys):
            assert all(keys[row] == key for key, row in unknown.items())
            asked.extend(key for key in unknown if key in numbers)
            return {key: numbers[key] for key in unknown if key in numbers}

        assert index.find(pl.Series(keys, dtype=pl.UInt64), learn).to_list() == [numbers.get(key, 0) for key in keys]
    assert sorted(asked) == sorted(numbers)


def test_slices_of_columns_are_seen_from_their_own_start():
    values, edges = byte_values(b"..abcdefghijklmnopqrstuvwxyz"), pl.Series([9, 0, 3, 3, 26], dtype=pl.UInt32)
    assert cut_up(values[2:], edges[1:]).to_list() == [b"abc", b"", b"defghijklmnopqrstuvwxyz"]


@pytest.mark.parametrize("skip", range(9))
def test_sparse_rows_are_where_both_comparisons_hold(skip):
    text = b"." * skip + b"ab.....a...b....ab...........ab........."
    values = byte_values(text)[skip:]
    assert sparse_rows(values[1:] == ord("b"), values == ord("a")).to_list() == [0, 16, 29]
