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
TIMELINE_NAME = "timeline"
FIRST_TABS = ("summary", "node", "type", "step")
LAST_TAB = ("rank", "kernel", "layer", "group")
"""After the first tabs and the timeline's, there is one more: the first of these that a dataset has."""
QUESTIONS = {
    "What should I change?": ("summary", "line", "critical"),
    "Which operators are slow?": ("type", "node", "step", "group", "provider"),
    "Which part of my program is slow?": ("layer", "instance", "phase", "tree", "function", "thread"),
    "What does the GPU do?": ("kernel", "gpu", "gap"),
    "What happens over time?": (TIMELINE_NAME, "run"),
    "Where does memory go?": ("alive", "block", "memory", "allocator"),
    "What do the ranks wait for?": ("rank", "collective"),
}
"""The menu of views, by the question that each answers."""
