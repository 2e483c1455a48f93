"""Speech to text, through a provider's OpenAI-style /audio/transcriptions."""

import asyncio
import importlib
import math
import time
from typing import Any

from django.utils.translation import gettext as _

from agents import model_calls, tokens
from agents.errors import Refused
from agents.models import ChatModel, Conversation, ModelCall
from agents.usage import budgets
from agents.wires.types import Usage
from tools.runtime import db


async def transcribe(model: ChatModel, conversation: Conversation, name: str, audio: bytes) -> str:
    """Paid for by the conversation's person. Raises Refused."""
    await db(budgets.check, conversation.person_id, conversation.agent_id)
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
    started = time.monotonic()
    try:
        async with client:
            result = await client.audio.transcriptions.create(model=model.name, file=(name, audio))
    except openai.APIError as error:
        cause = getattr(error, "status_code", type(error).__name__)
        raise Refused(_("The transcription model failed (%s).") % cause) from None
    text = str(getattr(result, "text", result) or "").strip()
    usage = _usage(getattr(result, "usage", None), text)
    milliseconds = round((time.monotonic() - started) * 1000)
    call = ModelCall(
        person_id=conversation.person_id,
        agent_id=conversation.agent_id,
        purpose="transcription",
        model=str(model),
        input_tokens=usage.input_tokens,
        cached_tokens=0,
        output_tokens=usage.output_tokens,
        cost=model.cost(usage),
        first_token_ms=milliseconds,
        total_ms=milliseconds,
    )
    await db(model_calls.record, call)
    if not text:
        raise Refused(_("No words were heard in it."))
    return text


def _usage(reported: Any, text: str) -> Usage:
    """Where a model is billed by duration, a second counts as an input token."""
    if seconds := getattr(reported, "seconds", None):
        return Usage(math.ceil(seconds), 0)
    if heard := getattr(reported, "input_tokens", None):
        return Usage(heard, getattr(reported, "output_tokens", None) or 0)
    return Usage(estimate := tokens.in_text(text), estimate)
