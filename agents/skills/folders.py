"""Skills in folders: finding them, noticing changes, and copying their files. Everything here blocks.

Inside a skill's folder no link is followed.
"""

import errno
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from agents.models.skill import slug
from agents.skills import manifest
from agents.skills.manifest import Manifest
from tools.workspace.base import Entry
from tools.workspace.folder import Folder

MAX_FILES, MAX_BYTES = 1000, 30 * 2**20  # of one skill
MAX_DEPTH = 3
_MAX_PATH_DEPTH = 20
_CLOCK_TICK_NS = 20_000_000
IGNORED = {".git", "__pycache__", "__MACOSX", ".DS_Store", "node_modules"}

Files = Mapping[str, bytes]


@dataclass(frozen=True)
class Found:
    """A skill, and where it came from: a folder (`path` under `root`) or a row."""

    manifest: Manifest
    origin: StrOrPromise
    root: Path | None = None
    path: str = "."
    row_id: int | None = None

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def key(self) -> str:
        return slug(self.name)

    def warned(self, warning: StrOrPromise) -> Found:
        return replace(self, manifest=replace(self.manifest, warnings=(*self.manifest.warnings, warning)))


class _Existing(Folder):
    def open_root(self) -> int:
        return os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)


class Scan:
    """The skills under one folder, and enough to tell cheaply whether they are still the same."""

    def __init__(
        self, root: Path, origin: StrOrPromise, path: str = ".", *, follows_links: bool = False
    ) -> None:
        """`follows_links` admits a skill's folder that is itself a link, directly in a root that admins own."""
        self._origin, self._follows_links = origin, follows_links
        self._started = time.time_ns()
        self.stamps: dict[str, tuple[int, ...]] = {}
        self._watch(root / path)
        self.skills = self._distinct(self._walk(root, path, 0)) if os.path.isdir(root / path) else []

    def is_stale(self) -> bool:
        # A change in the same tick of the file system's clock as the one before leaves the same stamp.
        return any(
            _stamp(path) != stamp or (stamp and abs(self._started - stamp[0]) < _CLOCK_TICK_NS)
            for path, stamp in self.stamps.items()
        )

    def _watch(self, path: Path) -> None:
        self.stamps[str(path)] = _stamp(str(path))

    def _walk(self, root: Path, path: str, depth: int) -> Iterator[Found]:
        name, folder = (root / path).name, _Existing(root)
        self._watch(root / path)
        try:
            entries = folder.entries(path)
            if file := next((entry for entry in entries if manifest.is_manifest(entry.name)), None):
                self._watch(root / file.path)
            if file and depth:
                read = manifest.read(folder.read(file.path, manifest.MAX_BYTES), name)
                yield Found(read, self._origin, root, path)
                return
        except OSError as error:
            yield Found(manifest.unreadable(name, error.strerror or ""), self._origin, root, path)
            return
        found = []
        if file:
            found.append(self._broken(file.name, _("It needs a folder of its own.")))
        for entry in entries:
            if entry.name.startswith(".") or entry.name in IGNORED or entry is file:
                continue
            if entry.kind == "folder" and depth < MAX_DEPTH:
                found += self._walk(root, entry.path, depth + 1)
            elif entry.kind == "other" and depth == 0 and self._follows_links:
                found += self._walk(root / entry.path, ".", 1)
            elif entry.kind == "other":
                found.append(self._broken(entry.name, _("It is a link, and links are not followed here.")))
        if not found and entries and depth == 1:
            found.append(self._broken(name, _("Its folder has no SKILL.md.")))
        yield from found

    def _broken(self, name: str, problem: StrOrPromise) -> Found:
        return Found(Manifest(name, problem=problem), self._origin)

    @staticmethod
    def _distinct(skills: Iterator[Found]) -> list[Found]:
        """A copied folder often keeps the original's name. The copy then goes by its folder's."""

        def folder_of(skill: Found) -> str:
            return (skill.root / skill.path).name if skill.root else skill.name

        named: dict[str, Found] = {}
        for skill in sorted(skills, key=lambda skill: slug(folder_of(skill)) != skill.key):
            if skill.key in named:
                taken = format_lazy(_("Another skill here is named “{name}” too."), name=skill.name)
                name = folder_of(skill)
                name = f"{name[:55]}-{len(named)}" if slug(name) in named else name
                skill = replace(skill, manifest=replace(skill.manifest, name=name)).warned(taken)
            named[skill.key] = skill
        return list(named.values())


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ctime_ns, status.st_size, status.st_ino


def _contents(folder: Folder, path: str, depth: int = 0) -> Iterator[Entry]:
    """Each folder comes after what it holds."""
    for entry in folder.entries(path):
        if entry.name not in IGNORED:
            if entry.kind == "folder" and depth < _MAX_PATH_DEPTH:
                yield from _contents(folder, entry.path, depth + 1)
            yield entry


def files_of(root: Path, path: str) -> tuple[Files, list[str]]:
    """A skill's files, and the links that were left out."""
    folder, prefix = _Existing(root), "" if path == "." else f"{path}/"
    files: dict[str, bytes] = {}
    links, size = [], 0
    for entry in _contents(folder, path):
        size += entry.size
        if size > MAX_BYTES or len(files) > MAX_FILES:
            raise OSError(errno.EFBIG, f"A skill can have at most {MAX_FILES} files and {MAX_BYTES >> 20} MB")
        if entry.kind == "file":
            files[entry.path.removeprefix(prefix)] = folder.read(entry.path, MAX_BYTES)
        elif entry.kind == "other":
            links.append(entry.path.removeprefix(prefix))
    return files, links


def put(folder: Folder, path: str, files: Files, *, keep_others: bool = False) -> None:
    """Make `path` hold these files, writing only what differs."""
    with folder.opened(path, create_folders=True):
        present = {entry.path.removeprefix(f"{path}/"): entry for entry in _contents(folder, path)}
    for name, entry in present.items():
        if (
            not keep_others
            and name not in files
            and (entry.kind != "folder" or not folder.entries(entry.path))
        ):
            folder.delete(entry.path)
    # SKILL.md comes last, so that a skill is not found before its scripts are there.
    for name, data in sorted(files.items(), key=lambda item: manifest.is_manifest(item[0])):
        old = present.get(name)
        if not (
            old and old.kind == "file" and old.size == len(data) and folder.read(old.path, MAX_BYTES) == data
        ):
            folder.write(f"{path}/{name}", data)
            if data.startswith((b"#!", b"\x7fELF")):
                with folder.opened(f"{path}/{name}") as descriptor:
                    os.fchmod(descriptor, 0o755)
