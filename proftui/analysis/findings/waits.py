"""Says what in a program makes the CPU wait for the device."""

from typing import NamedTuple

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.core.path.graph import bound_waits
from proftui.analysis.findings.review import Review
from proftui.analysis.query.masks import apply_mask
from proftui.parsers.model import Kind
from proftui.parsers.model.tree import find_ancestor
from proftui.parsers.names import TO_HOST_COPY, WAITING_ROLES, Role, operators

_BLOCKING_ROLES = (*WAITING_ROLES, Role.ASYNC_COPY, Role.FREE)
_OF_NO_DIMENSIONS = r"^\[\[\]"


class Reason(NamedTuple):
    words: str
    """What the user wrote."""
    advice: str
    """For PyTorch."""


_ITEM = Reason(".item()", "Keep the values as tensors, and read them once every so many steps.")
_TEST = Reason("a test of a tensor's value", "Replace `if tensor:` with torch.where(), or test it less often.")
_MASK = Reason(
    "indexing with a boolean mask",
    "Use torch.where() or masked_fill(), whose shapes do not depend on the data. They compute every element.",
)
_NUMBER = Reason(
    "a tensor made from a Python number",
    "Pass the number itself, or use torch.full((), value, device=...), or make the tensor once outside the loop.",
)
_TO_HOST = Reason("a copy to the CPU", "Keep the results on the GPU, and copy them once, after the loop.")
_TO_DEVICE = Reason(
    "a copy to the GPU",
    "Make the tensor on the GPU, or copy it from pinned memory with non_blocking=True; synchronize before you "
    "overwrite that memory.",
)


def blocking_calls(review: Review) -> pl.DataFrame:
    """List the reviewed calls that had to wait for the device, each with its `id`."""
    profile = review.profile
    if not profile.has_work:
        return profile.spans.clear().with_row_index("id")
    waits = bound_waits(profile)["span"].drop_nulls()
    calls = profile.spans[waits].with_columns(id=waits)
    calls = calls.filter(profile.ops["role"].is_in(_BLOCKING_ROLES).fill_null(False)[calls["op"]])
    return apply_mask(calls, review.selection.in_scope(calls))


def explain_waits(profile: Profile, calls: pl.DataFrame) -> tuple[Reason, pl.DataFrame]:
    """Give the commonest reason for some blocking calls, and the calls that have it."""
    spans = profile.spans
    is_primitive = profile.ops["op_type"].str.contains(operators.PYTORCH_PRIMITIVE)
    is_operator = profile.ops["kind"] == Kind.OPERATOR.value

    def is_outer(rows: pl.Series, _: pl.Series) -> pl.Series:
        return is_operator[spans["op"][rows]] & ~is_primitive[spans["op"][spans["parent"][rows]]].fill_null(False)

    outer = find_ancestor(spans["parent"], calls["parent"], is_outer)
    downloads = profile.work["owner"].filter(profile.kernels["name"].str.contains(TO_HOST_COPY)[profile.work["kernel"]])
    caller = spans["op"][outer].fill_null(calls["op"])
    labels = profile.ops.select("op_type", "shapes")[caller].with_columns(
        is_download=calls["parent"].is_in(downloads.implode()).fill_null(False),
        is_number=pl.col("shapes").str.contains(_OF_NO_DIMENSIONS).fill_null(False),
    )
    kinds = labels.select("op_type", "is_download", "is_number")
    commonest = kinds.group_by(kinds.columns).len().sort("len", *kinds.columns).row(-1, named=True)
    del commonest["len"]
    has_it = kinds.select(pl.all_horizontal(pl.col(name) == value for name, value in commonest.items())).to_series()
    return _reason(**commonest), calls.filter(has_it)


def _reason(op_type: str, is_download: bool, is_number: bool) -> Reason:
    def is_of(family: str) -> bool:
        return bool(pl.Series([op_type]).str.contains(family)[0])

    if is_of(operators.READS_A_NUMBER):
        return _ITEM
    if is_of(operators.TESTS_A_TENSOR):
        return _TEST
    if is_of(operators.MASKING) and is_download:
        return _MASK
    if is_of(operators.TRANSFER):
        return _TO_HOST if is_download else _NUMBER if is_number else _TO_DEVICE
    return Reason(op_type, f"Call {op_type} less often, or after the step's other work has been launched.")
