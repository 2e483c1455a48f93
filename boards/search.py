"""Listing and searching a board's folders: `find` and `tar` there, the patterns here.

SFTP would take four round trips a file, and paramiko cannot list a folder that holds a name in GBK.
"""

import asyncio
import errno
import posixpath
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from boards import protection
from boards.ssh import files, matching, process
from boards.ssh.target import LinkDropped, LinkError
from tools.sandbox.isolated import isolated
from tools.text import storable
from tools.workspace.base import MAX_FILE_BYTES, Entry, Found, Search
from tools.workspace.scan import MAX_DEPTH, SKIPPED_FOLDERS
lazy from boards.workspace import BoardWorkspace

SECONDS = 30
MAX_LISTING_BYTES = 16 * 2**20
BATCH_BYTES = 8 * 2**20
BATCH_FILES = 500
MAX_SEARCHED_BYTES = 256 * 2**20
MAX_KERNEL_FILE_BYTES = 2**16  # in a folder's search: they all claim to be empty, and some never end

_KINDS: dict[str, Literal["file", "folder"]] = {"f": "file", "d": "folder"}


@dataclass(frozen=True)
class Selection:
    root: str  # without links
    prefix: str  # turns a name under the root into the path that the caller would write
    sizes: dict[str, int]  # by name; the root itself, if it is a file, has the name ""
    protected: list[str]


class Finder:
    def __init__(self, workspace: BoardWorkspace) -> None:
        self._workspace = workspace
        self._selected: dict[tuple[Search, bool], Selection] = {}

    async def _find(self, root: str, shown: str, expression: str) -> list[list[str]]:
        """The kind, size, time and name of each thing found, the root first."""
        command = rf"find {shlex.quote(root)} {expression} -printf '%y %s %T@ %P\0' 2>/dev/null"
        result = await process.run(self._workspace.link, command, SECONDS, limit=MAX_LISTING_BYTES)
        if result.code is None:
            raise OSError(errno.E2BIG, "Too many files to go through. Name a smaller folder", shown)
        found = [
            record.split(" ", 3) for record in result.output.decode(errors="surrogateescape").split("\0")[:-1]
        ]
        if not found:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", shown)
        if result.code and len(found) == 1:
            raise PermissionError(errno.EACCES, "Permission denied", shown)
        return found

    async def entries(self, path: str) -> list[Entry]:
        folder, *found = await self._find(await self._workspace.allowed(path), path, "-maxdepth 1")
        if folder[0] != "d":
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
        return [
            Entry(
                _prefix(path) + storable(name),
                _KINDS.get(kind, "other"),
                int(size) * (kind == "f"),
                float(time),
            )
            for kind, size, time, name in sorted(found, key=lambda record: record[3])
        ]

    def anchored(self, search: Search) -> Search:
        """A glob such as /var/log/*.log says itself where to start."""
        if search.glob.startswith(("/", "~/")):
            fixed, rest = protection.split(search.glob)
            search = replace(search, path=fixed, glob=f"/{rest}" if rest else "")
        return replace(search, path=self._workspace.normalize(search.path))

    async def select(self, search: Search) -> Selection:
        """The files that an anchored search would look at."""
        workspace = self._workspace
        root = await workspace.allowed(search.path)
        key = Search(search.path, search.glob), root in workspace.unlocked
        if key not in self._selected:
            skipped = [f"-name {name}" for name in sorted(SKIPPED_FOLDERS - set(search.glob.split("/")))]
            pruned = " -o ".join([*skipped, "-path /proc", "-path /sys", "-path /dev"])
            start = shlex.quote(_literally(root))
            tests = rf"-path {start} -o -type d \( {pruned} \) -prune -false -o -type f"
            first, *found = await self._find(root, search.path, rf"-maxdepth {MAX_DEPTH} \( {tests} \)")
            sizes = {name: int(size) for _, size, _, name in found}
            names = await isolated(matching.select, search, list(sizes), seconds=SECONDS)
            hidden = set() if key[1] else await asyncio.to_thread(self._hidden, root, names)
            self._selected[key] = (
                Selection(
                    root,
                    _prefix(search.path),
                    {n: sizes[n] for n in names if n not in hidden},
                    sorted(hidden),
                )
                if first[0] == "d"
                else Selection(root, search.path, {"": int(first[1])}, [])
            )
        return self._selected[key]

    def _hidden(self, root: str, names: list[str]) -> set[str]:
        return {name for name in names if self._workspace.hides(posixpath.join(root, name))}

    async def search(self, search: Search) -> Found:
        search = self.anchored(search)
        selection = await self.select(search)
        if search.pattern is None:
            lines, skipped = [selection.prefix + name for name in selection.sizes], list[str]()
        else:
            lines, skipped = await self._grep(search, selection)
        notes = [f"{selection.prefix}{name} (protected: name it to ask)" for name in selection.protected[:10]]
        notes += [selection.prefix + name for name in skipped[:20]]
        return Found(
            [storable(line) for line in lines[: search.limit]],
            len(lines) > search.limit,
            [*map(storable, notes)],
        )

    async def _grep(self, search: Search, selection: Selection) -> tuple[list[str], list[str]]:
        lines, skipped, budget = list[str](), list[str](), MAX_SEARCHED_BYTES
        for batch in _batches(selection.sizes):
            size = sum(selection.sizes[name] for name in batch)
            if size > min(budget, MAX_FILE_BYTES):
                skipped += batch
                continue
            budget -= size
            one_by_one = batch == [""] or f"{selection.root}/".startswith(files.KERNEL_FOLDERS)
            found, seen = await (self._grep_files if one_by_one else self._grep_archive)(
                search, selection, batch
            )
            lines += found
            skipped += sorted(set(batch) - set(seen))
            if len(lines) > search.limit:
                break
        return lines, skipped

    async def _grep_archive(
        self, search: Search, selection: Selection, names: list[str]
    ) -> tuple[list[str], list[str]]:
        root = shlex.quote(selection.root)
        command = f"tar -cf - -C {root} --no-recursion --hard-dereference --null -T - 2>/dev/null"
        listing = "".join(f"{name}\0" for name in names).encode(errors="surrogateescape")
        result = await process.run(
            self._workspace.link, command, SECONDS, stdin=listing, limit=2 * MAX_FILE_BYTES
        )
        if result.code is None or not result.output:
            return [], []
        return await isolated(matching.in_archive, search, result.output, selection.prefix, seconds=SECONDS)

    async def _grep_files(
        self, search: Search, selection: Selection, names: list[str]
    ) -> tuple[list[str], list[str]]:
        contents = {}
        for name in names:
            try:
                limit = MAX_KERNEL_FILE_BYTES if name else MAX_FILE_BYTES
                contents[name] = await self._workspace.fetch(selection.prefix + name, limit)
            except OSError as error:
                if not name or isinstance(error, LinkError | LinkDropped):
                    raise
        shown = {selection.prefix + name: data for name, data in contents.items()}
        return await isolated(matching.in_files, search, shown, seconds=SECONDS), list(contents)


def _batches(sizes: dict[str, int]) -> Iterator[list[str]]:
    batch, total = list[str](), 0
    for name, size in sizes.items():
        if batch and (total + size > BATCH_BYTES or len(batch) == BATCH_FILES):
            yield batch
            batch, total = [], 0
        batch.append(name)
        total += size
    if batch:
        yield batch


def _literally(path: str) -> str:
    return "".join(f"\\{c}" if c in "*?[\\" else c for c in path)


def _prefix(path: str) -> str:
    return "" if path == "." else path.rstrip("/") + "/"
