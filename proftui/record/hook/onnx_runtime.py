"""Records ONNX Runtime's sessions. Its profiler starts only with a session, so runs are recorded first, then timed."""

from __future__ import annotations

import atexit
import functools
import glob
import itertools
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from .output import Settings, publish, read_settings, report, say, scratch_path

_RECORDED_RUNS = 10
_TIMED_RUNS = 20
_PHASE_SECONDS = 10
_RUN_METHODS = ("run", "run_with_ort_values", "run_with_iobinding", "run_with_ortvaluevector")


class _Recording:
    """The recording of one session."""

    def __init__(self, settings: Settings, stem: str, prefix: str) -> None:
        self.prefix = prefix
        self.is_done = False
        self._settings = settings
        self._stem = stem
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._recorded: list[float] = []
        self._timed: list[float] | None = None
        self._running = 0

    def begin_run(self) -> None:
        with self._lock:
            self._running += 1

    def end_run(self) -> None:
        with self._lock:
            self._running -= 1

    def count_run(self, session: Any, seconds: float) -> None:
        """Hear of a run that succeeded."""
        with self._lock:
            if self._timed is not None:
                self._timed.append(seconds)
                if len(self._timed) >= _TIMED_RUNS or (len(self._timed) > 1 and sum(self._timed) > _PHASE_SECONDS):
                    self.finish(session)
                return
            self._recorded.append(seconds)
            warm = self._recorded[1 if self._settings.skip is None else self._settings.skip :]
            is_overdue = self._settings.steps is None and sum(warm) > _PHASE_SECONDS
            # The profiler must not end while another thread writes to it.
            if (len(warm) >= (self._settings.steps or _RECORDED_RUNS) or is_overdue) and not self._running:
                session.end_profiling()
                self._timed = []

    def finish(self, session: Any) -> None:
        """Publish the profile. A session that is gone has written its own."""
        if self.is_done or not self._recorded or os.getpid() != self._process:
            return
        self.is_done = True
        if session is not None and self._timed is None:
            session.end_profiling()
        runs = len(self._recorded)
        about = {
            "skipped_runs": min(self._settings.skip or 0, runs - 1),
            "unprofiled_us": [round(seconds * 1e6, 1) for seconds in self._timed or ()],
        }
        what = f"{runs - min(self._settings.skip or 0, runs - 1)} of the runs of {self._stem}"
        for path in sorted(glob.glob(glob.escape(self.prefix) + "_*.json"), key=os.path.getsize)[-1:]:
            publish(path, self._settings.folder, self._stem, about, what)


def patch(onnxruntime: Any) -> None:
    settings = read_settings()
    kind = onnxruntime.InferenceSession
    recordings: weakref.WeakKeyDictionary[Any, _Recording] = weakref.WeakKeyDictionary()
    numbers = itertools.count()
    create = kind.__init__

    @functools.wraps(create)
    def __init__(self: Any, path_or_bytes: Any, sess_options: Any = None, *args: Any, **kwargs: Any) -> None:
        options = sess_options or onnxruntime.SessionOptions()
        if options.enable_profiling:
            report("own-profiler")
            create(self, path_or_bytes, sess_options, *args, **kwargs)
            return
        is_file = isinstance(path_or_bytes, (str, os.PathLike))
        stem = os.path.splitext(os.path.basename(path_or_bytes))[0] if is_file else "model"
        recording = _Recording(settings, stem, scratch_path(f"session-{next(numbers)}"))
        users_prefix = options.profile_file_prefix
        options.enable_profiling = True
        options.profile_file_prefix = recording.prefix
        try:
            create(self, path_or_bytes, options, *args, **kwargs)
        finally:
            options.enable_profiling = False
            options.profile_file_prefix = users_prefix
        recordings[self] = recording
        alive = weakref.ref(self)
        atexit.register(lambda: _guarded(recording, recording.finish, alive()))

    def wrapped(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def run(self: Any, *args: Any, **kwargs: Any) -> Any:
            recording = recordings.get(self)
            if recording is None or recording.is_done:
                return original(self, *args, **kwargs)
            recording.begin_run()
            began = time.perf_counter()
            try:
                result = original(self, *args, **kwargs)
            finally:
                recording.end_run()
            _guarded(recording, recording.count_run, self, time.perf_counter() - began)
            if settings.stop and recording.is_done:
                raise SystemExit(0)
            return result

        return run

    kind.__init__ = __init__
    for name in _RUN_METHODS:
        if hasattr(kind, name):
            setattr(kind, name, wrapped(getattr(kind, name)))


def _guarded(recording: _Recording, function: Callable[..., None], *args: Any) -> None:
    try:
        function(*args)
    except Exception as error:
        recording.is_done = True
        report("failed")
        say(f"recording failed, and the script goes on: {error!r}")
