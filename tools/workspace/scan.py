"""Finds files and lines under a local folder. It runs in a child process: a pattern may never finish."""

import errno
import itertools
import os
import re
import stat
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from operator import attrgetter
from typing import Any

lazy import regex  # the syntax of `re`, and ten times its speed on case-blind and leading-wildcard patterns
lazy from wcmatch import glob

from tools.documents.errors import DocumentError
from tools.documents.text import decode
from tools.text import storable
from tools.workspace.base import MAX_FILE_BYTES, Found, Search
from tools.workspace.folder import SAFE, Folder
from tools.workspace.protected import PROTECTED_FILES

SKIPPED_FOLDERS = frozenset({".git", ".cache", ".venv", "node_modules", "__pycache__"})
MAX_DEPTH = 64
MAX_LINE_CHARACTERS = 400

Finder = Callable[[str], Any]


def scan(folder: Folder, search: Search) -> Found:
    scanner = _Scanner(folder, search)
    with folder.opened(search.path) as start:
        if stat.S_ISDIR((status := os.fstat(start)).st_mode):
            found = scanner.folder(start, "" if search.path == "." else f"{search.path}/", 0)
        else:
            found = (line for line in scanner.file(start, search.path, status.st_size))
        with closing(found):
            lines = list(itertools.islice(found, search.limit + 1))
    # A name that is not UTF-8 arrives with surrogates, which nothing downstream can store.
    clean = [storable(line) for line in lines[: search.limit] + scanner.skipped[:20]]
    shown = min(len(lines), search.limit)
    return Found(clean[:shown], len(lines) > search.limit, clean[shown:])


class Matcher:
    """What a search selects, wherever the files come from."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.skipped_folders = SKIPPED_FOLDERS - set(search.glob.split("/"))
        self.wanted = _glob(search.glob) if search.glob else None
        self.find = None if search.pattern is None else _finder(search.pattern, search.ignore_case)

    def lines(self, data: bytes, path: str) -> Iterable[str]:
        assert self.find
        try:
            text = decode(data)
        except DocumentError:
            return ()
        return self._lines(self.find, text, path) if self.find(text) else ()

    def _lines(self, find: Finder, text: str, path: str) -> Iterator[str]:
        lines, around, shown = text.removesuffix("\n").split("\n"), self.search.context, 0
        for index in itertools.compress(itertools.count(), map(find, lines)):
            for near in range(max(shown, index - around), min(len(lines), index + around + 1)):
                match = find(lines[near])
                mark = ":" if match else "-"
                yield f"{path}{mark}{near + 1}{mark}{_excerpt(lines[near], match.start() if match else 0)}"
                shown = near + 1


class _Scanner(Matcher):
    def __init__(self, folder: Folder, search: Search) -> None:
        super().__init__(search)
        self.skipped = list[str]()
        self.hidden = folder.hidden()
        self.hidden_inodes = {inode for _, inode in self.hidden}
        self.start = 0 if search.path == "." else len(search.path) + 1

    def folder(self, descriptor: int, prefix: str, depth: int) -> Generator[str]:
        with os.scandir(descriptor) as listing:
            entries = sorted(listing, key=attrgetter("name"))
        for entry in entries:
            path = prefix + entry.name
            try:
                if entry.is_file(follow_symlinks=False):
                    if self.wanted and not self.wanted(path[self.start :]):
                        continue
                    if self.find is None:
                        if self._is_listed(entry, path):
                            yield path
                        continue
                elif not entry.is_dir(follow_symlinks=False) or entry.name in self.skipped_folders:
                    continue
                child = os.open(entry.name, SAFE, dir_fd=descriptor)
                try:
                    status = os.fstat(child)
                    if (status.st_dev, status.st_ino) in self.hidden:
                        continue
                    if stat.S_ISREG(status.st_mode):
                        yield from self.file(child, path, status.st_size)
                    elif depth < MAX_DEPTH:
                        yield from self.folder(child, f"{path}/", depth + 1)
                    else:
                        self.skipped.append(path)
                finally:
                    os.close(child)
            except OSError:
                self.skipped.append(path)

    def _is_listed(self, entry: os.DirEntry[str], path: str) -> bool:
        if path not in PROTECTED_FILES and entry.inode() not in self.hidden_inodes:
            return True
        status = entry.stat(follow_symlinks=False)
        return status.st_size > 0 and (status.st_dev, status.st_ino) not in self.hidden

    def file(self, descriptor: int, path: str, size: int) -> Iterable[str]:
        if self.find is None:
            return (path,)
        if size > MAX_FILE_BYTES:
            self.skipped.append(path)
            return ()
        return self.lines(os.read(descriptor, size), path)


def _excerpt(line: str, position: int) -> str:
    if len(line) <= MAX_LINE_CHARACTERS:
        return line
    start = max(0, position - MAX_LINE_CHARACTERS // 4)
    return f"{'…' if start else ''}{line[start : start + MAX_LINE_CHARACTERS]}…"


def _finder(pattern: str, ignore_case: bool) -> Finder:
    try:
        find: Finder = regex.compile(
            pattern, regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0)
        ).search
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise OSError(errno.EINVAL, f"Not a valid regular expression: {error}") from None
    return find


def _glob(pattern: str) -> Callable[[str], object]:
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE | glob.IGNORECASE
    try:
        expressions, _ = glob.translate(pattern.removeprefix("./"), flags=flags)
    except Exception as error:  # noqa: BLE001 - wcmatch does not export its error for too many braces
        raise OSError(errno.EINVAL, f"Not a valid glob: {error}") from None
    return re.compile("|".join(expressions)).match
