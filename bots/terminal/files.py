"""Files that the operator names with @path or /attach."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from django.conf import settings
from django.utils.translation import gettext as _

from agents import attachments
from agents.errors import Refused
from agents.markup import fenced
from tools.documents.errors import DocumentError
from tools.documents.text import decode

INLINE_BYTES = 30_000
MENTION = re.compile(r'(?<![A-Za-z0-9_.])@(?:"([^"\n]+)"|([^\s，。；：！？、）]+))')

File = tuple[str, bytes]


def mentioned(text: str) -> list[str]:
    """What names no file, such as @someone, stays plain text."""
    names = []
    for quoted, bare in MENTION.findall(text):
        spellings = [quoted] if quoted else [bare, bare.rstrip(".,;:!?)'\"`")]
        names += [name for name in spellings if os.path.isfile(os.path.expanduser(name))][:1]
    return names


def load(name: str) -> File:
    path = Path(os.path.realpath(os.path.expanduser(name)))
    if path.is_relative_to(settings.MOZI_HOME):
        raise Refused(_("%(path)s is in Mozi's home, which no agent may see.") % {"path": name})
    try:
        if not path.is_file():
            raise Refused(_("%(path)s is not a file.") % {"path": name})
        attachments.check_size(path.stat().st_size)
        return name, path.read_bytes()
    except OSError as error:
        raise Refused(f"{name}: {error.strerror}") from None


def compose(text: str, files: Iterable[File]) -> tuple[str, Sequence[File]]:
    """Short text files join the message. The others are returned, to be uploaded."""
    room, uploads = min(INLINE_BYTES, settings.MAX_MESSAGE_CHARACTERS - len(text) - 5000), []
    for name, data in dict(files).items():
        if len(data) <= room and (content := as_text(data)) is not None:
            text += f"\n\n{name}:\n{fenced(content.rstrip(), '')}"
            room -= len(data)
        else:
            uploads.append((Path(name).name, data))
    return text.strip(), uploads


def as_text(data: bytes) -> str | None:
    try:
        return None if data.startswith(b"%PDF") else decode(data)
    except DocumentError:
        return None
