"""The names in the Chrome traces that proftui writes, which its writer and its reader share.

The events are ordinary ones, which any viewer shows. Their `args` hold the model's own columns, so that reading them
again does not depend on the profiler that they came from.
"""

HEADER_KEY = "proftuiExport"
VERSION = 1

KERNEL = "kernel"
COPY = "copy"
RUN = "run"
MEMORY = "memory"
FAILED_ALLOCATION = "failed allocation"
SYNC = "sync"
"""The categories, beside each Kind of host span."""

OP_ARGS = ("op_type", "provider", "shapes", "dtypes", "scalars")
OP_FLAGS = ("only_launches", "is_users_line", "written_as_operator")
"""A span has these columns of its op. Work that names its own op has them too, with `op_kind` and `op_name`."""
