"""A workspace in a folder of this machine."""

import asyncio
import dataclasses
import errno
import os
import posixpath
from pathlib import Path

from tools.net import proxy
from tools.sandbox import bubblewrap
from tools.sandbox.isolated import isolated
from tools.sandbox.mounts import WORKSPACE
from tools.sandbox.options import SandboxOptions
from tools.sandbox.process import LocalProcess
from tools.text import storable
from tools.workspace import protected
from tools.workspace.base import MAX_FILE_BYTES, Entry, Found, Process, Search
from tools.workspace.folder import Folder
from tools.workspace.scan import scan

_RESERVED = (*protected.PROTECTED_FILES, protected.PROTECTED_FOLDER)


class LocalWorkspace:
    def __init__(self, root: Path, sandbox: SandboxOptions = SandboxOptions()) -> None:  # noqa: B008
        self.root = root
        self.sandbox = sandbox
        self.folder = Folder(root, sandbox.masked)
        self._reserved = () if sandbox.space_folder else _RESERVED

    def normalize(self, path: str) -> str:
        if storable(path) != path:
            raise OSError(errno.EINVAL, "Not a valid path", ascii(path))
        normal = posixpath.normpath(path)
        # The shell prints absolute paths, and the model hands them back.
        for prefix in (WORKSPACE, str(self.root), "~"):
            if normal == prefix or normal.startswith(f"{prefix}/"):
                return normal[len(prefix) + 1 :] or "."
        if normal.partition("/")[0] in ("", ".."):
            raise PermissionError(errno.EACCES, "Outside the workspace", path)
        return normal

    def is_protected(self, path: str) -> bool:
        return protected.is_protected(self.normalize(path))

    async def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        return await asyncio.to_thread(self.folder.read, self.normalize(path), limit)

    async def write(self, path: str, data: bytes) -> None:
        path = self.normalize(path)
        # A running sandbox has a read-only mount on a protected file; replacing the file would drop it.
        await asyncio.to_thread(self.folder.write, path, data, path in self._reserved)

    async def delete(self, path: str) -> None:
        await asyncio.to_thread(self._delete, self.normalize(path))

    def _delete(self, path: str) -> None:
        entry = self.folder.stat(path) if path in self._reserved else None
        if not entry or entry.kind == "other":
            self.folder.delete(path)
        elif entry.kind == "file":
            self.folder.write(path, b"", in_place=True)
        elif self.folder.entries(path):
            raise OSError(errno.ENOTEMPTY, "Directory not empty", path)

    async def stat(self, path: str) -> Entry | None:
        return await asyncio.to_thread(self._stat, self.normalize(path))

    def _stat(self, path: str) -> Entry | None:
        entry = self.folder.stat(path)
        return None if entry and self._is_placeholder(entry) else entry

    async def entries(self, path: str = ".") -> list[Entry]:
        return await asyncio.to_thread(self._entries, self.normalize(path))

    def _entries(self, path: str) -> list[Entry]:
        return [entry for entry in self.folder.entries(path) if not self._is_placeholder(entry)]

    def _is_placeholder(self, entry: Entry) -> bool:
        """Whether this is there, empty, only for the sandbox to cover."""
        if entry.path not in self._reserved or entry.kind == "other":
            return False
        return not (self.folder.entries(entry.path) if entry.kind == "folder" else entry.size)

    async def search(self, search: Search) -> Found:
        search = dataclasses.replace(search, path=self.normalize(search.path))
        return await isolated(scan, self.folder, search, seconds=30)

    @property
    def confined(self) -> bool:
        return not self.sandbox.unconfined

    async def shell_problem(self) -> str:
        if self.sandbox.unconfined or bubblewrap.known_to_work():
            return ""
        return await asyncio.to_thread(bubblewrap.sandbox_problem)

    async def start(self, command: str) -> Process:
        if problem := await self.shell_problem():
            raise OSError(errno.ENOSYS, f"The shell is off. {problem}")
        if self.sandbox.unconfined:
            os.close(self.folder.open_root())
            return LocalProcess(bubblewrap.unconfined(self.folder, self.sandbox, command))
        proxy_socket = (await proxy.running()).socket_path if self.sandbox.network else ""
        return LocalProcess(bubblewrap.Sandboxed(self.folder, self.sandbox, command, proxy_socket))
