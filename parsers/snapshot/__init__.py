"""PyTorch's memory snapshots. They have no timed events, and so a small model of their own."""

import re

from proftui.parsers.io.source import Source
from proftui.parsers.names import SNAPSHOT_START


def is_snapshot(source: Source) -> bool:
    return bool(re.match(SNAPSHOT_START, source.head, re.DOTALL))
