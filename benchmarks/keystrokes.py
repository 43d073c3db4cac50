"""The app in a real pseudo-terminal: the time from a key to the last byte of its answer."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time

from benchmarks.timing import ENVIRONMENT, PROFTUI

UP, DOWN, PAGE_DOWN, ENTER, BACKSPACE = "\x1b[A", "\x1b[B", "\x1b[6~", "\r", "\x7f"
QUIET_SECONDS = 0.35  # past the 0.15 s after which the app says that it is working


class Screen:
    def __init__(self, trace, columns=120, rows=40):
        self.master, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        environment = ENVIRONMENT | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        self.process = subprocess.Popen([PROFTUI, trace], env=environment, start_new_session=True, **streams)
        os.close(terminal)
        seen = b""
        while b"What to change" not in seen:
            seen += os.read(self.master, 1 << 16)
        time.sleep(3)  # as someone who reads the summary would
        self.press("")

    def press(self, key):
        """Milliseconds, or None if the key changed nothing."""
        began, last, patience = time.perf_counter(), None, QUIET_SECONDS
        os.write(self.master, key.encode())
        while select.select([self.master], [], [], patience)[0]:
            patience = 60 if b"Working" in os.read(self.master, 1 << 20) else QUIET_SECONDS
            last = time.perf_counter()
        return last and 1000 * (last - began)

    def times(self, keys):
        return [took for key in keys if (took := self.press(key))]

    def close(self):
        os.write(self.master, b"\x03")
        while self.process.poll() is None and select.select([self.master], [], [], 5)[0]:
            try:
                os.read(self.master, 1 << 16)
            except OSError:
                break
        self.process.wait()


def measure(trace):
    """Each kind of key's times. Every first use is counted."""
    screen = Screen(trace)
    try:
        found = {"view switch": screen.times("1234512345213")}
        found["cursor and page"] = screen.times([DOWN] * 20 + [UP] * 5 + [PAGE_DOWN] * 15)
        found["sort"] = screen.times(">>r<<r")
        screen.press("2")
        found["sort"] += screen.times(">>>r<<<r")
        screen.times("12")
        found["drill-down"] = screen.times(
            [ENTER, ENTER, ENTER, "q", "q", "q", "4", ENTER, ENTER, "q", "q", "5", ENTER, "q"]
        )
        found["query keystroke"] = []
        for view, query in (("2", "conv"), ("1", "t~norm;d>50us"), ("3", "add")):
            screen.times([view, "/"])
            found["query keystroke"] += screen.times([*query, *[BACKSPACE] * len(query)])
            screen.press(ENTER)
        screen.times("2:memory")
        found["first use of memory, tree, timeline"] = screen.times([ENTER, "6"])
        screen.press("2")
        found["first use of memory, tree, timeline"] += screen.times("t")
        found["timeline redraw"] = screen.times("Fwwwwwwddaawwwwssss")
    finally:
        screen.close()
    return found
