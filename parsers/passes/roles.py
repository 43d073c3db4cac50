"""Reads the names of ops, so that analysis need not know any profiler's."""

from dataclasses import replace

import polars as pl

from proftui.parsers.model import Framework, Kind, Trace
from proftui.parsers.model.polars_utils import nulls, rows_where
from proftui.parsers.names import DEVICE_PROVIDERS, MODULE_PREFIX, PROVIDER_COPIES, ROLE_PATTERNS
from proftui.parsers.names.frames import OBJECT_ADDRESS, users_source
from proftui.parsers.names.operators import PYTORCH_PRIMITIVE
from proftui.parsers.passes.loading import Loading


def describe_ops(trace: Trace, _: Loading) -> Trace:
    """Fill in what a format left out of the ops, and add what follows from their names."""
    ops = with_derived_columns(trace.ops, trace.metadata.has_named_nodes)
    metadata = trace.metadata
    # A vendor's profiler shows the framework only by the names of its ranges.
    if metadata.framework is None and ops["op_type"].str.contains(PYTORCH_PRIMITIVE).any():
        metadata = replace(metadata, framework=Framework.PYTORCH)
    return replace(trace, ops=ops, metadata=metadata)


def with_derived_columns(ops: pl.DataFrame, has_named_nodes: bool) -> pl.DataFrame:
    """Turn a table of RAW_OPS into one of OPS."""
    name = pl.col("name").fill_null("(unnamed)")
    ops = ops.with_columns(name, pl.col("kind").fill_null(Kind.OPERATOR.value), pl.col("op_type").fill_null(name))
    frames = rows_where(ops["kind"] == Kind.PYTHON.value)
    if len(frames):
        # The address of a built-in method's object would make a new function of each object.
        is_frame = pl.col("kind") == Kind.PYTHON.value
        names = pl.col("name", "op_type")
        ops = ops.with_columns(pl.when(is_frame).then(names.str.replace(OBJECT_ADDRESS, ">")).otherwise(names))
    is_on_a_device = pl.col("provider").str.contains(DEVICE_PROVIDERS).fill_null(False)
    return ops.with_columns(
        role=_roles(ops["op_type"]),
        is_offloaded=is_on_a_device & ~pl.col("op_type").is_in(PROVIDER_COPIES),
        scope=name.str.extract("^(.*/)").fill_null("") if has_named_nodes else pl.lit(None, pl.String),
        module=pl.when(name.str.starts_with(MODULE_PREFIX)).then(name.str.strip_prefix(MODULE_PREFIX)),
        in_module=pl.lit(None, pl.String),
        source=nulls(len(ops), pl.String).scatter(
            frames, users_source(ops["name"][frames], ops["is_users_line"][frames])
        ),
        written_as_operator=pl.coalesce("written_as_operator", False),
        only_launches=pl.coalesce("only_launches", False),
    )


def _roles(op_types: pl.Series) -> pl.Series:
    """Give each type its role. Few have one, and one search for any role is quicker than a search for each."""
    # Character classes of all Unicode would take longer to compile than a small trace takes to read.
    patterns = {role: f"(?-u:{pattern})" for role, pattern in ROLE_PATTERNS.items()}
    with_role = op_types.filter(op_types.str.contains("|".join(patterns.values()))).unique()
    op_type = pl.col(with_role.name)
    roles = (pl.when(op_type.str.contains(pattern)).then(pl.lit(role.value)) for role, pattern in patterns.items())
    found = with_role.to_frame().select(pl.coalesce(roles)).to_series()
    return op_types.replace_strict(with_role, found, default=None, return_dtype=pl.String)
