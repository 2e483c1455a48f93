"""The place where file and shell tools work: a space's folder, or a board over SSH."""

from typing import Protocol


class Workspace(Protocol):
    async def read(self, path: str) -> bytes: ...

    async def write(self, path: str, data: bytes) -> None: ...
