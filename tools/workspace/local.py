"""A workspace in a folder of this machine."""

import asyncio
import errno
import posixpath
from pathlib import Path

from tools.sandbox.options import SandboxOptions
from tools.workspace import protected
from tools.workspace.base import MAX_FILE_BYTES, Entry, Found, Process, Search
from tools.workspace.folder import Folder

MOUNT = "/workspace"


class LocalWorkspace:
    def __init__(self, root: Path, sandbox: SandboxOptions = SandboxOptions()) -> None:  # noqa: B008
        self.root = root
        self.sandbox = sandbox
        self.folder = Folder(root, sandbox.masked)

    def normalize(self, path: str) -> str:
        if "\0" in path or (not path.isprintable() and any(0xD800 <= ord(c) < 0xE000 for c in path)):
            raise OSError(errno.EINVAL, "Not a valid path", ascii(path))
        normal = posixpath.normpath(path)
        # The shell prints absolute paths, and the model hands them back.
        for prefix in (MOUNT, str(self.root), "~"):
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
        await asyncio.to_thread(self.folder.write, self.normalize(path), data)

    async def delete(self, path: str) -> None:
        await asyncio.to_thread(self.folder.delete, self.normalize(path))

    async def stat(self, path: str) -> Entry | None:
        return await asyncio.to_thread(self.folder.stat, self.normalize(path))

    async def entries(self, path: str = ".") -> list[Entry]:
        return await asyncio.to_thread(self.folder.entries, self.normalize(path))

    async def search(self, search: Search) -> Found:
        raise OSError(errno.ENOSYS, "Searching is not available")

    async def start(self, command: str) -> Process:
        raise OSError(errno.ENOSYS, "The shell is not available")
