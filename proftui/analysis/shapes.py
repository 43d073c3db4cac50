"""Input shapes, for reading."""

import polars as pl


def brief_shapes(shapes: pl.Expr) -> pl.Expr:
    """[[2,3],[4],[],[]] as 2x3, 4: what tells two calls apart, in few cells."""
    inner = shapes.cast(pl.String).str.replace(r"(,\[\])+\]( \+.*)?$", "]$2").str.replace(r"^\[(?:\[\],)*(.*)\]", "$1")
    return (
        inner.str.replace_all(r"(\d),", "${1}x")
        .str.replace_all(r"\[([-\dx]+)\]", "$1")
        .str.replace_all(",", ", ")
        .replace("[]", "")
    )
