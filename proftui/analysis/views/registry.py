"""The views of one trace, in the order in which they are offered. The command line reads this before polars loads."""

# Each view's name, and where in this package it is defined.
TRACE_VIEWS = {
    "summary": "summary:SUMMARY",
    "node": "operators:NODE",
    "type": "operators:TYPE",
    "step": "operators:STEP",
    "kernel": "kernels:KERNEL",
    "group": "kernels:GROUP",
    "provider": "providers:PROVIDER",
    "tree": "tree:TREE",
    "gap": "devices:GAP",
    "run": "runs:RUN",
    "memory": "memory:MEMORY",
    "gpu": "devices:GPU",
    "thread": "threads:THREAD",
    "critical": "critical:CRITICAL",
    "layer": "model_parts:LAYER",
    "phase": "model_parts:PHASE",
    "instance": "model_parts:INSTANCE",
    "collective": "collectives:COLLECTIVE",
    "function": "functions:FUNCTION",
    "line": "lines:LINE",
    "alive": "alive:ALIVE",
    "block": "alive:BLOCK",
}
VIEW_NAMES = (*TRACE_VIEWS, "rank", "allocator")
VIEW_KEYS = {
    **dict(zip(("summary", "node", "type", "step", "kernel", "group"), "012345", strict=True)),
    "tree": "6",
    "layer": "7",
    "run": "8",
    "critical": "9",
    "rank": "#",
    "collective": "C",
}
"""The keys that open views in the app, which are the same in every trace."""
TAB_ORDER = ("summary", "rank", "node", "type", "kernel", "layer", "run", "critical", "collective", "tree", "group")
"""Which views get a tab first, where not all fit. The others follow."""
