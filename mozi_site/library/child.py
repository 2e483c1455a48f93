"""The program's end of the pipes to `bridge`. It imports only the standard library.

Each line is JSON, and carries the `id` of its call. The program sends `call`, then `decision` or `cancel`.
The bridge sends any number of `event`s, then `result` or `error`.
"""

import json
import os
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

Json = dict[str, Any]

_ENDED = {"error": "Mozi is closed, or its process has ended."}


class MoziError(Exception):
    """A request was refused, or failed. The text says why."""


class Child:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            # -P, or a tools.py in the current folder would be taken for Mozi's package of that name.
            [sys.executable, "-P", "-m", "mozi_site.library.bridge"],
            env={**os.environ, **environment, "DJANGO_SETTINGS_MODULE": "mozi_site.settings"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl+C is the program's to handle
        )
        self._inboxes: dict[str, SimpleQueue[Json]] = {}
        self._writing = threading.Lock()
        self._ended = False
        threading.Thread(target=self._read, name="mozi", daemon=True).start()
        try:
            self.call("prepare")
        except BaseException:
            self.close()
            raise

    def call(self, name: str, hear: Callable[[Json], bool | None] | None = None, /, **arguments: Any) -> Any:
        """`hear` gets each event in the calling thread, and returns its decision if the event needs one."""
        key = uuid.uuid4().hex
        inbox = self._inboxes[key] = SimpleQueue()
        try:
            self._send({"id": key, "call": name, "arguments": arguments})
            line = _ENDED if self._ended and inbox.empty() else self._follow(key, inbox, hear)
        finally:
            del self._inboxes[key]
        if "error" in line:
            raise MoziError(line["error"])
        return line["result"]

    def _follow(self, key: str, inbox: SimpleQueue[Json], hear: Callable[[Json], bool | None] | None) -> Json:
        try:
            while "event" in (line := inbox.get()):
                if hear and (decision := hear(line["event"])) is not None:
                    self._send({"id": key, "decision": decision})
        except BaseException:
            self._send({"id": key, "cancel": True})
            while "event" in inbox.get():
                pass
            raise
        return line

    def close(self) -> None:
        assert self._process.stdin
        self._send(None)  # closing is not enough while a fork of the program holds the pipe too
        with self._writing, suppress(OSError):
            self._process.stdin.close()
        self._process.wait()

    def _send(self, line: Json | None) -> None:
        assert self._process.stdin
        data = json.dumps(line).encode() + b"\n"
        with self._writing, suppress(OSError, ValueError):  # it has ended, which `_read` reports
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def _read(self) -> None:
        assert self._process.stdout
        try:
            with self._process.stdout as lines:
                for line in map(json.loads, lines):
                    if inbox := self._inboxes.get(line["id"]):
                        inbox.put(line)
        finally:
            self._ended = True
            for inbox in list(self._inboxes.values()):
                inbox.put(_ENDED)
