"""/sessions, /resume and /fork: one person's conversations in one chat."""

import os
import uuid
from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents import titles
from agents.conversations import idle, open_conversation
from agents.errors import Refused
from agents.gate.discovery import LOADED
from agents.longrun.notes import NOTES
from agents.markup import as_text
from agents.models import Attachment, Conversation, Message, Mode
from agents.models.conversation import attachment_path
from agents.slash.registry import Command, Invocation, Response
from agents.turns.history import VIEW, in_view

MAX_LISTED = 20
# In a fork's state: the position up to which its messages were said in another conversation.
COPIED = "copied"
# Remembered approvals, goals and connections stay with the conversation that was given them.
_INHERITED = (VIEW, NOTES, LOADED, "language")


def _own(conversation: Conversation) -> QuerySet[Conversation]:
    return Conversation.objects.filter(
        space=conversation.space_id,
        person=conversation.person_id,
        chat=conversation.chat_id,
        kind=Conversation.Kind.CHAT,
    ).defer("summary", "state")


def _numbers(conversation: Conversation) -> dict[Any, int]:
    """In the order of opening, so that a number means the same after further messages."""
    opened = _own(conversation).order_by("created_at").values_list("pk", flat=True)
    return {pk: number for number, pk in enumerate(opened, 1)}


def _listing(call: Invocation, found: Sequence[Conversation]) -> str:
    numbers = _numbers(call.conversation)
    return "\n".join(
        f"- **{numbers[each.pk]}** {as_text(str(each))} · {each.updated_at.astimezone(call.person.zone):%Y-%m-%d %H:%M}"
        + (" · " + _("this one") if each == call.conversation else "")
        for each in found
    )


def _matching(call: Invocation) -> list[Conversation]:
    found = _own(call.conversation).filter(title__icontains=call.arguments[:200])
    return list(found.order_by("-updated_at")[:MAX_LISTED])


def sessions(call: Invocation) -> str:
    if not (found := _matching(call)):
        return _("No conversation has that in its title.")
    return _listing(call, found) + "\n\n" + _("Send `/resume NUMBER` to go back to one.")


def resume(call: Invocation) -> Response:
    wanted = call.arguments.lstrip("#").lower()
    named = [pk for pk, number in _numbers(call.conversation).items() if wanted in (str(number), str(pk))]
    if named:
        found = list(_own(call.conversation).filter(pk=named[0]))
    elif not wanted:
        found = list(_own(call.conversation).exclude(pk=call.conversation.pk).order_by("-updated_at")[:1])
    else:
        found = [] if wanted.isdecimal() else _matching(call)
    if not found:
        raise Refused(_("There is no such conversation. Send /sessions for the list."), 404)
    if len(found) > 1:
        raise Refused(
            _("Several conversations match. Send the number of one:") + "\n\n" + _listing(call, found)
        )
    Conversation.objects.filter(pk=found[0].pk).update(current_since=timezone.now())
    return Response(
        _("Resumed “%(title)s”.") % {"title": as_text(str(found[0]))}, {"conversation": str(found[0].pk)}
    )


def fork(call: Invocation) -> Response:
    with idle(call.conversation.pk) as source:
        copy = open_conversation(
            source.agent_id,
            source.person_id,
            source.chat,
            title=titles.shorten(call.arguments) or _("%(title)s (fork)") % {"title": str(source)[:150]},
            wants_title=None if source.wants_title is None else False,
            model=source.model,
            mode=min(source.mode, Mode.DEFAULT.value, key=Mode.values.index),
            length=source.length,
            context_start=source.context_start,
            summary=source.summary,
            epoch=source.epoch + 1,
            state={key: value for key, value in source.state.items() if key in _INHERITED}
            | {COPIED: source.length},
        )
        _copy_messages(source, copy)
    return Response(
        _("Forked. You are now in the copy; the original is unchanged."), {"conversation": str(copy.pk)}
    )


def _copy_messages(source: Conversation, copy: Conversation) -> None:
    """What the model still sees. Each file gets a row of its own, so that either side can be deleted."""
    messages = list(
        source.messages.filter(in_view(source), excluded=False, approval=None).order_by("position")
    )
    parts = [part for message in messages for part in message.files]
    for attachment in Attachment.objects.filter(pk__in={part["id"] for part in parts}):
        old = str(attachment.pk)
        attachment.pk, attachment.conversation = uuid.uuid4(), copy
        attachment_path(attachment.pk).parent.mkdir(mode=0o700, exist_ok=True)
        os.link(attachment_path(old), attachment_path(attachment.pk))
        attachment.save(force_insert=True)
        for part in parts:
            if part["id"] == old:
                part["id"] = str(attachment.pk)
    fields = ("position", "role", "parts", "text", "created_at")
    Message.objects.bulk_create(
        (
            Message(conversation=copy, **{name: getattr(message, name) for name in fields})
            for message in messages
        ),
        batch_size=500,
    )


COMMANDS = [
    Command("sessions", gettext_lazy("List your conversations in this chat"), sessions, "[words]"),
    Command("resume", gettext_lazy("Go back to a conversation"), resume, "[number or words]"),
    Command("fork", gettext_lazy("Carry on in a copy of this conversation"), fork, "[title]"),
]
