"""A mail's headers, text and files, however its program encoded them."""

import re
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.headerregistry import Address
from email.message import Message
from email.utils import collapse_rfc2231_value
from functools import cached_property
from typing import Any

from bots.platforms.messages import File
from tools.documents.markup import markdown
from tools.documents.text import decode

MAX_HEADER_CHARACTERS = 8000  # Python's header parser is quadratic
MAX_HEADERS_BYTES = 256 * 1024
MAX_HTML_BYTES = 1024 * 1024
# Programs write GBK under the label of its subset.
_NARROW_LABEL = re.compile(r"(?i)(?:x-)?(?:gb_?2312|gbk)(?=$|[?'])")
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")


def _unfolded(value: str) -> str:
    text = value if value.isascii() else decode(value.encode(errors="surrogateescape"))
    return " ".join(text.split())


def _parsed(name: str, value: str) -> Any:
    return policy.default.header_factory(name, _NARROW_LABEL.sub("gb18030", value[:MAX_HEADER_CHARACTERS]))


class _Part(Message):
    def set_raw(self, name: str, value: str) -> None:
        if name.lower().startswith("content-") and len(value) > MAX_HEADER_CHARACTERS:
            raise ValueError("A header is too long.")
        super().set_raw(name, value)


class Mail:
    def __init__(self, raw: bytes, *, headers_only: bool = False) -> None:
        source = re.split(rb"\r?\n\r?\n", raw[:MAX_HEADERS_BYTES], maxsplit=1)[0] if headers_only else raw
        if headers_only and len(source) == MAX_HEADERS_BYTES:
            raise ValueError("The headers are too long.")
        self._message = message_from_bytes(source, _Part)

    def raw(self, name: str) -> list[str]:
        """Each header of this name from the top, with its encoded words left as they are."""
        return _raw(self._message, name)

    def first(self, name: str) -> str:
        return next(iter(self.raw(name)), "")

    @property
    def subject(self) -> str:
        return " ".join(_parsed("subject", self.first("subject")).split())

    def addresses(self, name: str) -> list[Address]:
        return [address for value in self.raw(name)[:5] for address in _parsed("to", value).addresses]

    def ids(self, name: str) -> list[str]:
        return re.findall(r"<[!-;=?-~]{1,250}>", self.first(name))

    @cached_property
    def _parts(self) -> list[Message]:
        return list(_leaves(self._message))

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (_text(part) for part in self._parts if _is_body(part))))

    @cached_property
    def files(self) -> list[File]:
        parts = (
            part for part in self._parts if not _is_body(part) and part.get_content_type() not in _SIGNATURES
        )
        return [_file(part) for part in parts]


def _raw(part: Message, name: str) -> list[str]:
    return [_unfolded(value) for key, value in part.raw_items() if key.strip().lower() == name]


def _leaves(part: Message) -> Iterator[Message]:
    if not (part.get_content_maintype() == "multipart" and part.is_multipart()):
        yield part
        return
    children: Any = part.get_payload()
    leaves = [leaf for child in children for leaf in _leaves(child)]
    if (
        part.get_content_subtype() == "alternative"
    ):  # the plain form if it says anything, and every form's files
        plain = {
            p for p in leaves if _is_body(p) and p.get_content_subtype() == "plain" and _bytes(p).strip()
        }
        leaves = [leaf for leaf in leaves if not (plain and _is_body(leaf)) or leaf in plain]
    yield from leaves


def _is_body(part: Message) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and part.get_content_disposition() != "attachment" and not _name(part)


def _bytes(part: Message) -> bytes:
    payload: Any = part.get_payload(decode=True)
    return payload or b""


def _text(part: Message) -> str:
    data, is_html = _bytes(part), part.get_content_subtype() == "html"
    if is_html and len(data := re.sub(rb"data:image/[^\"')\s>]+", b"", data)) > MAX_HTML_BYTES:
        raise ValueError("The HTML is too large.")
    try:
        text = data.decode(_NARROW_LABEL.sub("gb18030", part.get_content_charset("utf-8")))
    except LookupError, ValueError:  # "unknown-8bit", or a label that is untrue
        text = decode(data)
    text = text.replace("\r\n", "\n").removeprefix("\ufeff")
    if is_html:
        text = markdown(text)
    elif str(part.get_param("format", "")).lower() == "flowed":
        text = re.sub(
            r"(?<!\n--) \n(?![>\n])", "" if str(part.get_param("delsp")).lower() == "yes" else " ", text
        )
    return text.replace("\xa0", " ").strip()


def _name(part: Message) -> str:
    headers = Message()
    for name in ("content-disposition", "content-type"):
        for value in _raw(part, name)[:1]:
            headers[name] = _NARROW_LABEL.sub("gb18030", value[:MAX_HEADER_CHARACTERS])
    return str(_parsed("subject", collapse_rfc2231_value(headers.get_filename(""))))


def _file(part: Message) -> File:
    if part.get_content_maintype() == "message" and part.is_multipart():
        enclosed: Any = part.get_payload(0)
        return File(_name(part) or "message.eml", enclosed.as_bytes(), "message/rfc822")
    return File(_name(part), _bytes(part), part.get_content_type())
