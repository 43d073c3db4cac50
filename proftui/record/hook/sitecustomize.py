"""Python imports this at start-up, from the folder that `proftui record` puts first on PYTHONPATH."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    try:
        importlib.import_module("_proftui_hook").install()
    except Exception as error:
        os.write(2, f"proftui: cannot record, and the script goes on: {error!r}\n".encode())
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]

    # This file hides any other of its name, such as Debian's, so it runs that one.
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if hidden is not None and hidden.loader is not None:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(hidden)
        hidden.loader.exec_module(sys.modules["sitecustomize"])


_start()
