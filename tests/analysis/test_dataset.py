"""A dataset needs no runs and no times to get tables, sorting and exports."""

import polars as pl
import pytest

from proftui import UsageError
from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.query import Request
from proftui.analysis.tables import Column, View, label_column
from proftui.analysis.tables.overview import Overview


class Parts(Dataset):
    title = "parts"
    warnings = ()

    def __init__(self):
        self.views = {"part": View("part", "parts by size", (label_column("name"), Column("size")), order="size")}

    def unavailable_reason(self, name, query=None):
        return None

    def rows(self, name, request):
        return pl.DataFrame({"name": ["bolt", "beam"], "size": [1, 90]}), ()

    def drill(self, name, row):
        return None

    def overview(self, request):
        return Overview()

    def values(self, key):
        return pl.Series([], dtype=pl.String)


def test_the_base_sorts_and_refuses_what_it_lacks():
    dataset = Parts()
    assert dataset.table("part", Request()).frame()["name"].to_list() == ["beam", "bolt"]
    with pytest.raises(UsageError, match="choose from part"):
        dataset.table("run", Request())
