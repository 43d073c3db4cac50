"""One row of a summary."""

from dataclasses import dataclass

from proftui.analysis.query import Clause, Query


@dataclass(frozen=True, kw_only=True)
class Finding:
    id: str
    """The kind of finding. Scripts match this, so it never changes."""
    finding: str
    evidence: str
    advice: str | None = None
    stake_ns: float | None = None
    """What the fix would win in one run. None where the trace cannot tell."""
    run_ns: float | None = None
    """The length of that run."""
    source: str | None = None
    """The user's own code that is responsible."""
    is_context: bool = False
    """Whether it only describes the run or the recording, and names nothing to fix."""
    view: str
    """Where Enter leads, with these three."""
    query: Query | Clause | None = None
    measure: str | None = None
    focus: str | None = None
    """The name of the row that gets the cursor."""
