"""Estimating tokens without a tokenizer, and cutting text to a number of them.

Every vendor counts differently, so the estimate errs on the high side, and an overflow corrects it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from agents.transcript import Entry, Part, context_part

PICTURE = 1200
_MESSAGE = 8
_CALL = 20
_ASCII_PER_TOKEN = 3.5
_LEFT_OUT = "\n[… {:,} characters left out to save room …]\n"


def in_text(text: str) -> int:
    """A Chinese character, which takes three bytes, is one token."""
    wide = 0 if text.isascii() else (len(text.encode(errors="replace")) - len(text)) // 2
    return int(max(len(text) - wide, 0) / _ASCII_PER_TOKEN) + wide


def in_json(value: Any) -> int:
    try:
        return in_text(orjson.dumps(value).decode())
    except orjson.JSONEncodeError:  # an integer of more than 64 bits
        return in_text(str(value))


def in_part(part: Part) -> int:
    if part["type"] == "tool_call":
        return _CALL + in_json(part["arguments"])
    if part["type"] == "file" or part["type"] == "image":
        return PICTURE if part["media_type"].startswith("image/") else 0
    return in_text(part["text"])


def in_entry(entry: Entry) -> int:
    parts = entry.parts
    if entry.role == "assistant" and not any(part["type"] == "tool_call" for part in parts):
        parts = [part for part in parts if part["type"] != "thinking"]  # providers drop it after an answer
    return _MESSAGE + sum(map(in_part, parts))


def in_entries(entries: Iterable[Entry]) -> int:
    return sum(map(in_entry, entries))


def fair_cap(sizes: Sequence[int], total: int) -> int:
    """The highest cap at which these sizes add up to `total` at most. Small ones stay whole."""
    for index, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - index) > total:
            return max(total // (len(sizes) - index), 0)
        total -= size
    return max(sizes, default=0)


def cut_text(text: str, cap: int) -> str:
    """Keep the start and the end, and say how much is missing between them."""
    if in_text(text) <= max(cap, 30):
        return text
    cap = max(cap - in_text(_LEFT_OUT), 15)
    head, tail = _start(text, cap * 2 // 3), _start(text[: -cap * 2 : -1], cap // 3)[::-1]
    return head + _LEFT_OUT.format(len(text) - len(head) - len(tail)) + tail


def _start(text: str, cap: int) -> str:
    text = text[: int(cap * _ASCII_PER_TOKEN)]
    while (size := in_text(text)) > cap:
        text = text[: len(text) * cap // size]
    return text


def cut_parts(parts: Sequence[Part], total: int) -> list[Part]:
    sizes = [in_part(part) for part in parts]
    cap = fair_cap(sizes, total)
    return [part if size <= cap else _cut_part(part, cap) for part, size in zip(parts, sizes, strict=True)]


def _cut_part(part: Part, cap: int) -> Part:
    cut = part.copy()
    if cut["type"] == "file" or cut["type"] == "image":
        return context_part("[A picture is left out to save room.]")
    if cut["type"] == "tool_call":
        each = fair_cap([in_json(value) for value in cut["arguments"].values()], cap - _CALL)
        cut["arguments"] = {
            name: value if in_json(value) <= max(each, 30) else cut_text(str(value), each)
            for name, value in cut["arguments"].items()
        }
    else:
        cut["text"] = cut_text(cut["text"], cap)
    return cut
