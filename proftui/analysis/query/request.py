"""What is asked of a view."""

from dataclasses import dataclass, field, replace

from proftui.analysis.query.clauses import Clause, Query
from proftui.errors import UsageError

MEASURES = {"self": "self time", "total": "total time", "device": "device time"}


@dataclass(frozen=True)
class Request:
    query: Query = field(default_factory=Query)
    measure: str | None = None
    """None until the dataset has chosen its default."""
    sort: str | None = None
    reverse: bool = False
    what_if: float | None = None
    """How many times as fast to suppose the selection, in the run view."""

    def __post_init__(self) -> None:
        if self.what_if is not None and not (isinstance(self.what_if, int | float) and self.what_if > 0):
            raise UsageError("--what-if takes how many times as fast: a positive number, or inf")

    def narrowed(self, query: Query | Clause | None) -> "Request":
        return replace(self, query=self.query & query)

    def with_query(self, query: Query) -> "Request":
        return replace(self, query=query)
