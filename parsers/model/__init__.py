"""The Trace that every format becomes, and the algorithms on its tables."""

from proftui.parsers.model.metadata import Collective, Device, EventArgs, Framework, Recorded, TraceMetadata
from proftui.parsers.model.raw_trace import RawTrace
from proftui.parsers.model.trace import FRAME_KINDS, STAND_IN, TABLES, Columns, Kind, Trace
