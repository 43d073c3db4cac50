"""Runs a command so that its input, its output and its signals are as they would be without us."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

from proftui.errors import InputError

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_GRACE_SECONDS = 0.1


def run_as_if_bare(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run a command to its end. Return its exit status; or, negated, the signal that ended it."""
    received: list[int] = []
    numbers = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    witness = _Witness()
    try:
        try:
            child = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            remedy = f"write `python {command[0]}`" if command[0].endswith(".py") else "check the command after --"
            raise InputError(f"cannot run {command[0]}: {error.strerror}; {remedy}") from None
        while child.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
            while received:
                number = received.pop(0)
                if not witness.was_signalled():
                    child.send_signal(number)
        return child.returncode
    finally:
        witness.dismiss()
        for number, handler in handlers.items():
            signal.signal(number, handler)


class _Witness:
    """An idle process in our group, which any signal ends.

    Ctrl+C goes to the whole group, and so reaches the command by itself. Only a signal for us alone must be passed on.
    """

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._process = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)

    def was_signalled(self) -> bool:
        try:
            self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return False
        self.dismiss()
        self._start()
        return True

    def dismiss(self) -> None:
        self._process.communicate()
