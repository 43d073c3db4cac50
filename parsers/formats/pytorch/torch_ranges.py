"""The NVTX and ROCTx ranges of PyTorch's `emit_nvtx`, which adds details that make each name unique."""

import polars as pl

_DETAILS = r", (?:seq|op_id|sizes|input_op_ids|stashed seq) ?=.*$"


def plain_name(written: pl.Expr) -> pl.Expr:
    return written.str.replace(_DETAILS, "")


def shapes(written: pl.Expr) -> pl.Expr:
    return written.str.extract(r", sizes = (\[[\[\]0-9, ]*\])").str.replace_all(" ", "", literal=True)


def is_operator(written: pl.Expr) -> pl.Expr:
    return written.str.contains(_DETAILS) & written.str.contains(r"::|Backward")
