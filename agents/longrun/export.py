"""A whole conversation as a Markdown or JSONL file, compacted messages included."""

import json
import re
from collections.abc import Callable
from typing import Literal
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from ninja import Router

from agents import attachments
from agents.api.auth import caller
from agents.errors import Refused
from agents.markup import fenced
from agents.models import Conversation, Message, Person, Role
from agents.slash.registry import Command, Invocation
from agents.transcript import Part
from tools import runtime
from tools.runtime import db

router = Router(tags=["conversations"])
_BATCH = 500  # turns share the database's threads


def _markdown(message: Message, person: Person) -> str:
    at = message.created_at.astimezone(person.zone)
    blocks = [f"## {message.get_role_display()} · {at:%Y-%m-%d %H:%M}", *map(_block, message.parts)]
    return "\n\n".join(filter(None, blocks)) + "\n\n"


def _block(part: Part) -> str:
    if part["type"] == "tool_call":
        return fenced(f"{part['name']} {json.dumps(part['arguments'], ensure_ascii=False)}", "")
    if part["type"] == "tool_result":
        return fenced(part["text"], "")
    if part["type"] == "file":
        return _("File: %(name)s") % {"name": part["name"]}
    return part["text"] if part["type"] == "text" else ""


def _jsonl(message: Message, person: Person) -> str:
    record = {
        "id": message.pk,
        "role": message.role,
        "at": message.created_at.astimezone(person.zone).isoformat(),
        "text": message.text,
        "parts": [part for part in message.parts if part["type"] != "context"],
    }
    line = json.dumps(record, ensure_ascii=False)
    # Some readers split lines on these too.
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


_WRITERS: dict[str, Callable[[Message, Person], str]] = {"md": _markdown, "jsonl": _jsonl}


async def export(conversation: Conversation, person: Person, extension: str) -> tuple[str, bytes]:
    """The file's name and content."""

    def batch(after: int) -> str:
        found = conversation.messages.filter(position__gt=after, position__lte=after + _BATCH)
        shown = found.exclude(role=Role.CONTEXT).defer("replay").order_by("position")
        return "".join(_WRITERS[extension](message, person) for message in shown)

    pieces = [f"# {conversation}\n\n"] if extension == "md" else []
    pieces += [await db(batch, after) for after in range(0, conversation.length, _BATCH)]
    stem = re.sub(r"\W+", "-", conversation.title)[:50].strip("-") or "conversation"
    return f"{stem}.{extension}", "".join(pieces).encode()


async def command(call: Invocation) -> str:
    extension = {"": "md", "markdown": "md", "json": "jsonl"}.get(wanted := call.arguments.lower(), wanted)
    if extension not in _WRITERS:
        raise Refused(_("Send `/export markdown` or `/export jsonl`."))
    file = await attachments.send(
        call.conversation.pk, *await export(call.conversation, call.person, extension)
    )
    return _("Exported as `%(name)s`.") % {"name": file.name}


@router.get("/conversations/{uuid:conversation_id}/export")
def download(
    request: HttpRequest, conversation_id: UUID, format: Literal["markdown", "md", "jsonl"] = "markdown"
) -> HttpResponse:
    """Every message of one of the caller's conversations, on any platform, as a file."""
    person = caller(request)
    own = Conversation.objects.filter(pk=conversation_id, person=person, kind=Conversation.Kind.CHAT)
    if not (conversation := own.first()):
        raise Refused(_("There is no such conversation."), 404)
    name, data = runtime.wait_for(export(conversation, person, "jsonl" if format == "jsonl" else "md"))
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(data, content_type="text/plain; charset=utf-8", headers=headers)


COMMANDS = [Command("export", gettext_lazy("Get this conversation as a file"), command, "[markdown|jsonl]")]
