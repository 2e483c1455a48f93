"""PDF, Word, Excel and text files as pages of text. The content decides the kind, not the name.

`parse` belongs in a child process: `await isolated(parse, data)`.
"""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

lazy import mammoth
lazy import pypdfium2
lazy from python_calamine import CalamineWorkbook, PasswordError

from tools.documents.errors import DocumentError
from tools.documents.markup import markdown
from tools.documents.text import decode, page_of

MAX_CHARACTERS = 50_000_000
MAX_UNPACKED_BYTES = 500 * 2**20

_PDF, _ZIP, _OLD_OFFICE = b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ENCRYPTED = "is encrypted. Save a copy without the password"
_VALUELESS = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>| t=\"e\"")  # as scripts write a formula; an error
_VALUELESS_NOTE = "[Some cells that show as empty hold an error, or a formula with no stored result.]"


@dataclass(frozen=True)
class Page:
    text: str  # empty for a page of a PDF that is only a picture
    number: int | None = None  # of a PDF's page or a workbook's sheet, from 1
    label: str = ""  # "Page 3", "Sheet Sales"


def is_document(data: bytes) -> bool:
    return data[:1024].lstrip().startswith((_PDF, _ZIP, _OLD_OFFICE))


def parse(data: bytes) -> list[Page]:
    """Raises DocumentError for a file that is scanned, encrypted, damaged, too large or of no known kind."""
    if not is_document(data):
        return [Page(decode(data))]
    pages, characters = [], 0
    try:
        for page in _pages(data):
            pages.append(page)
            if (characters := characters + len(page.text)) > MAX_CHARACTERS:
                raise DocumentError(f"The document holds more than {MAX_CHARACTERS:,} characters")
    except DocumentError, MemoryError:
        raise
    except Exception as error:  # noqa: BLE001 - on a damaged file a parser may raise anything
        raise DocumentError(f"The document is damaged, or too large to read: {str(error)[:200]}") from None
    return pages


def as_text(data: bytes) -> str:
    return "\n\n".join(
        f"[{page.label}]\n{page.text or '(no text)'}" if page.label else page.text for page in parse(data)
    )


def read_page(data: bytes, offset: int, limit: int, column: int) -> str:
    return page_of(as_text(data), offset, limit, column)


def _pages(data: bytes) -> Iterable[Page]:
    if data.startswith(_OLD_OFFICE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise DocumentError(f"The document {_ENCRYPTED}")
        if "WordDocument".encode("utf-16-le") in data:
            raise DocumentError("This is an old Word file (.doc). Save it as .docx or PDF")
        return _workbook(data)
    if not data.startswith(_ZIP):
        return _pdf(data)
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise DocumentError(f"The file unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB")
    folders = {name.partition("/")[0] for name in archive.namelist()}
    if "word" in folders:
        return _word(data)
    if "xl" in folders:
        sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
        valueless = any(_VALUELESS.search(archive.read(name)) for name in sheets)
        return [*_workbook(data), *([Page(_VALUELESS_NOTE)] if valueless else [])]
    raise DocumentError("This is a zip archive, but neither a Word document nor an Excel workbook")


def _pdf(data: bytes) -> Iterator[Page]:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise DocumentError(f"The PDF {_ENCRYPTED}") from None
        raise
    has_text = False
    with document:
        for number, page in enumerate(document, 1):
            text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\0", "").strip()
            page.close()
            has_text |= bool(text)
            yield Page(text, number, f"Page {number}")
    if not has_text:
        raise DocumentError("The PDF has no text: it is probably scanned, and needs OCR first")


def _word(data: bytes) -> Iterator[Page]:
    no_pictures = mammoth.images.img_element(lambda image: {})
    yield Page(markdown(mammoth.convert_to_html(io.BytesIO(data), convert_image=no_pictures).value))


def _workbook(data: bytes) -> Iterator[Page]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise DocumentError(f"The workbook {_ENCRYPTED}") from None
    for number, name in enumerate(workbook.sheet_names, 1):
        text = io.StringIO()
        rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        csv.writer(text, lineterminator="\n").writerows(
            map(_cell, row) for row in rows if any(c != "" for c in row)
        )
        yield Page(text.getvalue().rstrip("\n"), number, f"Sheet {name}")


def _cell(value: object) -> object:
    if isinstance(value, float):
        # As Excel shows them: 3, not 3.0; 0.3, not 0.30000000000000004.
        return int(value) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
    return value.isoformat(" ") if isinstance(value, datetime.datetime) else value
