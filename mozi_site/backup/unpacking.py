"""An archive into a scratch folder, which verifies all of it. No member can write outside that folder."""

import os
import re
import shutil
import stat
import tarfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import orjson
from django.utils.translation import gettext as _

from mozi_site.backup import archive, home
from mozi_site.backup.archive import BLOCK, BackupError, Closing, Opening
from tools.workspace.folder import SAFE, Folder

_BATCH = re.compile(rf"{archive.DATABASE}/(\w+)/\d+\.jsonl")
_LONGEST_DESCRIPTION = 16 * 2**20


@dataclass(frozen=True)
class Unpacked:
    opening: Opening
    closing: Closing
    key: str
    folder: Path

    @property
    def home(self) -> Path:
        return self.folder / archive.HOME

    def lines(self, table: str) -> Iterator[bytes]:
        if self.closing.rows[table]:
            with (self.folder / archive.DATABASE / table).open("rb") as file:
                yield from file


def unpack(path: Path, folder: Path) -> Unpacked:
    for part in (archive.HOME, archive.DATABASE):
        (folder / part).mkdir()
    files, rows = _Files(folder / archive.HOME), Counter[str]()
    with archive.reading(path):
        members = archive.members(path)
        opening = _opening(_described(members, archive.OPENING))
        key, closing = _described(members, archive.KEY).decode(), None
        for member, content in members:
            if member.name == archive.CLOSING:
                closing = Closing.model_validate_json(content.read(_LONGEST_DESCRIPTION))
            elif (batch := _BATCH.fullmatch(member.name)) and batch[1] in opening.columns:
                with (folder / archive.DATABASE / batch[1]).open("ab") as file:
                    while data := content.read(BLOCK):
                        file.write(data)
                        rows[batch[1]] += data.count(b"\n")
            else:
                files.add(member, content)
        counted = {table: rows[table] for table in opening.columns}
        if not (key and closing and closing.rows == counted and closing.files == files.count):
            raise ValueError(_("part of it is missing"))
        files.date_folders()
    (folder / archive.HOME / archive.KEY).touch(mode=0o600)
    (folder / archive.HOME / archive.KEY).write_text(key)
    return Unpacked(opening, closing, key, folder)


def _described(members: Iterator[tuple[tarfile.TarInfo, IO[bytes]]], name: str) -> bytes:
    found = next(members, None)
    if not found or found[0].name != name:
        raise ValueError(_("it has no %(name)s") % {"name": name})
    return found[1].read(_LONGEST_DESCRIPTION)


def _opening(data: bytes) -> Opening:
    match orjson.loads(data):
        case {"format": int(version)} if version > archive.FORMAT:
            raise BackupError(
                _("This backup has format %(version)s, of a later release. Upgrade Mozi first.")
                % {"version": version}
            )
    return Opening.model_validate_json(data)


class _Files:
    def __init__(self, root: Path) -> None:
        self._root = Folder(root)
        self._folder_times: list[tuple[str, float]] = []
        self.count = 0

    def add(self, member: tarfile.TarInfo, content: IO[bytes]) -> None:
        self.count += 1
        try:
            with self._place(member.name) as (parent, name):
                self._create(member, content, parent, name)
        except FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError:
            raise _misplaced(member.name) from None

    def _create(self, member: tarfile.TarInfo, content: IO[bytes], parent: int, name: str) -> None:
        if member.isdir():
            os.mkdir(name, dir_fd=parent)
            os.chmod(name, member.mode & 0o777 | 0o700, dir_fd=parent)
            self._folder_times.append((member.name, member.mtime))
        elif member.isreg():
            with open(
                os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL | SAFE, 0o600, dir_fd=parent), "wb"
            ) as file:
                shutil.copyfileobj(content, file, BLOCK)
                file.flush()
                os.fchmod(file.fileno(), member.mode & 0o777)
                os.utime(file.fileno(), (member.mtime, member.mtime))
        elif member.issym() and member.name.count("/") > 1:
            os.symlink(member.linkname, name, dir_fd=parent)
        elif member.islnk():
            with self._place(member.linkname) as (folder, first):
                if not stat.S_ISREG(os.stat(first, dir_fd=folder, follow_symlinks=False).st_mode):
                    raise _misplaced(member.name)
                os.link(first, name, src_dir_fd=folder, dst_dir_fd=parent, follow_symlinks=False)
        else:
            raise _misplaced(member.name)

    @contextmanager
    def _place(self, member_name: str) -> Iterator[tuple[int, str]]:
        top, *steps = member_name.split("/")
        if top != archive.HOME or not steps or {"", ".", ".."} & set(steps) or not home.is_content(steps[0]):
            raise _misplaced(member_name)
        with self._root.opened("/".join(steps[:-1]) or ".") as parent:
            yield parent, steps[-1]

    def date_folders(self) -> None:
        for member_name, time in self._folder_times:
            with self._place(member_name) as (parent, name):
                os.utime(name, (time, time), dir_fd=parent, follow_symlinks=False)


def _misplaced(name: str) -> ValueError:
    return ValueError(_("%(name)s does not belong in it") % {"name": repr(name[:200])})
