"""Memories: OpenMozi's index, and nanobot's Markdown and history."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _
lazy from markdown_it import MarkdownIt

from memory.models.memories import LONGEST_TAG, MAX_CHARACTERS, MAX_TAGS
from mozi_site.importing.found import Found, Note
from mozi_site.importing.reading import Settings, Unusable, document_of, lines_of, moment_of, text_of
from tools.text import storable

_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s+")
# What the programs' own templates put there: hints in brackets, unticked boxes, rules and a closing line.
_PLACEHOLDER = re.compile(
    r"(\*\*[^*]+\*\*:\s*)?\([^()]*\)|\[ \].*|[-*_]{3,}|<!--.*-->"
    r"|[*_]?(This file (stores|is automatically)|Edit this file|Information about the user to).*",
    re.DOTALL,
)
_DATED = re.compile(r"\[(\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)?)\]\s*")


def read_index(found: Found, path: Path) -> None:
    if not path.is_file():
        return
    entries = document_of(path).get("entries") or []
    if not isinstance(entries, list):
        raise Unusable(_("%(path)s: “entries” should be a list.") % {"path": path})
    for number, given in enumerate(entries, 1):
        with found.left.of(f"memories › entry {number}"):
            entry = Settings(given, "It", variables=False)
            details = entry.part("metadata")
            tags = details.take("tags") or []
            at = moment_of(details.take("timestamp"), found.zone)
            _add(found, entry.text("content"), tags if isinstance(tags, list) else [tags], at)


def read_markdown(found: Found, path: Path) -> None:
    """Each list item or paragraph is a memory, tagged with the headings above it."""
    if path.is_file():
        for headings, block in _blocks(text_of(path)):
            text = block[item.end() :] if (item := _ITEM.match(block)) else block
            dated = _DATED.match(text)
            if not _PLACEHOLDER.fullmatch(text):
                with found.left.of(f"memories › {path.name}"):
                    _add(found, text, headings, dated and moment_of(dated[1], found.zone))


def _blocks(text: str) -> Iterator[tuple[list[str], str]]:
    lines, headings = text.split("\n"), dict[str, str]()
    tokens = MarkdownIt().parse(text)
    for place, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            headings = {tag: title for tag, title in headings.items() if tag < token.tag}
            headings[token.tag] = tokens[place + 1].content
        elif token.map and token.level == (token.type == "list_item_open") and "_list_" not in token.type:
            below_title = [title for tag, title in headings.items() if tag != "h1"]
            yield below_title, "\n".join(lines[slice(*token.map)]).strip()


def read_history(found: Found, path: Path) -> None:
    if not path.is_file():
        return
    lines, damaged = lines_of(path)
    if damaged:
        found.left.append(
            _("memories › %(name)s: lines that cannot be read: %(count)s.")
            % {"name": path.name, "count": damaged}
        )
    for line in lines:
        with found.left.of(f"memories › {path.name}"):
            entry = Settings(line, variables=False)
            at = moment_of(entry.take("timestamp"), found.zone)
            _add(found, entry.text("content"), ["history"], at, entry.text("sessionKey"))


def _add(found: Found, text: str, tags: list[Any], at: Any, key: str = "") -> None:
    tags = [storable(str(tag))[:LONGEST_TAG] for tag in tags[:MAX_TAGS]]
    for start in range(0, len(text), MAX_CHARACTERS):
        if piece := storable(text[start : start + MAX_CHARACTERS]).strip():
            found.notes.append(Note(piece, tags, at, key))
