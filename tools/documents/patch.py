"""Reads and applies the two forms of patch that models write: unified diffs, and `*** Begin Patch`.

Models miscount lines, so a hunk is placed by its content. Its line number only settles a tie.
"""

import codecs
import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field

from tools.documents.errors import DocumentError
from tools.documents.text import TextFile

_SECTION = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_NUMBERED = re.compile(r"@@ -(\d{1,12})(?:,(\d+))? \+")
_GIT_NOISE = ("diff ", "index ", "new file mode", "deleted file mode", "similarity index", "===", "Index: ")
_LINES = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass
class Hunk:
    near: int | None = None  # the index of its first line, if the patch gives it
    after: str = ""  # a line that comes before it, in `*** Begin Patch`
    at_end: bool = False
    lines: list[str] = field(default_factory=list)


@dataclass
class FilePatch:
    source: str | None  # None creates the file
    target: str | None  # None deletes it
    hunks: list[Hunk] = field(default_factory=list)


def parse(patch: str) -> list[FilePatch]:
    lines = patch.replace("\r\n", "\n").strip("\n").split("\n")
    files: list[FilePatch] = []
    renamed_from = ""
    for index, line in enumerate(lines):
        before, after, then = lines[index - 1], *(*lines[index + 1 : index + 3], "", "")[:2]
        if section := _SECTION.match(line):
            verb, path = section[1], section[2].strip()
            files.append(FilePatch(None if verb == "Add" else path, None if verb == "Delete" else path))
        elif (
            line.startswith("--- ")
            and after.startswith("+++ ")
            and (then.startswith("@@") or "/dev/null" in line + after)
        ):
            found = FilePatch(_path(line, "a/"), _path(after, "b/"))
            if not (files and renamed_from and files[-1] == found):
                files.append(found)
        elif line.startswith("+++ ") and before.startswith("--- ") and files and not files[-1].hunks:
            continue
        elif line.startswith("rename from "):
            renamed_from = _unquote(line.removeprefix("rename from "))
        elif line.startswith("rename to "):
            files.append(FilePatch(renamed_from, _unquote(line.removeprefix("rename to "))))
        elif line.startswith((*_GIT_NOISE, "*** Begin Patch", "*** End Patch", "```")) or not files:
            continue
        else:
            _add_line(files[-1], line, index + 1)
    if not files or any(not (file.source or file.target) for file in files):
        raise DocumentError(
            "No file is named in the patch. Start each with `--- a/PATH`, `+++ b/PATH` and `@@`"
        )
    return files


def _add_line(file: FilePatch, line: str, number: int) -> None:
    if line.startswith("*** Move to: "):
        file.target = line.removeprefix("*** Move to: ").strip()
    elif numbered := _NUMBERED.match(line):
        file.hunks.append(Hunk(near=int(numbered[1]) - (numbered[2] != "0")))
    elif line.startswith("@@"):
        file.hunks.append(Hunk(after=line.strip("@ ")))
    elif line.startswith("*** End of File") and file.hunks:
        file.hunks[-1].at_end = True
    elif line[:1] in ("", " ", "+", "-", "\\"):
        if not file.hunks:
            file.hunks.append(Hunk())
        file.hunks[-1].lines.append(line)
    else:
        raise DocumentError(f"Line {number} of the patch must start with a space, + or -: {line[:80]!r}")


def _path(header: str, prefix: str) -> str | None:
    path = _unquote(header[4:].partition("\t")[0].strip())
    return None if path == "/dev/null" else path.removeprefix(prefix)


def _unquote(path: str) -> str:
    """Git writes a Chinese name in quotes, as octal bytes."""
    if not path.startswith('"'):
        return path
    try:
        return codecs.escape_decode(path.strip('"').encode())[0].decode(errors="replace")
    except ValueError:
        raise DocumentError(f"The quoted name {path[:80]} has a broken escape") from None


def apply(patch: FilePatch, old: bytes) -> bytes:
    file = TextFile.of(old)
    lines, line_end = _LINES.findall(file.text), file.line_end
    bare = _Lines([line.rstrip("\r\n") for line in lines])
    ends_open = bool(lines) and lines[-1] == bare.lines[-1]
    if ends_open:
        lines[-1] += line_end
    result: list[str] = []
    position = 0
    for number, hunk in enumerate(patch.hunks, 1):
        while hunk.lines and not hunk.lines[-1]:  # a blank line between hunks
            hunk.lines.pop()
        start = _place(hunk, bare, position, f"Hunk {number} of {patch.source or patch.target}")
        result += lines[position:start]
        position, previous = start, ""
        for line in hunk.lines:
            if line.startswith("\\"):  # "No newline at end of file", of the line before
                ends_open = previous != "-"
            elif line.startswith("+"):
                result.append(line[1:] + line_end)
            else:
                if not line.startswith("-"):
                    result.append(lines[position])
                position += 1
            previous = line[:1]
    text = "".join(result + lines[position:])
    return file.encode(text.removesuffix(line_end) if ends_open else text)


def _place(hunk: Hunk, file: _Lines, start: int, name: str) -> int:
    anchor = min(file.holding(hunk.after, start), default=None) if hunk.after else None
    wanted = [line[1:] for line in hunk.lines if not line.startswith(("+", "\\"))]
    total = len(file.lines)
    if not wanted:
        if anchor is not None:
            return anchor + 1
        return total if hunk.near is None else min(max(hunk.near, start), total)
    first = max(start, total - len(wanted)) if hunk.at_end else anchor or start
    for tidy in (str, str.rstrip):
        places = file.places_of(wanted, first, tidy)
        if hunk.near is not None and hunk.near in places:
            return hunk.near
        if len(places) == 1 or (places and anchor is not None):
            return places[0]
        if places:
            raise DocumentError(f"{name} fits in {len(places)} places. Give more lines of context")
    raise DocumentError(f"{name} does not match the file, from {wanted[0][:80]!r}. Read the file again")


class _Lines:
    """A file's lines with an index, so that placing a hunk does not read all of them again."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self._numbers: dict[str, list[int]] = {}
        for number, line in enumerate(lines):
            self._numbers.setdefault(line.strip(), []).append(number)

    def holding(self, text: str, start: int) -> list[int]:
        numbers = self._numbers.get(text.strip(), [])
        return numbers[bisect_left(numbers, start) :]

    def places_of(self, wanted: list[str], first: int, tidy: Callable[[str], str]) -> list[int]:
        rarest = min(range(len(wanted)), key=lambda n: len(self._numbers.get(wanted[n].strip(), ())))
        starts = (number - rarest for number in self.holding(wanted[rarest], first + rarest))
        tidied = list(map(tidy, wanted))
        return [i for i in starts if list(map(tidy, self.lines[i : i + len(wanted)])) == tidied]
