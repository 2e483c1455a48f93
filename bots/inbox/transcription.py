"""Speech to text, through a provider's OpenAI-style /audio/transcriptions."""

import asyncio
import importlib

from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.models import ChatModel


async def transcribe(model: ChatModel, name: str, audio: bytes) -> str:
    openai = await asyncio.to_thread(importlib.import_module, "openai")
    endpoint = model.provider.endpoint
    client = await asyncio.to_thread(
        openai.AsyncOpenAI,
        base_url=endpoint.base_url,
        api_key=endpoint.api_key or "none",
        default_headers=endpoint.headers,
        timeout=60,
        max_retries=1,
    )
    try:
        async with client:
            result = await client.audio.transcriptions.create(model=model.name, file=(name, audio))
    except openai.APIError as error:
        cause = getattr(error, "status_code", type(error).__name__)
        raise Refused(_("The transcription model failed (%s).") % cause) from None
    if not (text := str(getattr(result, "text", result) or "").strip()):
        raise Refused(_("No words were heard in it."))
    return text
