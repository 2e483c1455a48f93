"""What happens to something that a person typed, on any platform."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from agents import attachments, titles
from agents.conversations import append, check_access, locked
from agents.errors import Refused
from agents.gate import approvals
from agents.hooks import hooks
from agents.models import Approval, Attachment, Conversation, Message, Person, Role
from agents.profile import profile_of
from agents.slash import registry, running
from agents.slash.registry import Invocation, Response
from agents.transcript import Part, context_part, text_part
from agents.turns import lifecycle
from tools import rows
from tools.runtime import db
from tools.text import storable

_SENT_BEFORE = rows.Select(Message, "conversation_id = %s AND client_id = %s")
_COUNT_RECENT = (
    "SELECT COUNT(*) FROM agents_message m JOIN agents_conversation c ON c.id = m.conversation_id "
    "WHERE m.author_id = %s AND m.created_at > %s AND c.agent_id = %s"
)
_STOP_WORDS = {"stop", "停止", "停", "停下"}


@dataclass(frozen=True)
class Accepted:
    message: Message
    command: running.Typed | None = None  # stored, and still to be run


async def receive(conversation_id: Any, text: str, **details: Any) -> Message:
    """Store a message and act on it. Raises Refused, and then nothing is stored."""
    accepted = await db(accept, conversation_id, text, **details)
    if accepted.command:
        await running.run(accepted.command)
    return accepted.message


def accept(
    conversation_id: Any,
    text: str,
    *,
    attachment_ids: Sequence[Any] = (),
    client_id: str | None = None,
    context: str = "",
) -> Accepted:
    """The storing half of `receive`, for a caller with a transaction of its own. Only the model reads `context`."""
    if len(text) > settings.MAX_MESSAGE_CHARACTERS:
        limit = f"{settings.MAX_MESSAGE_CHARACTERS:,}"
        raise Refused(
            _("A message can have at most %s characters. Attach longer text as a file.") % limit, 413
        )
    if not text.strip() and not attachment_ids:
        raise Refused(_("The message is empty."))
    text, client_id = storable(text), storable(client_id) if client_id else None
    with locked(conversation_id) as conversation:
        person = check_access(conversation.agent_id, conversation.person_id)
        if client_id and (known := _SENT_BEFORE.first(conversation.pk, client_id)):
            return Accepted(known)
        fields: dict[str, Any] = {"author_id": person.pk, "client_id": client_id}
        if not attachment_ids and (accepted := _steer(conversation, person, text, fields)):
            return accepted
        check_rate(conversation.agent_id, person.pk)
        hooks.message_received(conversation=conversation, text=text)
        files = _attached(conversation, attachment_ids)
        parts: list[Part] = [text_part(text)] if text.strip() else []
        parts += [*(file.part for file in files), _circumstances(person, files, storable(context))]
        if not conversation.title:
            rows.update(conversation, title=titles.shorten(text.strip() or files[0].name))
        message = lifecycle.start_turn(conversation, parts, **fields)
        if message.position is None:
            approvals.give_way(conversation)
        return Accepted(message)


def _steer(conversation: Conversation, person: Person, text: str, fields: dict[str, Any]) -> Accepted | None:
    """Commands, answers to approvals and "stop" never queue behind a turn, and no model sees them."""

    def store() -> Message:
        return append(conversation, Role.USER, [text_part(text)], excluded=True, **fields)

    if command := registry.parse(text):
        if command[0] != "stop":
            check_rate(conversation.agent_id, person.pk)
        if (known := registry.registered().get(command[0])) and known.conceal:
            text = f"/{known.name} {known.conceal(command[1])}".strip()
        message, call = store(), Invocation(conversation, person, command[1].strip())
        return Accepted(message, running.begin(message, command[0], call))
    if approval := approvals.answer_in_words(conversation, text):
        message = store()
        if approval.conversation_id != conversation.pk:
            approved = approval.state == Approval.State.APPROVED
            running.respond(conversation.pk, Response(_("Approved.") if approved else _("Declined.")))
        return Accepted(message)
    if (
        text.strip().strip(".!。！").lower() in _STOP_WORDS
        and conversation.turns.filter(active=True).exists()
    ):
        message = store()
        lifecycle.stop(conversation.pk)
        return Accepted(message)
    return None


def check_rate(agent_id: int, person_id: int) -> None:
    if limit := profile_of(agent_id).agent.messages_per_minute:
        since = connection.ops.adapt_datetimefield_value(timezone.now() - timedelta(minutes=1))
        if rows.execute(_COUNT_RECENT, person_id, since, agent_id)[0][0] >= limit:
            raise Refused(
                _("You can send this agent %d messages a minute. Wait a moment, then send it again.") % limit,
                429,
            )


def _attached(conversation: Conversation, ids: Sequence[Any]) -> list[Attachment]:
    if len(ids) > attachments.MAX_PER_MESSAGE:
        raise Refused(_("A message can have at most %d files.") % attachments.MAX_PER_MESSAGE, 413)
    files = list(conversation.attachments.filter(pk__in=ids).order_by("created_at")) if ids else []
    if len(files) != len(set(ids)):
        raise Refused(_("An attached file was not found. Attach it again."), 404)
    return files


def _circumstances(person: Person, files: Sequence[Attachment], extra: str) -> Part:
    """What varies goes with the message, so that the start of every request stays the same."""
    now = timezone.now().astimezone(person.zone)
    lines = [f"From {person.get_full_name()}, {now:%a %Y-%m-%d %H:%M} {person.zone.key}"]
    lines += [f"Attached: {file.workspace_path or file.name} ({file.size} bytes)" for file in files]
    return context_part("<context>" + "\n".join(filter(None, [*lines, extra])) + "</context>")


def retry(conversation_id: Any) -> None:
    """Ask the last request again. It passes the same checks as a message, and counts as one."""
    with locked(conversation_id) as conversation:
        person = check_access(conversation.agent_id, conversation.person_id)
        check_rate(conversation.agent_id, person.pk)
        hooks.message_received(conversation=conversation, text="")
        lifecycle.retry(conversation)
        append(conversation, Role.CONTEXT, [], author_id=person.pk, excluded=True)
