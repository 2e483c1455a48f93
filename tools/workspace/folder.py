"""Host access to a folder that a shell may be changing at the same moment.

A path is never resolved and then opened: each step opens one name under the descriptor of the last,
and follows no link.
"""

import errno
import os
import secrets
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tools.workspace.base import Entry

SAFE = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CLOEXEC


class Folder:
    """Takes normalized paths. Its methods block."""

    def __init__(self, root: Path, masked: Sequence[str | Path] = ()) -> None:
        self.root = root
        self._masked = masked

    def hidden(self) -> set[tuple[int, int]]:
        """The masked paths as (device, inode), which no other spelling or new name evades."""
        found = set()
        for path in self._masked:
            with suppress(OSError):
                found.add(_identity(os.stat(path)))
        return found

    def open_root(self) -> int:
        try:
            return os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            return os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)

    @contextmanager
    def opened(self, path: str, create_folders: bool = False) -> Iterator[int]:
        """A descriptor of the regular file or the folder at `path`."""
        hidden = self.hidden()
        descriptor = self.open_root()
        try:
            _check(os.fstat(descriptor), hidden)
            for name in path.split("/") if path != "." else ():
                if create_folders:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=descriptor)
                parent, descriptor = descriptor, _open(name, descriptor)
                os.close(parent)
                _check(os.fstat(descriptor), hidden)
            yield descriptor
        except OSError as error:
            error.filename = path
            raise
        finally:
            os.close(descriptor)

    @contextmanager
    def _parent(self, path: str, create: bool = False) -> Iterator[tuple[int, str, os.stat_result | None]]:
        """The folder that holds `path`, its last name, and what is there now."""
        folder, _, name = path.rpartition("/")
        with self.opened(folder or ".", create) as parent:
            try:
                status = os.stat(name, dir_fd=parent, follow_symlinks=False)
            except FileNotFoundError:
                status = None
            if status and _identity(status) in self.hidden():
                raise PermissionError(errno.EACCES, "Not part of the workspace")
            yield parent, name, status

    def read(self, path: str, limit: int) -> bytes:
        with self.opened(path) as descriptor, open(descriptor, "rb", closefd=False) as file:
            size = os.fstat(descriptor).st_size
            if size > limit:
                raise OSError(errno.EFBIG, f"Too large: {size:,} bytes, and the limit is {limit:,}")
            return file.read(size)

    def write(self, path: str, data: bytes, in_place: bool = False) -> None:
        """Replace the file in one step, so that a failure leaves the old content."""
        with self._parent(path, create=True) as (parent, name, old):
            if old and stat.S_ISDIR(old.st_mode):
                raise IsADirectoryError(errno.EISDIR, "Is a directory")
            if old:
                _check(old, set())
            draft = name if in_place else f".mozi-{secrets.token_hex(8)}"
            flags = os.O_WRONLY | os.O_CREAT | SAFE | (0 if in_place else os.O_EXCL)
            try:
                with open(os.open(draft, flags, 0o644, dir_fd=parent), "wb") as file:
                    if old:
                        os.fchmod(file.fileno(), old.st_mode & 0o777)
                    file.write(data)
                    file.truncate()
                    os.fsync(file.fileno())
                os.rename(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
            except OSError:
                if not in_place:
                    with suppress(OSError):
                        os.unlink(draft, dir_fd=parent)
                raise

    def delete(self, path: str) -> None:
        with self._parent(path) as (parent, name, status):
            remove = os.rmdir if status and stat.S_ISDIR(status.st_mode) else os.unlink
            remove(name, dir_fd=parent)

    def stat(self, path: str) -> Entry | None:
        with suppress(FileNotFoundError), self._parent(path) as (_, _, status):
            return _entry(path, status) if status else None
        return None

    def entries(self, path: str) -> list[Entry]:
        prefix, hidden, found = "" if path == "." else f"{path}/", self.hidden(), []
        with self.opened(path) as descriptor:
            for name in sorted(os.listdir(descriptor)):
                with suppress(FileNotFoundError):
                    status = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
                    if _identity(status) not in hidden:
                        found.append(_entry(prefix + os.fsencode(name).decode(errors="replace"), status))
        return found


def _open(name: str, parent: int) -> int:
    try:
        return os.open(name, os.O_RDONLY | SAFE, dir_fd=parent)
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise PermissionError(errno.EACCES, "File tools do not follow symbolic links") from None
        raise


def _check(status: os.stat_result, hidden: set[tuple[int, int]]) -> None:
    if _identity(status) in hidden:
        raise PermissionError(errno.EACCES, "Not part of the workspace")
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise PermissionError(errno.EACCES, "A link or a special file, not a regular file")


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _entry(path: str, status: os.stat_result) -> Entry:
    if stat.S_ISREG(status.st_mode):
        return Entry(path, "file", status.st_size, status.st_mtime)
    return Entry(path, "folder" if stat.S_ISDIR(status.st_mode) else "other", 0, status.st_mtime)
