"""What a column's name says about how to write its numbers, on the screen and in every file."""

IDENTIFIERS = ("run", "id", "rank", "slowest_rank", "device", "pid", "tid", "graph_index", "depth")
"""Written with no thousands separator."""


def is_time(column: str) -> bool:
    """Whether it holds microseconds."""
    return column.endswith("_us") or column in ("ts", "dur")


def decimals(column: str) -> int:
    return 3 if is_time(column) else 2
