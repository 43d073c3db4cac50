"""The views of one trace, in the order in which they are offered. The command line reads this before polars loads."""

# Each view's module in `views`, where it is defined under its name in capitals.
VIEW_MODULES = {
    "summary": "summary",
    "node": "operators",
    "type": "operators",
    "step": "operators",
    "kernel": "kernels",
    "group": "kernels",
    "provider": "providers",
    "tree": "tree",
    "gap": "devices",
    "run": "runs",
    "memory": "memory",
    "gpu": "devices",
    "thread": "threads",
}
