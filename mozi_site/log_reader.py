"""Reading the rotated log, by entry and level."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mozi_site.home import private_file

LEVELS = {"debug": 10, "info": 20, "warn": 30, "warning": 30, "error": 40, "critical": 50}
POLL_SECONDS = 0.2

_START = re.compile(r"^\d{4}-\d\d-\d\d [\d:,]+ (DEBUG|INFO|WARNING|ERROR|CRITICAL) ", re.MULTILINE)


class LogReader:
    def __init__(self, path: Path, level: str) -> None:
        self._path, self._level = private_file(path), LEVELS[level]
        self._file = path.open("rb")

    def _entries(self, data: bytes) -> list[str]:
        text = data.decode(errors="replace")
        starts = list(_START.finditer(text))
        ends = [*(start.start() for start in starts[1:]), len(text)]
        return [
            text[start.start() : end]
            for start, end in zip(starts, ends, strict=False)
            if LEVELS[start[1].lower()] >= self._level
        ]

    def latest(self, count: int) -> str:
        entries, number = self._entries(self._file.read()), 1
        while len(entries) < count and (older := Path(f"{self._path}.{number}")).exists():
            entries, number = self._entries(older.read_bytes()) + entries, number + 1
        return "".join(entries[-count:] if count else ())

    def follow(self) -> Iterator[str]:
        """What is written from here on, also after the file has been rotated."""
        while True:
            time.sleep(POLL_SECONDS)
            with suppress(FileNotFoundError):  # between the two renames of a rotation
                rotated = not os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
                yield from self._entries(self._file.read())
                if rotated:
                    old, self._file = self._file, self._path.open("rb")
                    old.close()
