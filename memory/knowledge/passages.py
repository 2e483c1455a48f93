"""Cuts a document into passages. It runs in a child process, and so imports no Django."""

import re
from collections.abc import Iterator
from typing import NamedTuple

lazy from semantic_text_splitter import TextSplitter

from tools import words
from tools.documents import markup, reader
from tools.documents.errors import DocumentError

PASSAGE_CHARACTERS, OVERLAP = 900, 100
MAX_PASSAGES = 100_000

_HEADING_OR_CODE = re.compile(
    r"^```.*?^```|^#{1,6}[ \t]+([^\n]+)|(?:\A|(?<=\n\n))(\w[^\n]*)\n(?:={3,}|-{3,})[ \t]*$",
    re.MULTILINE | re.DOTALL,
)
_CELL = re.compile(r"[^,;\t|]*\w[^,;\t|]*")

_NUMBER_CELL = re.compile(r'(?:^|[,;\t|])[ "-]*\d')


class Piece(NamedTuple):
    place: str
    text: str
    terms: str


def pieces(text: str) -> list[str]:
    """Cut at paragraphs where possible, else at lines, sentences or words."""
    if len(text) <= PASSAGE_CHARACTERS:
        return [text.strip()] if text.strip() else []

    return TextSplitter((PASSAGE_CHARACTERS // 2, PASSAGE_CHARACTERS), OVERLAP).chunks(text)


def split(name: str, data: bytes) -> tuple[list[Piece], list[int]]:
    """The passages, and the pages that are only pictures. Raises DocumentError."""
    if data.startswith(b"{\\rtf"):  # often named .doc. As text, its Chinese is only escapes.
        raise DocumentError("This is an RTF file. Save it as .docx or PDF")
    stem, _, suffix = name.lower().rpartition(".")
    pages, found = reader.parse(data), list[Piece]()
    for page in pages:
        if page.label.startswith("Sheet") or (suffix in ("csv", "tsv") and not page.label):
            cut = [(page.label, text) for text in _table(page.text)]
        elif page.label:  # PDFium marks a hyphen at the end of a line with a control code
            cut = [(page.label, text) for text in pieces(re.sub("[\x02\ufffe]", "-", page.text))]
        elif suffix in ("html", "htm", "xhtml") or page.text[:500].lstrip().lower().startswith(
            "<!doctype html"
        ):
            seen = markup.visible(markup.parse(page.text), pictures=False)
            cut = list(_sections(markup.markdown(seen)))
        else:
            cut = list(_sections(page.text))
        if len(found) + len(cut) > MAX_PASSAGES:
            raise DocumentError(
                f"The document has more than {MAX_PASSAGES:,} passages. Split it into several"
            )
        for place, text in cut:
            about = f"{stem or suffix} {'' if page.label.startswith('Page') else place}"
            found.append(Piece(place[:200], text, " ".join(words.terms(f"{about} {text}"))))
    if not found:
        raise DocumentError("The document has no text")
    return found, [page.number or 0 for page in pages if page.label.startswith("Page") and not page.text]


def _sections(text: str) -> Iterator[tuple[str, str]]:
    headings = [found for found in _HEADING_OR_CODE.finditer(text) if found.lastindex]
    starts = [0, *(heading.start() for heading in headings), len(text)]
    titles = ["", *((heading[1] or heading[2]).strip("# ") for heading in headings)]
    carried = ""
    bodies = [0, *(heading.end() for heading in headings)]
    for title, start, body, end in zip(titles, starts[:-1], bodies, starts[1:], strict=True):
        section = text[start:end]
        if title and not text[body:end].strip() and end < len(text):
            carried += section  # a heading with nothing under it goes with the next
        else:
            yield from ((title, piece) for piece in pieces(carried + section))
            carried = ""


def _table(text: str) -> Iterator[str]:
    """Whole rows, each passage under the header: the fullest of the first rows, as a title may come above it."""
    rows = [row for row in text.split("\n") if _CELL.search(row)]
    widths = [len(_CELL.findall(row)) for row in rows[:10]]
    at = next((n for n, width in enumerate(widths) if width > max(widths) / 2), 0)
    # A row that groups columns, such as "Part,Sizes,", has their names below it.
    has_two_rows = widths[at + 1 : at + 2] > widths[at : at + 1] and not _NUMBER_CELL.search(rows[at + 1])
    header = "\n".join(rows[at : at + 1 + has_two_rows])[:PASSAGE_CHARACTERS]
    for number, piece in enumerate(pieces("\n".join(rows))):
        yield f"{header}\n{piece}" if number else piece
