"""The half of a search that runs in a child process here, so that patterns mean the same on every machine."""

import io
import itertools
import tarfile
from collections.abc import Iterator

from tools.workspace.base import Search
from tools.workspace.scan import Matcher


def select(search: Search, names: list[str]) -> list[str]:
    wanted = Matcher(search).wanted
    return sorted((name for name in names if not wanted or wanted(name)), key=lambda name: name.split("/"))


def in_files(search: Search, files: dict[str, bytes]) -> list[str]:
    matcher = Matcher(search)
    lines = (line for name, data in files.items() for line in matcher.lines(data, name))
    return list(itertools.islice(lines, search.limit + 1))


def in_archive(search: Search, archive: bytes, prefix: str) -> tuple[list[str], list[str]]:
    """The matching lines, and the names of the files that the archive held."""
    files = dict(_members(archive))
    return in_files(search, {prefix + name: data for name, data in files.items()}), list(files)


def _members(archive: bytes) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:", encoding="utf-8") as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, file.read()
