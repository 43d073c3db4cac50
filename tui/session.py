"""What outlasts one opened trace."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Session:
    leave: Callable[[], object]
    """Quit, or return to the list of traces."""
    groups_file: str | None = None
    inputs: list[str] = field(default_factory=list)
    """Files that no export may replace, beside the open trace's own."""
    has_list: bool = False
    history: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
