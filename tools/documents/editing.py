"""Changes to a text file's bytes. They keep its encoding and line ends."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tools.documents.errors import DocumentError
from tools.documents.text import TextFile, decode

MAX_DIFF_CHARACTERS = 200_000
_CONTEXT = 3
_MAX_COMPARED_LINES = 5000  # difflib is quadratic


@dataclass(frozen=True)
class Change:
    path: str
    old: bytes | None  # None: there is no such file
    new: bytes | None
    diff: str


def change(path: str, old: bytes | None, new: bytes | None) -> Change:
    source, target = "/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}"
    try:
        body = _hunks(_lines(old), _lines(new))
    except DocumentError:
        body = f"Binary file: {len(old or b''):,} bytes before, {len(new or b''):,} after\n"
    if len(body) > MAX_DIFF_CHARACTERS:
        body = (
            f"{body[:MAX_DIFF_CHARACTERS]}\n[{len(body) - MAX_DIFF_CHARACTERS:,} more characters of diff]\n"
        )
    return Change(path, old, new, f"--- {source}\n+++ {target}\n{body}")


def _lines(data: bytes | None) -> list[str]:
    *lines, rest = decode(data or b"").split("\n")
    return [*lines, f"{rest}\n\\ No newline at end of file"] if rest else lines


def _hunks(old: list[str], new: list[str]) -> str:
    start = max(0, _shared(old, new) - _CONTEXT)
    end = max(0, _shared(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    groups: Iterable[Sequence[tuple[str, int, int, int, int]]]
    if min(len(old), len(new)) > _MAX_COMPARED_LINES:
        groups = [[("replace", 0, len(old), 0, len(new))]]
    else:
        groups = difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)
    lines = []
    for group in groups:
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
        removed = _span(start + old_from, old_to - old_from)
        lines.append(f"@@ -{removed} +{_span(start + new_from, new_to - new_from)} @@")
        for tag, i, j, k, m in group:
            lines += [f"{' ' if tag == 'equal' else '-'}{line}" for line in old[i:j]]
            lines += [f"+{line}" for line in new[k:m] if tag != "equal"]
    return "".join(f"{line}\n" for line in lines)


def _shared(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))


def _span(start: int, length: int) -> str:
    return f"{start + bool(length)},{length}"


def overwrite(path: str, old: bytes | None, content: str) -> Change:
    try:
        file = TextFile.of(old or b"")
        new = file.encode(file.with_line_ends(content) if "\n" in file.text else content)
    except DocumentError:  # none of the old content stays, so neither need its encoding
        new = content.encode(errors="replace")
    return change(path, old, new)


def replace(path: str, old: bytes, old_text: str, new_text: str, everywhere: bool) -> Change:
    file = TextFile.of(old)
    lines = old_text.replace("\r\n", "\n").split("\n")
    pattern = r"(?:\r\n|\r(?!\n)|\n)".join(map(re.escape, lines))
    replacement = file.with_line_ends(new_text)
    text, count = re.subn(pattern, lambda _: replacement, file.text)
    if count == 0:
        raise DocumentError("old_text is not in the file. Read the file, and copy the text with its spaces")
    if count > 1 and not everywhere:
        raise DocumentError(
            f"old_text occurs {count} times. Include more lines around it, or set replace_all"
        )
    return change(path, old, file.encode(text))
