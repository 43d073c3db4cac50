"""The critical path under a query, and the names of what is on it."""

import polars as pl

from proftui.analysis.core import Profile
from proftui.analysis.core.path.critical import critical_path
from proftui.analysis.query import Selection, cached
from proftui.analysis.query.keys import OP_KEYS, WHEN_KEYS
from proftui.analysis.query.masks import apply_mask


@cached
def selected_path(selection: Selection) -> pl.DataFrame:
    """The pieces that are in scope, and whose work, span or Python function the rest of the query selects."""
    pieces = critical_path(selection.profile)
    pieces = apply_mask(pieces, selection.in_scope(pieces))
    what = selection.of(selection.query.without(*WHEN_KEYS))
    if not what.query:
        return pieces
    of_work = pieces["work"].is_not_null() if what.work_mask is None else what.work_mask[pieces["work"]]
    is_selected = of_work.fill_null(what.executions[pieces["span"]])
    if not what.query.without(*OP_KEYS) and what.op_mask is not None:
        by_name = what.op_mask[pieces["frame"]]
        only_excludes = all(clause.excludes for clause in what.query.clauses())
        is_selected = is_selected & by_name.fill_null(True) if only_excludes else is_selected | by_name
    return pieces.filter(is_selected.fill_null(all(clause.excludes for clause in what.query.clauses())))


def names_of(profile: Profile, pieces: pl.DataFrame, *more: str) -> pl.DataFrame:
    """Sum pieces by `part`, `name`, the `kind` of what has that name, and any more of their columns."""
    op = pl.coalesce("frame", profile.spans["op"][pieces["span"]]).alias("op")
    kernel = profile.work["kernel"][pieces["work"]]
    sums = pieces.group_by("part", *more, op, kernel).agg(pl.sum("dur_ns"))
    outside = f"(outside {profile.trace.metadata.operator_noun}s)"
    sums = sums.with_columns(
        name=pl.coalesce(
            profile.kernels["short_name"][sums["kernel"]], profile.ops["name"][sums["op"]], pl.lit(outside)
        ),
        kind=profile.ops["kind"][sums["op"]],
        is_work=pl.col("kernel").is_not_null(),
    )
    keys = ["part", "name", "kind", "is_work", *more]
    return sums.group_by(keys).agg(pl.sum("dur_ns")).sort(keys)
