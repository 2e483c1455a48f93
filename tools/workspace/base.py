"""The place where file and shell tools work: a folder here, or a machine elsewhere.

Every failure is an OSError whose `strerror` can be shown to a person or a model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

MAX_FILE_BYTES = 100 * 2**20


@dataclass(frozen=True)
class Entry:
    path: str
    kind: Literal["file", "folder", "other"]  # links, pipes and devices are "other", and are never opened
    size: int
    modified: float

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True)
class Search:
    path: str = "."  # a folder or one file
    glob: str = ""  # without a slash it matches names at any depth
    pattern: str | None = None  # a regular expression; None finds the files themselves
    ignore_case: bool = False
    context: int = 0
    limit: int = 200


@dataclass(frozen=True)
class Found:
    lines: Sequence[str]  # paths, or `path:number:text` as grep prints them
    more: bool = False
    skipped: Sequence[str] = ()  # files that are too large, or unreadable


class Process(Protocol):
    """A running command."""

    async def read(self) -> bytes:
        """The next output, standard error included; empty once the command has ended."""

    async def write(self, data: bytes) -> None: ...

    def close_input(self) -> None: ...

    async def wait(self) -> int:
        """The exit code."""

    def kill(self) -> None:
        """End the command and all that it started, without waiting. Safe to repeat."""


class Workspace(Protocol):
    def normalize(self, path: str) -> str:
        """The one spelling of a path. Raises PermissionError for a path outside the workspace."""

    def is_protected(self, path: str) -> bool:
        """Whether a change to this path must be approved in every mode."""

    async def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        """A whole file. One of more than `limit` bytes is refused."""

    async def write(self, path: str, data: bytes) -> None:
        """Create or replace a file, with its parent folders."""

    async def delete(self, path: str) -> None:
        """Remove a file, a link or an empty folder."""

    async def stat(self, path: str) -> Entry | None: ...

    async def entries(self, path: str = ".") -> list[Entry]:
        """What a folder holds, by name."""

    async def search(self, search: Search) -> Found: ...

    @property
    def confined(self) -> bool:
        """Whether a command can harm nothing outside the workspace."""

    async def shell_problem(self) -> str:
        """Why no command can run here; empty if one can."""

    async def start(self, command: str) -> Process:
        """Start a shell command. The caller must `kill` it in the end."""
