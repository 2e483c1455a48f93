"""A request in OpenAI's format, stored as a conversation with one turn."""

import base64
import binascii
import mimetypes
from typing import Any, Literal

from django.db import transaction
from django.utils.translation import gettext as _
from pydantic import BaseModel, Field

from agents import attachments, intake, titles
from agents.api.parser import storable_loads
from agents.conversations import store
from agents.errors import Refused
from agents.hooks import hooks
from agents.models import Conversation, Person, Turn
from agents.transcript import Part, ToolCall, result_part, text_of, text_part
from agents.turns import lifecycle
from agents.turns.options import Options
from bots.webchat import access
from tools import rows


class Function(BaseModel):
    name: str = Field(min_length=1, max_length=200)
    description: str | None = None
    parameters: dict[str, Any] | None = None
    arguments: str | None = None


class FunctionUse(BaseModel):
    """A tool that the client offers, or an earlier call to one."""

    id: str = ""
    function: Function


class ImageUrl(BaseModel):
    url: str


class Content(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: ImageUrl | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Content] | None = None
    tool_calls: list[FunctionUse] | None = None
    tool_call_id: str | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model: str
    messages: list[ChatMessage] = Field(min_length=1, max_length=5000)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    tools: list[FunctionUse] | None = Field(None, max_length=100)
    tool_choice: str | dict[str, Any] | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    n: Literal[1] | None = None


@transaction.atomic
def start(person: Person, request: ChatRequest, conversation_id: Any) -> Turn:
    conversation = access.open_with(person, request.model, kind=Conversation.Kind.API, id=conversation_id)
    intake.check_rate(conversation.agent_id, person.pk)
    instructions, history, calls = [], [], {}
    for message in request.messages:
        parts = _parts(conversation, message.content)
        if message.role in ("system", "developer"):
            instructions.append(text_of(parts))
            continue
        for use in message.tool_calls or ():
            calls[use.id] = _call(use)
            parts.append(calls[use.id])
        if message.role == "tool":
            if message.tool_call_id not in calls:
                raise Refused(_("A tool message must follow the assistant message that made its call."))
            parts = [result_part(calls[message.tool_call_id], text_of(parts))]
        history.append((message.role, parts))
    if not history or history[-1][0] == "assistant" or not history[-1][1]:
        raise Refused(_("The last message must be a user's or a tool's, and not be empty."))
    *earlier, (role, parts) = history
    hooks.message_received(conversation=conversation, text=text_of(parts))
    for position, said in enumerate(earlier, conversation.length + 1):
        store(conversation, *said, position=position)
    rows.update(conversation, title=titles.shorten(text_of(parts)), length=conversation.length + len(earlier))
    stored = lifecycle.start_turn(
        conversation, parts, role=role, options=_options(request, instructions), author=person
    )
    assert stored.turn
    return stored.turn


def _options(request: ChatRequest, instructions: list[str]) -> Options:
    options: Options = {"unattended": True, "instructions": "\n\n".join(instructions)}
    if request.tool_choice != "none":
        options["client_tools"] = [
            {
                "name": f.name,
                "description": f.description or "",
                "parameters": f.parameters or {"type": "object"},
            }
            for f in (tool.function for tool in request.tools or ())
        ]
    if request.temperature is not None:
        options["temperature"] = request.temperature
    if cap := request.max_completion_tokens or request.max_tokens:
        options["max_output_tokens"] = cap
    return options


def _call(use: FunctionUse) -> ToolCall:
    try:
        arguments = storable_loads((use.function.arguments or "{}").encode())
    except ValueError, RecursionError:
        arguments = None
    if not isinstance(arguments, dict):
        raise Refused(_("The arguments of the call %s are not a JSON object.") % use.id)
    return {"type": "tool_call", "id": use.id, "name": use.function.name, "arguments": arguments}


def _parts(conversation: Conversation, content: str | list[Content] | None) -> list[Part]:
    pieces = content if isinstance(content, list) else [Content(type="text", text=content or "")]
    return [
        _picture(conversation, piece.image_url.url) if piece.image_url else text_part(piece.text)
        for piece in pieces
        if piece.image_url or piece.text
    ]


def _picture(conversation: Conversation, url: str) -> Part:
    header, _comma, encoded = url.partition(";base64,")
    try:
        data = base64.b64decode(encoded) if header.startswith("data:") else b""
    except binascii.Error, ValueError:
        data = b""
    media_type = attachments.media_type_of("", data)
    if media_type not in attachments.PICTURE_TYPES:
        raise Refused(_("An image must be a base64 data: URL of a PNG, JPEG, GIF or WebP picture."))
    attachment = attachments.write(
        conversation.pk, f"image{mimetypes.guess_extension(media_type) or ''}", data
    )
    attachment.save(force_insert=True)
    return attachment.part
