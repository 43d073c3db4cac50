"""Tables from ML profiler traces.

    import proftui
    proftui.load("trace.json").view("type", query="t=Conv", measure="self")

The names in `__all__` are the whole public API. Every submodule is private, and may change.
"""

from proftui._api import Report, TraceWarning, load
from proftui.errors import Error, InputError, UsageError

__version__ = "0.2.0"
__all__ = ["Error", "InputError", "Report", "TraceWarning", "UsageError", "__version__", "load"]
