"""Input shapes, for reading."""

import re
from functools import lru_cache


@lru_cache(maxsize=1024)
def brief_shapes(shapes: str | None) -> str:
    """[[2,3],[4],[],[]] as 2x3, 4: what tells two calls apart, in few cells."""
    inner = re.sub(r"(?<!,\[\])(?:,\[\])++\]( \+.*)?$", r"]\1", shapes or "")
    inner = re.sub(r"^\[(?:\[\],)*(.*)\]", r"\1", inner)
    brief = re.sub(r"\[([-\dx]+)\]", r"\1", re.sub(r"(\d),", r"\1x", inner)).replace(",", ", ")
    return "" if brief == "[]" else brief
