"""Counts of calls are exact, however large."""

import random

import polars as pl

from proftui.analysis.metrics.statistics import COUNT


def test_counts_are_exact_beyond_32_bits():
    seeded = random.Random(1)
    groups = [[seeded.randrange(2**32) for _ in range(seeded.randrange(1, 3000))] for _ in range(50)]
    groups += [[1, None, 0, 1], [None]]
    rows = [(key, count) for key, counts in enumerate(groups) for count in counts]
    calls = pl.DataFrame(rows, {"key": pl.UInt32, "calls": pl.UInt32}, orient="row")
    found = calls.group_by("key").agg(COUNT).sort("key")["count"]
    assert found.to_list() == [sum(filter(None, counts)) for counts in groups]
