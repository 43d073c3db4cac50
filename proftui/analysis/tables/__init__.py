"""What a view, a column and a table are."""

from proftui.analysis.tables.column import Column, Look, Section, Unit, label_column, time_column
from proftui.analysis.tables.table import ROW_MASK, Output, Table
from proftui.analysis.tables.view import (
    BY_MEASURE,
    IS_KERNEL,
    MEASURE_COLUMNS,
    Additive,
    Display,
    Drill,
    OverRanks,
    Row,
    Rows,
    TraceView,
    View,
)
