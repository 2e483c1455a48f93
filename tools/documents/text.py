"""Text files: their encoding, their line ends, and one page of them."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass

lazy import chardet

from tools.documents.errors import DocumentError

PAGE_CHARACTERS = 24_000

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_ENCODINGS = (*_UNICODE, "gb18030", "big5", "cp932", "cp1252", "cp1251")
_NOT_ASCII = re.compile(rb"[\x00\x80-\xff]")
_INSIDE_A_WORD = re.compile(rb"[A-Za-z][\x80-\xff]{2}[A-Za-z]")
_APART_OR_PINYIN = re.compile(rb"(?<![A-Za-z])[\x80-\xff]{2}(?![A-Za-z])|\xa8[\xa1-\xba]")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1a\ufffd]")


def _decoded(data: bytes, errors: str) -> tuple[str, str]:
    """The text, with its byte order mark if it has one, and the encoding."""
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):  # asking the detector would make grep 15 times slower
            return data.decode(), "utf-8"
        # The detector takes a lone Chinese name for Latin letters. GB2312 fits by chance only inside a word.
        with suppress(UnicodeDecodeError):
            if data.decode("gb2312") and (_APART_OR_PINYIN.search(data) or not _INSIDE_A_WORD.search(data)):
                return data.decode("gb18030"), "gb18030"

    # The detector weighs only the start of its input, and ASCII tells it nothing.
    start = max(0, first.start() - 200) if (first := _NOT_ASCII.search(data)) else 0
    guess = chardet.detect(data[start : start + 2**14], include_encodings=_ENCODINGS, compat_names=False)
    # With no confidence it is UTF-8 with stray bytes, like the log of a serial port.
    name = guess["encoding"] if guess["encoding"] and guess["confidence"] > 1e-6 else "utf-8"
    encoding = codecs.lookup(name).name.removesuffix("-sig")
    if encoding == "utf-16":
        encoding += "-be" if data.startswith(codecs.BOM_UTF16_BE) else "-le"
    sample = data[:8000].decode(encoding, "replace")
    if "\0" in sample and len(_NOT_TEXT.findall(sample)) > max(3, len(sample) // 20):
        raise DocumentError("This is a binary file, not text")
    return data.decode(encoding, errors), encoding


def decode(data: bytes) -> str:
    """For reading: every line ends in a line feed, and a bad byte becomes U+FFFD."""
    text = _decoded(data, "replace")[0].removeprefix("\ufeff").replace("\0", "\ufffd")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@dataclass(frozen=True)
class TextFile:
    """For changing: `encode(text)` gives the same bytes back."""

    text: str = ""
    encoding: str = "utf-8"
    mark: str = ""

    @classmethod
    def of(cls, data: bytes) -> TextFile:
        try:
            text, encoding = _decoded(data, "surrogateescape")
            if text.encode(encoding, "surrogateescape") != data:
                raise UnicodeError
        except UnicodeError:
            raise DocumentError(
                "The file is not clean text in one encoding: an edit would damage it"
            ) from None
        return cls(text.removeprefix("\ufeff"), encoding, "\ufeff" if text.startswith("\ufeff") else "")

    @property
    def line_end(self) -> str:
        windows = self.text.count("\r\n")
        counts = {
            "\n": self.text.count("\n") - windows,
            "\r\n": windows,
            "\r": self.text.count("\r") - windows,
        }
        return max(counts, key=counts.__getitem__)

    def with_line_ends(self, text: str) -> str:
        return text.replace("\r\n", "\n").replace("\n", self.line_end)

    def encode(self, text: str) -> bytes:
        try:
            return (self.mark + text.removeprefix(self.mark)).encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise DocumentError(f"The file's encoding, {self.encoding}, cannot hold {character!r}") from None


def page_of(text: str, offset: int = 1, limit: int = 2000, column: int = 0) -> str:
    """`limit` lines from line `offset`, or as many as fit a page, and how to get the next."""
    if not text:
        return "(empty)"
    total = text.count("\n") + (not text.endswith("\n"))
    if offset > total:
        raise DocumentError(f"Offset {offset} is past the end: there are {total} lines")
    start = 0
    for _ in range(offset - 1):
        start = text.index("\n", start) + 1
    start += column
    lines = text[start : start + PAGE_CHARACTERS].split("\n", limit)
    if start + PAGE_CHARACTERS >= len(text) and (len(lines) <= limit or not lines[-1]):
        return text[start:]
    if len(lines) == 1:
        return f"{lines[0]}\n[Line {offset} goes on: offset={offset}, column={column + PAGE_CHARACTERS}]"
    last = offset + len(lines) - 2
    return "\n".join([*lines[:-1], f"[Lines {offset}-{last} of {total}. Next: offset={last + 1}]"])


def read_page(data: bytes, offset: int, limit: int, column: int) -> str:
    return page_of(decode(data), offset, limit, column)
