"""The home's files into the archive, while shells may be changing them. No link is followed."""

import errno
import io
import os
import sqlite3
import stat
import tarfile
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from django.utils.translation import gettext as _

from mozi_site.backup import home
from mozi_site.backup.archive import HOME, Writer
from tools.workspace.folder import SAFE

MAX_DEPTH = 200
_SESSIONS = "whatsapp/"  # live SQLite databases, in a folder that no agent can write
_SQLITE = b"SQLite format 3\0"


class _Padded(io.BufferedReader):
    """A tar header promises a size, which a file that shrinks meanwhile must still fill."""

    shrank = False

    def read(self, size: Any = -1, /) -> bytes:
        data = super().read(size)
        self.shrank |= len(data) < size
        return data.ljust(size, b"\0")


class Packer:
    def __init__(self, archive: Writer, root: Path) -> None:
        self._archive, self._root = archive, root
        self._first_names: dict[tuple[int, int, int], str] = {}
        self.count = 0
        self.missing: list[str] = []
        self.notes: list[str] = []

    def pack(self) -> None:
        descriptor = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in home.contents():
                self._entry(descriptor, name, name)
        finally:
            os.close(descriptor)

    def _entry(self, parent: int, name: str, path: str) -> None:
        if _is_disposable(name, path):
            return
        with ExitStack() as stack:
            try:
                status, target, descriptor = _look(parent, name)
            except FileNotFoundError:
                return
            except OSError as error:
                self.missing.append(f"{path!r}: {error.strerror}")
                return
            if descriptor is not None:
                stack.callback(os.close, descriptor)
            member = tarfile.TarInfo(f"{HOME}/{path}")
            member.mode, member.mtime = status.st_mode & 0o777, int(status.st_mtime)
            if target:
                self._link(member, path, target)
            elif descriptor is not None and stat.S_ISDIR(status.st_mode):
                self._folder(member, path, descriptor)
            elif descriptor is not None and stat.S_ISREG(status.st_mode):
                self._file(member, path, descriptor, status)

    def _add(self, member: tarfile.TarInfo, content: Any = None) -> None:
        self._archive.add(member, content)
        self.count += 1

    def _link(self, member: tarfile.TarInfo, path: str, target: str) -> None:
        if "/" not in path:
            self.missing.append(
                _("%(path)s: it is a link to %(target)s, and no link is followed")
                % {"path": repr(path), "target": target}
            )
            return
        if os.path.dirname(path) in ("skills", "plugins"):
            self.notes.append(
                _("%(path)s is kept as a link. Back up %(target)s yourself.")
                % {"path": repr(path), "target": target}
            )
        member.type, member.linkname = tarfile.SYMTYPE, target
        self._add(member)

    def _folder(self, member: tarfile.TarInfo, path: str, descriptor: int) -> None:
        if path.count("/") >= MAX_DEPTH:
            self.missing.append(
                _("%(path)s…: it is more than %(depth)s folders deep")
                % {"path": repr(path[:100]), "depth": MAX_DEPTH}
            )
            return
        member.type = tarfile.DIRTYPE
        self._add(member)
        for name in sorted(os.listdir(descriptor)):
            self._entry(descriptor, name, f"{path}/{name}")

    def _file(self, member: tarfile.TarInfo, path: str, descriptor: int, status: os.stat_result) -> None:
        if status.st_nlink > 1:
            # With the time, because a new file may be given the inode of one that was just deleted.
            identity = (status.st_dev, status.st_ino, status.st_ctime_ns)
            if (first := self._first_names.setdefault(identity, member.name)) != member.name:
                member.type, member.linkname = tarfile.LNKTYPE, first
                self._add(member)
                return
        if path.startswith(_SESSIONS) and os.pread(descriptor, len(_SQLITE), 0) == _SQLITE:
            self._session(member, path)
            return
        member.size = status.st_size
        with _Padded(io.FileIO(descriptor, closefd=False)) as content:
            self._add(member, content)
        if content.shrank or os.fstat(descriptor).st_mtime_ns != status.st_mtime_ns:
            self.notes.append(_("%(path)s changed while it was being copied.") % {"path": repr(path)})

    def _session(self, member: tarfile.TarInfo, path: str) -> None:
        with NamedTemporaryFile() as copy:
            try:
                with (
                    closing(sqlite3.connect(f"{(self._root / path).as_uri()}?mode=ro", uri=True)) as live,
                    closing(sqlite3.connect(copy.name)) as still,
                ):
                    live.backup(still)
            except sqlite3.Error as error:
                self.missing.append(f"{path!r}: {error}")
                return
            member.size = os.path.getsize(copy.name)
            self._add(member, copy)


def _is_disposable(name: str, path: str) -> bool:
    if path.startswith(_SESSIONS):
        return name == "lock" or name.endswith(("-wal", "-shm", "-journal"))
    return name == "__pycache__" and path.startswith("plugins/")


def _look(parent: int, name: str) -> tuple[os.stat_result, str, int | None]:
    """What is there: a link with its target, a file or a folder with a descriptor, or else neither."""
    for _attempt in range(10):
        status = os.stat(name, dir_fd=parent, follow_symlinks=False)
        try:
            if stat.S_ISLNK(status.st_mode):
                return status, os.readlink(name, dir_fd=parent), None
            if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
                return status, "", None
            descriptor = os.open(name, os.O_RDONLY | SAFE, dir_fd=parent)
            return os.fstat(descriptor), "", descriptor
        except OSError as error:
            if error.errno not in (errno.ELOOP, errno.EINVAL):  # else it became, or ceased to be, a link
                raise
    raise OSError(errno.EAGAIN, _("It keeps being replaced"))
