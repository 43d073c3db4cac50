"""The installed command, in a real pseudo-terminal."""

import fcntl
import os
import re
import select
import shlex
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pyte
import pytest

from tests.support.pilot import GPU, ORT, PATIENCE

PROFTUI = str(Path(sys.executable).with_name("proftui"))
# Makes the terminal the controlling one, as a login does, and then becomes the command.
LOG_IN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
ALTERNATE_SCREEN, CURSOR, AUTOWRAP, MOUSE = 1049, 25, 7, {1000, 1002, 1003, 1006, 1015}
# pyte prints the parts of these that it does not know.
UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[[<>=][\d;]*u|\x1b\[\?\d+\$p")


class Terminal:
    def __init__(self, command, folder, environment):
        self.master, self.slave = os.openpty()
        self.display = pyte.Screen(80, 24)
        self._stream, self.output = pyte.ByteStream(self.display), b""
        self.resize(80, 24)
        self.settings_before = self.settings
        inherited = {name: os.environ[name] for name in ("PATH", "PROFTUI_CACHE_DIR", "XDG_STATE_HOME")}
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", LOG_IN, *map(str, command)],
            stdin=self.slave,
            cwd=folder,
            env=inherited | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | environment,
        )

    @property
    def settings(self):
        return termios.tcgetattr(self.master)

    @property
    def screen(self):
        return "\n".join(self.display.display)

    @property
    def modes(self):
        """The private modes that are on."""
        modes = {CURSOR, AUTOWRAP}
        for number, switch in re.findall(rb"\x1b\[\?(\d+)([hl])", self.output):
            (modes.add if switch == b"h" else modes.discard)(int(number))
        return modes

    @property
    def styles(self):
        """Every number in a sequence that sets a colour or an attribute."""
        return {int(code or 0) for codes in re.findall(rb"\x1b\[([\d;]*)m", self.output) for code in codes.split(b";")}

    def resize(self, width, height):
        self.display.resize(height, width)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))

    def read(self, seconds):
        data = os.read(self.master, 1 << 16) if select.select([self.master], [], [], seconds)[0] else b""
        self.output += data
        self._stream.feed(UNKNOWN_TO_PYTE.sub(b"", data))
        return data

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"still waiting:\n{self.screen}"
            self.read(0.02)

    def send(self, keys, expected=""):
        os.write(self.master, keys.encode())
        self.until(lambda: expected in self.screen)
        return self

    def drain(self):
        while self.read(0.15):
            pass

    def exit_status(self):
        self.until(lambda: self.process.poll() is not None)
        self.drain()
        return self.process.returncode

    def hang_up(self):
        os.close(self.master)
        self.master = None

    def close(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()
        os.close(self.slave)
        if self.master is not None:
            self.hang_up()


@pytest.fixture
def start(tmp_path):
    terminals = []

    def start(*command, expected="row 1/", **environment):
        terminals.append(terminal := Terminal(command, tmp_path, environment))
        return terminal.send("", expected)

    yield start
    for terminal in terminals:
        terminal.close()


def assert_left_as_it_was(terminal):
    assert terminal.modes == {CURSOR, AUTOWRAP}
    assert terminal.settings == terminal.settings_before
    assert b"Traceback" not in terminal.output


def test_from_opening_to_an_exported_file(start, tmp_path):
    terminal = start(PROFTUI, ORT)
    assert {ALTERNATE_SCREEN, 1000} <= terminal.modes
    terminal.resize(120, 30)
    terminal.until(lambda: "row 1/" in terminal.display.display[28][90:])
    terminal.send("1/t=Conv\re\r", "Wrote 4 rows").send("q")
    assert terminal.exit_status() == 0
    assert (tmp_path / "ort132-cnn-unoptimized-node.csv").read_text().count(",Conv,") == 4
    assert b"wrote ort132-cnn-unoptimized-node.csv" in terminal.output.rpartition(b"\x1b[?1049l")[2]
    assert_left_as_it_was(terminal)


def test_a_piped_trace_keeps_the_keyboard(start):
    terminal = start("sh", "-c", f"cat {shlex.quote(str(GPU))} | {shlex.quote(PROFTUI)} -")
    assert "standard input" in terminal.send("4", "flash_bwd_kernel").screen
    assert terminal.send("q").exit_status() == 0
    assert_left_as_it_was(terminal)


def test_esc_and_a_letter_that_arrive_together_are_two_keys(start):
    assert start(PROFTUI, str(ORT)).send("/", "Tab complete").send("\x1bq").exit_status() == 0


def test_a_file_on_standard_input_is_never_replaced(start, tmp_path):
    (trace := tmp_path / "t.json").write_bytes(ORT.read_bytes())
    terminal = start("sh", "-c", f"exec {shlex.quote(PROFTUI)} - < t.json")
    terminal.send("e\x15t.json\r", "this is an input").send("\x03").exit_status()
    assert trace.read_bytes() == ORT.read_bytes()


def test_an_unusable_file_gets_one_line_after_the_screen_is_restored(start):
    terminal = start(PROFTUI, "[b]\x1b[5m.json", expected="")
    assert terminal.exit_status() == 1
    assert rb"proftui: [b]\x1b[5m.json" in terminal.output.rpartition(b"\x1b[?1049l")[2]
    assert b"\x1b[5m" not in terminal.output
    assert_left_as_it_was(terminal)


@pytest.mark.parametrize("is_signalled", [True, False])
def test_it_exits_when_the_terminal_goes_away(start, is_signalled):
    # Only the session's leader is sent SIGHUP, and this shell neither dies of it nor passes it on.
    shielded = ("sh", "-c", 'trap "" HUP; "$0" "$1"; exit $?')
    terminal = start(*(() if is_signalled else shielded), PROFTUI, ORT)
    terminal.hang_up()
    assert terminal.process.wait(PATIENCE) == 128 + signal.SIGHUP


def test_ctrl_c_quits_from_anywhere(start):
    terminal = start(PROFTUI, ORT).send("e", "Export")
    assert terminal.send("\x03").exit_status() == 0
    assert_left_as_it_was(terminal)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_the_terminal(start, number):
    terminal = start(PROFTUI, ORT)
    terminal.process.send_signal(number)
    assert terminal.exit_status() == 128 + number
    assert_left_as_it_was(terminal)


def test_ctrl_z_suspends_and_fg_resumes(start):
    terminal = start("sh", "-mc", '"$0" "$1"; echo stopped; read line; fg', PROFTUI, ORT)
    terminal.send("2", "Self ms").send("\x1a", "stopped")
    assert_left_as_it_was(terminal)
    terminal.display.reset()
    terminal.send("\r", "row 1/").send("j", "row 2/")
    assert ALTERNATE_SCREEN in terminal.modes and "Self ms" in terminal.screen
    assert terminal.send("q").exit_status() == 0
    assert_left_as_it_was(terminal)


def test_quitting_does_not_wait_for_a_load_that_is_stuck(start, tmp_path):
    os.mkfifo(pipe := tmp_path / "stuck.json")
    with pipe.open("r+b", buffering=0) as writer:
        writer.write(ORT.read_bytes()[:5000])
        terminal = start(PROFTUI, pipe, expected="q quit")
        terminal.until(lambda: not select.select([writer], [], [], 0)[0])  # the reader has all there is
        assert terminal.send("q").exit_status() == 0
    assert_left_as_it_was(terminal)


def tour(terminal):
    stops = {
        ":mem\r": "Peak",
        "6": "Dev total",
        "v": "zoom",
        "4i": "Launched by",
        "qt": "gpu0",
        "?": "Keys",
        "qe": "no table",
    }
    for keys, expected in (stops | {"qe\t": "Export"}).items():
        terminal.send(keys, expected)
    terminal.drain()
    return terminal


def test_no_color_and_no_mouse(start):
    terminal = tour(start(PROFTUI, GPU, "--no-mouse", NO_COLOR="1"))
    assert terminal.styles <= {0, 1, 2, 4, 7, 39, 49} and 7 in terminal.styles
    assert not terminal.modes & MOUSE


def test_sixteen_colours_and_the_ascii_flag(start):
    terminal = tour(start(PROFTUI, GPU, "--ascii", TERM="xterm"))
    assert 36 in terminal.styles and not terminal.styles & {38, 48}
    assert terminal.output.isascii()


@pytest.mark.parametrize("variable", ["LANG", "LC_ALL"])
def test_the_c_locale_gets_ascii(start, variable):
    terminal = tour(start(PROFTUI, GPU, **{variable: "C"}))
    assert terminal.output.isascii() and "??" not in terminal.screen


def test_a_slow_link_is_spared(start):
    terminal = start(PROFTUI, GPU, "-q", "run>=0")
    for key, sign in (("0", "What to change"), ("1", "Shapes"), ("2", "Type "), ("3", "Run "), ("6", "Dev total")):
        terminal.send(key, sign).drain()
        costs = []
        for row in (2, 3):
            before = len(terminal.output)
            terminal.send("j", f"row {row}/").drain()
            costs.append(len(terminal.output) - before)
        assert max(costs) < 1000, (key, costs)
    terminal.send("/", "Tab complete").drain()
    assert terminal.read(1.2) == b""
