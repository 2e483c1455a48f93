"""A board as the workspace of one tool call."""

import errno
import posixpath
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from paramiko import SFTPClient

from boards import protection, search, shell
from boards.access import Device
from boards.journal import Journal
from boards.ssh import files
from boards.ssh.pool import in_thread, link_to
from boards.ssh.target import LinkDropped, LinkError
from tools.builtin.shell import BACKGROUND_SECONDS
from tools.text import storable
from tools.workspace.base import MAX_FILE_BYTES, Entry, Found, Process, Search


class BoardWorkspace:
    """It changes nothing and opens nothing protected until boards.gate, which makes the call ask, says that it may."""

    confined = False

    def __init__(self, device: Device, journal: Journal) -> None:
        self.device, self.journal = device, journal
        self.link = link_to(device.target)
        self.may_change = False
        self.may_probe = False  # the caller's commands are its own, and only look
        self.unlocked: set[str] = set()  # protected paths, without links, that this call asked about
        self.upload = b""  # the bytes that were approved, which the shell cannot swap afterwards
        self.seconds: float = BACKGROUND_SECONDS
        self.finder = search.Finder(self)
        self._home = ""
        self._protected: re.Pattern[str] | None = None

    def normalize(self, path: str) -> str:
        if storable(path) != path:
            raise OSError(errno.EINVAL, "Not a valid path", ascii(path))
        if len(path.encode()) > 4000 or any(len(name.encode()) > 255 for name in path.split("/")):
            raise OSError(errno.ENAMETOOLONG, "File name too long", path)
        if path.partition("/")[0] == "~":
            return f"~/{posixpath.normpath(path[1:].lstrip('/'))}".removesuffix("/.")
        return posixpath.normpath(re.sub("^/+", "/", path))

    def is_protected(self, path: str) -> bool:
        return True

    def _absolute(self, sftp: SFTPClient, path: str) -> str:
        self._home = self._home or sftp.normalize(".")
        whole = self._home
        for part in (self.device.board.folder, path):
            whole = self._home + part[1:] if part.partition("/")[0] == "~" else posixpath.join(whole, part)
        return posixpath.normpath(re.sub("^/+", "/", whole))

    def _locate(self, sftp: SFTPClient, path: str, follow: bool = True) -> tuple[str, bool]:
        """The path without links, which is the one that is opened, and whether it is protected."""
        whole = self._absolute(sftp, path)
        if self._protected is None:
            own = [line.strip() for line in self.device.board.protected_paths.splitlines() if line.strip()]
            own = [self._absolute(sftp, p) if p[0] in "~/" else p for p in (*own, "~/.ssh")]
            self._protected = protection.matcher([*protection.ALWAYS, *own, *self._behind_links(sftp, own)])
        folder, name = posixpath.split(whole)
        real = files.resolve(sftp, whole) if follow else posixpath.join(files.resolve(sftp, folder), name)
        return real, self.hides(whole) or self.hides(real)

    def _behind_links(self, sftp: SFTPClient, patterns: list[str]) -> Iterator[str]:
        """A protected folder may itself be a link, and its files then have a second name."""
        for pattern in (p for p in patterns if p.startswith("/")):
            fixed, rest = protection.split(pattern)
            try:
                yield posixpath.join(files.resolve(sftp, fixed), rest)
            except PermissionError:
                continue

    def hides(self, absolute: str) -> bool:
        assert self._protected
        return bool(self._protected.match(absolute))

    async def locate(self, path: str) -> tuple[str, bool]:
        return await self._sftp(path, lambda sftp, normal: self._locate(sftp, normal))

    def _allowed(self, sftp: SFTPClient, path: str, follow: bool = True) -> str:
        real, protected = self._locate(sftp, path, follow)
        if protected and real not in self.unlocked:
            raise PermissionError(
                errno.EACCES, "Protected. Reading it asks first, and only a command can change it"
            )
        return real

    async def allowed(self, path: str) -> str:
        return await self._sftp(path, self._allowed)

    async def _sftp[T](self, path: str, work: Callable[[SFTPClient, str], T], changing: bool = False) -> T:
        normal = self.normalize(path)

        def call() -> T:
            with _about(normal), self.link.sftp(changing) as sftp:
                return work(sftp, normal)

        return await in_thread(call)

    async def fetch(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        return await self._sftp(
            path, lambda sftp, normal: files.read(sftp, self._allowed(sftp, normal), limit)
        )

    async def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        data = await self.fetch(path, limit)
        await self.journal.add("board read", f"[{len(data)} bytes]", path=path)
        return data

    async def write(self, path: str, data: bytes) -> None:
        await self._change(
            "board write", path, lambda sftp, p: files.write(sftp, self._allowed(sftp, p), data)
        )

    async def delete(self, path: str) -> None:
        await self._change(
            "board delete", path, lambda sftp, p: files.delete(sftp, self._allowed(sftp, p, False))
        )

    async def _change(self, action: str, path: str, work: Callable[[SFTPClient, str], None]) -> None:
        self._check_approved()
        event = await self.journal.begin(action, path=self.normalize(path))
        try:
            await self._sftp(path, work, changing=True)
        except OSError as error:
            await self.journal.end(event, f"[{error.strerror}]")
            raise
        await self.journal.end(event, "[Done]")

    def _check_approved(self) -> None:
        if not self.may_change:
            raise PermissionError(errno.EACCES, "This call was not approved to change the board")

    async def stat(self, path: str) -> Entry | None:
        found = await self._sftp(path, lambda sftp, p: files.status(sftp, self._allowed(sftp, p, False)))
        if found is None:
            return None
        path, mode, modified = self.normalize(path), found.st_mode or 0, found.st_mtime or 0
        if stat.S_ISREG(mode):
            return Entry(path, "file", found.st_size or 0, modified)
        return Entry(path, "folder" if stat.S_ISDIR(mode) else "other", 0, modified)

    async def entries(self, path: str = ".") -> list[Entry]:
        found = await self.finder.entries(self.normalize(path))
        await self.journal.add("board read", f"[{len(found)} entries]", path=path)
        return found

    async def search(self, search: Search) -> Found:
        found = await self.finder.search(search)
        details = {"path": search.path, "glob": search.glob, "pattern": search.pattern}
        await self.journal.add("board search", "\n".join(found.lines), **details)
        return found

    async def shell_problem(self) -> str:
        return ""

    async def start(self, command: str) -> Process:
        if self.may_probe:
            return await shell.RecordedProcess.start(self.device, self.journal, command, 30, "board check")
        self._check_approved()
        return await shell.RecordedProcess.start(self.device, self.journal, command, self.seconds)


@contextmanager
def _about(path: str) -> Iterator[None]:
    try:
        yield
    except LinkError, LinkDropped:
        raise
    except OSError as error:
        raise OSError(error.errno or errno.EIO, error.strerror or f"The board said: {error}", path) from None
