"""Turns a row of any view into the request for its what-if."""

import math

from proftui.analysis.query import Request
from proftui.analysis.query.keys import SCOPE_KEYS
from proftui.analysis.tables import Row, Rows, View
from proftui.errors import UsageError

_FACTORS = (2, 4, 10, math.inf)


def takes_what_if(view: View) -> bool:
    return view.has_events or view.rows_are is not Rows.OTHER


def what_if_of(row: Row, events: Request, is_work: bool) -> Request:
    """Suppose a row twice as fast. `events` selects the row's events, which `is_work` says are on the device."""
    own_measure = row.get("_measure")
    if "_measure" in row and not own_measure and not events.query.without(*SCOPE_KEYS):
        raise UsageError("This row names no operators or kernels: W works on the rows behind it.")
    measure = "device" if is_work else own_measure or events.measure
    # A row that launched nothing can only be faster on the host.
    if measure == "device" and not is_work and row.get("device_us", row.get("device_total_us")) == 0:
        measure = "total"
    return Request(events.query, measure, what_if=_FACTORS[0])


def next_factor(factor: float) -> float:
    """Go round the speed-ups that the app offers."""
    return next((each for each in _FACTORS if each > factor), _FACTORS[0])
