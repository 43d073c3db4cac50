"""Keeps the CUDA allocator's history, and writes a snapshot after the steps and when memory runs out."""

from __future__ import annotations

import os
import pickle
import shlex
from typing import Any

from .output import claim, report, say
from .recorder import Recorder

_MOST_ENTRIES = 200_000


def keep_history(torch: Any, recorder: Recorder) -> None:
    path_of_failure: list[str] = []

    def write(path: str) -> None:
        with open(path, "wb") as file:
            pickle.dump(torch.cuda.memory._snapshot(), file, protocol=4)

    def new_path(ending: str) -> str:
        return claim(os.path.join(recorder.settings.folder, "memory"), recorder.stem, ending)

    def after_the_steps() -> None:
        if torch.cuda.is_initialized():
            path = new_path(".pickle")
            write(path)
            say(f"wrote a memory snapshot; to open: proftui {shlex.quote(path)}")

    def on_failure() -> None:
        # A script may catch the error and go on, so the latest failure replaces the earlier ones.
        if not path_of_failure:
            path_of_failure.append(new_path(".oom.pickle"))
            report("out-of-memory")
            say(f"memory ran out; to see why: proftui {shlex.quote(path_of_failure[0])}")
        write(path_of_failure[0])

    def start() -> None:
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=_MOST_ENTRIES)
        torch._C._cuda_attach_out_of_memory_observer(lambda *sizes: recorder.guard(on_failure))

    # This waits until the script itself sets CUDA up, which a forked child could not do again.
    torch.cuda._lazy_call(lambda: recorder.guard(start))
    recorder.when_done.append(after_the_steps)
