"""Files that people and tools add to a conversation."""

import asyncio
import base64
import functools
import io
import mimetypes
import os
import re
import secrets
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.db import transaction
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _
lazy from PIL import Image as Pillow

from agents.conversations import post
from agents.errors import Refused
from agents.models import Attachment, Conversation
from agents.models.conversation import attachment_path
from agents.profile import profile_of
from agents.transcript import Image
from agents.workspaces import space_workspace
from tools.documents import images
from tools.documents.errors import DocumentError
from tools.runtime import db
from tools.text import storable

MAX_PER_MESSAGE = 20
PICTURE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
PICTURE_TYPES = {f"image/{name.lower()}" for name in PICTURE_FORMATS}
_LONGEST_SIDE = 1568  # providers scale anything larger down, after billing the upload
_MAX_PIXELS = 110_000_000


def check_size(size: int) -> None:
    if size > settings.MAX_UPLOAD_BYTES:
        raise Refused(_("A file can be at most %s.") % filesizeformat(settings.MAX_UPLOAD_BYTES), 413)


def write(conversation_id: object, name: str, data: bytes) -> Attachment:
    """Put a file safely on disk, and return its row for the caller to save. It blocks: call it off the loop."""
    check_size(len(data))
    name = _plain_name(name)
    attachment = Attachment(
        conversation_id=conversation_id, name=name, media_type=media_type_of(name, data), size=len(data)
    )  # type: ignore[misc]
    path = attachment_path(attachment.id)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return attachment


async def receive(conversation: Conversation, name: str, data: bytes) -> Attachment:
    """Store a person's file, and give the tools a copy under a name that replaces no other."""
    check_size(len(data))
    agent = (await db(profile_of, conversation.agent_id)).agent
    workspace, plain = space_workspace(conversation.space_id, agent), PurePosixPath(_plain_name(name))
    path = f"attachments/{plain}"
    try:
        if await workspace.stat(path):
            path = f"attachments/{plain.stem}-{secrets.token_hex(3)}{plain.suffix}"
        await workspace.write(path, data)
    except OSError as error:
        raise Refused(_("The file could not be saved in the workspace: %s") % error.strerror, 409) from None
    attachment = await asyncio.to_thread(write, conversation.pk, name, data)
    attachment.workspace_path = path
    await db(attachment.save, force_insert=True)
    return attachment


async def send(conversation_id: object, name: str, data: bytes) -> Attachment:
    """Post a file that Mozi has made in a conversation's chat."""
    attachment = await asyncio.to_thread(write, conversation_id, name, data)

    @transaction.atomic
    def store() -> None:
        attachment.save(force_insert=True)
        post(conversation_id, "", files=[attachment.part])

    await db(store)
    return attachment


def _plain_name(name: str) -> str:
    base = PurePosixPath(re.sub(r"[\x00-\x1f\x7f]", "", storable(name)).replace("\\", "/")).name.strip(". ")
    stem, suffix = os.path.splitext(base or "file")
    return stem.encode()[:160].decode(errors="ignore") + suffix[:12]


def media_type_of(name: str, data: bytes) -> str:
    """A picture's type is read from its bytes, and nothing else is given one: pictures are shown inline."""
    try:
        with Pillow.open(io.BytesIO(data), formats=PICTURE_FORMATS) as picture:
            if picture.width * picture.height <= _MAX_PIXELS:
                return "image/jpeg" if picture.format == "MPO" else f"image/{picture.format}".lower()
    except OSError, ValueError, Pillow.DecompressionBombError:
        pass
    guess = mimetypes.guess_type(name)[0]
    return guess if guess and guess not in PICTURE_TYPES else "application/octet-stream"


def picture_part(source: Path | bytes) -> Image | None:
    """A picture as every provider takes it, or None if it is damaged. It blocks: call it off the loop."""
    try:
        picture, _format = images.flattened(source, _LONGEST_SIDE, PICTURE_FORMATS)
    except DocumentError:
        return None
    picture.save(output := io.BytesIO(), "JPEG", quality=88)
    return {"type": "image", "media_type": "image/jpeg", "data": base64.b64encode(output.getvalue()).decode()}


@functools.lru_cache(maxsize=64)
def stored_picture(attachment_id: str) -> Image | None:
    return picture_part(attachment_path(attachment_id))
