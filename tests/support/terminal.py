"""A real pseudo-terminal, and the screen that a person would see on it."""

import time
from contextlib import suppress

import pexpect
import pyte

ENTER, SHIFT_TAB, UP, DOWN, CTRL_C, CTRL_D, CTRL_U = (
    "\r",
    "\x1b[Z",
    "\x1b[A",
    "\x1b[B",
    "\x03",
    "\x04",
    "\x15",
)


class Terminal:
    def __init__(self, installation, *arguments, cwd=None, rows=40, columns=100):
        environment = installation.environment | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
        for name in ("NO_COLOR", "COLUMNS", "LINES"):
            environment.pop(name, None)
        program, *rest = [*installation.command, *arguments]
        self.child = pexpect.spawn(
            program, rest, env=environment, cwd=cwd or installation.folder, dimensions=(rows, columns)
        )
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self.screen.write_process_input = self.child.send  # the answers to "where is the cursor?"
        self._stream, self.raw = pyte.ByteStream(self.screen), b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        print(self.text)
        self.child.close(force=True)

    @property
    def text(self):
        """With what has scrolled away."""
        above = ["".join(row[x].data for x in range(self.screen.columns)) for row in self.screen.history.top]
        return "\n".join(line.rstrip() for line in [*above, *self.screen.display]).rstrip()

    def _read(self):
        with suppress(pexpect.TIMEOUT):
            while data := self.child.read_nonblocking(65536, 0.05):
                self.raw += data
                self._stream.feed(data)

    def until(self, check):
        deadline = time.monotonic() + 120
        while not check():
            assert time.monotonic() < deadline
            try:
                self._read()
            except pexpect.EOF:
                assert check(), "the program has ended"

    def see(self, words, times=1):
        self.until(lambda: self.text.count(words) >= times)

    def press(self, keys):
        self.child.send(keys)

    def enter(self, text, after=""):
        self.see(after)
        self.child.send(text + ENTER)

    def exit_code(self):
        with suppress(pexpect.EOF):
            while True:
                self._read()
        return self.child.wait()
