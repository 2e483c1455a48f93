"""The container: a gzipped tar file, written and read in one pass. docs/backup.md describes its members."""

import gzip
import io
import os
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from django.utils.translation import gettext as _
from pydantic import BaseModel, ValidationError

FORMAT = 1
OPENING, KEY, CLOSING = "mozi-backup.json", "secret.key", "end.json"
DATABASE, HOME = "database", "home"
BLOCK = 2**20


class BackupError(Exception):
    pass


class Opening(BaseModel):
    format: int
    created: str
    migrations: list[tuple[str, str]]
    columns: dict[str, list[str]]  # of each table


class Closing(BaseModel):
    rows: dict[str, int]
    last_ids: dict[str, int]
    files: int


class Writer:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar

    def add(self, member: tarfile.TarInfo, content: IO[bytes] | None = None) -> None:
        self._tar.addfile(member, content)
        _forget_members(self._tar)

    def add_bytes(self, name: str, data: bytes) -> None:
        member = tarfile.TarInfo(name)
        member.size, member.mode, member.mtime = len(data), 0o600, int(time.time())
        self.add(member, io.BytesIO(data))


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file appears under its name, for this account alone, only once it is whole and on the disk."""
    descriptor, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            with (
                gzip.GzipFile("", "wb", 1, file) as packed,
                tarfile.TarFile(fileobj=packed, mode="w", encoding="utf-8", copybufsize=BLOCK) as tar,
            ):
                yield Writer(tar)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def members(path: Path) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
    """Each member with its content. The checksum of the whole is tested after the last."""
    with gzip.open(path) as packed, tarfile.TarFile(fileobj=packed, encoding="utf-8") as tar:
        while member := tar.next():
            yield member, (tar.extractfile(member) if member.isreg() else None) or io.BytesIO()
            _forget_members(tar)
        while packed.read(BLOCK):
            pass


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a damaged archive raises into one error."""
    try:
        yield
    except ValidationError:
        raise BackupError(
            _("%(path)s is damaged: its description cannot be read.") % {"path": path}
        ) from None
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, OverflowError) as error:
        raise BackupError(
            _("%(path)s is damaged, or is not a backup of Mozi: %(error)s.") % {"path": path, "error": error}
        ) from None


def is_backup(path: Path) -> bool:
    try:
        with reading(path):
            return next((member.name == OPENING for member, _content in members(path)), False)
    except BackupError:
        return False


def _forget_members(tar: tarfile.TarFile) -> None:
    vars(tar)["members"].clear()  # tarfile would keep every header in memory
