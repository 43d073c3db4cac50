"""`-t`, `-n`, `-s` and `-r`: the tables of `onnxconverter_common.perfstats`."""

import csv
import io
from collections.abc import Iterator

import polars as pl

from proftui.analysis.datasets.dataset import Dataset
from proftui.analysis.datasets.trace import TraceDataset
from proftui.analysis.views.perfstats import PRESETS
from proftui.errors import UsageError
from proftui.export.text import neutralised


def with_its_views(dataset: Dataset) -> Dataset:
    """Give a trace perfstats' four tables in place of its own views."""
    if not dataset.profile:
        raise UsageError("-t, -n, -s and -r take one trace; for a job use --view")
    return TraceDataset(dataset.profile, views=PRESETS)


def as_csv(frame: pl.DataFrame, *, header: bool) -> Iterator[str]:
    """Write CSV as perfstats does, with Python's own writer: CRLF, and 1e-05 where polars writes 0.00001."""
    if header:
        yield ",".join(frame.columns) + "\r\n"
    for batch in neutralised(frame, ","):
        lines = io.StringIO()
        csv.writer(lines).writerows(batch.iter_rows())
        yield lines.getvalue()
