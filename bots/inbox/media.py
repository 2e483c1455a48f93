"""Downloads a message's files into its conversation, and turns voice into text."""

import asyncio
import logging
import mimetypes
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from django.utils.translation import gettext as _

from agents import attachments
from agents.errors import Refused
from agents.models import Conversation
from bots.inbox.transcription import transcribe
from bots.models import Bot
from bots.platforms.adapter import Adapter
from bots.platforms.errors import PlatformError, persistently
from bots.platforms.messages import File, Incoming, Media

log = logging.getLogger(__name__)


@dataclass
class Gathered:
    attachment_ids: list[Any] = field(default_factory=list)
    transcripts: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


async def gather(adapter: Adapter, bot: Bot, conversation: Conversation, message: Incoming) -> Gathered:
    gathered = Gathered()
    if len(message.media) > attachments.MAX_PER_MESSAGE:
        gathered.problems.append(
            _("Only the first %d files of a message are read.") % attachments.MAX_PER_MESSAGE
        )
    for media in message.media[: attachments.MAX_PER_MESSAGE]:
        try:
            if media.kind == "voice" and not bot.transcription_model:
                raise Refused(_("This bot has no transcription model. Please type your message."))
            attachments.check_size(media.size)
            file = await persistently(adapter.download, message, media)
            name = await asyncio.to_thread(_name, media, file)
            if media.kind == "voice" and bot.transcription_model:
                words = await transcribe(bot.transcription_model, conversation, name, file.data)
                gathered.transcripts.append(words)
            else:
                gathered.attachment_ids.append((await attachments.receive(conversation, name, file.data)).pk)
        except (Refused, PlatformError) as error:
            log.info("The bot %s could not read a file: %s", bot, error)
            names = {"name": f"`{media.name or media.kind}`", "reason": error}
            gathered.problems.append(_("%(name)s could not be read. %(reason)s") % names)
    return gathered


def _name(media: Media, file: File) -> str:
    """Platforms give pictures no name, and tools choose a reader by the ending."""
    name = media.name or file.name or media.kind
    if PurePosixPath(name).suffix or media.kind == "file":
        return name
    media_type = attachments.media_type_of(name, file.data) if media.kind == "image" else file.media_type
    return name + (mimetypes.guess_extension(media_type) or "")
