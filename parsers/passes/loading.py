"""What a pass may use beside the trace."""

from dataclasses import dataclass

from proftui.parsers.io.context import LoadContext
from proftui.parsers.model import Trace


@dataclass(frozen=True)
class Loading:
    context: LoadContext
    """Takes the warnings."""
    runs: str | None = None
    """The value of --runs."""
    capture: Trace | None = None
    """The trace that --capture names."""
