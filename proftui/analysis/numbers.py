"""Units and shares, exactly."""

import polars as pl


def us(nanoseconds: pl.Expr | str) -> pl.Expr:
    """Microseconds. polars divides by multiplying with the reciprocal, and rounding mends the last digit."""
    return ((pl.col(nanoseconds) if isinstance(nanoseconds, str) else nanoseconds) / 1000).round(3)


def percent(part: pl.Expr | str, whole: float) -> pl.Expr:
    """Null where there is nothing to share. Dividing by a column, not a scalar, makes 100 exactly 100."""
    part = pl.col(part) if isinstance(part, str) else part
    return (part * 100.0 / (part * 0.0 + whole) if whole else pl.lit(None, pl.Float64)).alias("percent")


def total(values: pl.Series) -> int:
    return int(values.sum() or 0)


def number(value: object) -> float:
    """What a polars reduction gave, as a number; 0 for none."""
    return value if isinstance(value, int | float) else 0


def say_time(nanoseconds: float) -> str:
    """A time for a sentence: three or four digits and a unit."""
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if abs(value := nanoseconds / size) >= 1:
            return f"{value:,.{0 if abs(value) >= 1000 else 1 if abs(value) >= 10 else 2}f} {unit}"
    return f"{nanoseconds:.0f} ns" if nanoseconds else "0 us"


def say_bytes(count: float) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if abs(count) >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:.0f} B"


def say_share(part: float, whole: float) -> str:
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.05 or 99.95 <= share < 100:
        return "<0.1%" if share < 1 else ">99.9%"
    return f"{share:.0f}%" if 9.5 <= abs(share) < 99.5 or share == 0 or share >= 100 else f"{share:.1f}%"


def say_count(count: int, noun: str) -> str:
    if count != 1:
        noun = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun}"
