"""Opening conversations, and adding to them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from agents import live
from agents.errors import Refused
from agents.hooks import hooks
from agents.models import Chat, Conversation, Message, Person, Role, Space, Turn
from agents.models.people import current_person
from agents.profile import profile_of
from agents.transcript import Part, text_of, text_part
from tools import rows

_LOCK = rows.Select(Conversation, "id = %s AND root_id IS NULL", lock=True)
_LOCK_ITS_ROOT = rows.Select(
    Conversation, "id = (SELECT root_id FROM agents_conversation WHERE id = %s)", lock=True
)
_LOCK_BRANCH = rows.Select(Conversation, "id = %s", lock=True)
_ACTIVE_TURN = rows.Select(Turn, "conversation_id = %s AND active")


def check_access(agent_id: int, person_id: int) -> Person:
    person = current_person(person_id)
    if not profile_of(agent_id).admits(person):
        raise Refused(_("You are not allowed to use this agent. Ask an admin for access."), 403)
    return person


def space_for(agent_id: int, person_id: int, chat: Chat | None = None) -> Space:
    if chat and chat.is_group:
        return Space.objects.get_or_create(agent_id=agent_id, chat=chat)[0]
    return Space.objects.get_or_create(agent_id=agent_id, person_id=person_id)[0]


@transaction.atomic
def open_conversation(agent_id: int, person_id: int, chat: Chat | None, **fields: Any) -> Conversation:
    check_access(agent_id, person_id)
    space = space_for(agent_id, person_id, chat)
    return Conversation.objects.create(
        space=space, agent_id=agent_id, person_id=person_id, chat=chat, **fields
    )


def current_conversation(agent_id: int, person_id: int, chat: Chat) -> Conversation:
    """The conversation that this person is having in this chat."""
    own = chat.conversations.filter(agent_id=agent_id, person_id=person_id, kind=Conversation.Kind.CHAT)
    return own.order_by("-current_since").first() or open_conversation(agent_id, person_id, chat)


def _as_uuid(value: UUID | str) -> UUID:
    return value if isinstance(value, UUID) else UUID(value)


def lock(conversation_id: Any) -> Conversation | None:
    """Hold the conversation's row until the current transaction ends.

    A subagent's root is locked first, so the conversations of one tree can be locked in any order.
    """
    key = _as_uuid(conversation_id)
    return _LOCK.first(key) or (_LOCK_ITS_ROOT.first(key) and _LOCK_BRANCH.first(key))


@contextmanager
def locked(conversation_id: Any) -> Iterator[Conversation]:
    """A transaction in which nobody else changes this conversation or its turns."""
    with transaction.atomic(savepoint=False):
        if conversation := lock(conversation_id):
            yield conversation
            return
    raise Refused(_("This conversation has been deleted."), 404)


@contextmanager
def idle(conversation_id: Any) -> Iterator[Conversation]:
    """`locked`, for a change that cannot be made during a turn."""
    with locked(conversation_id) as conversation:
        if active_turn(conversation.pk):
            raise Refused(_("An answer is still being written. Stop it first."), 409)
        yield conversation


def set_state(conversation_id: Any, key: str, value: Any) -> Conversation:
    """Set one feature's key in the conversation's state; None removes it."""
    with locked(conversation_id) as conversation:
        conversation.state = {k: v for k, v in {**conversation.state, key: value}.items() if v is not None}
        conversation.save(update_fields=["state"])
    return conversation


def next_position(conversation: Conversation, *, unread: bool = False) -> int:
    # Counted in the database, because one transaction may hold two copies of the row.
    conversation.updated_at = timezone.now()
    now = connection.ops.adapt_datetimefield_value(conversation.updated_at)
    sql = (
        "UPDATE agents_conversation SET length = length + 1, updated_at = %s, unread = (unread OR %s) "
        "WHERE id = %s RETURNING length"
    )
    position: int = rows.execute(sql, now, unread, conversation.pk)[0][0]
    conversation.length = position
    return position


def store(conversation: Conversation, role: str, parts: Sequence[Part], **fields: Any) -> Message:
    """Without a position, the message waits for the active turn's next step."""
    return rows.insert(
        Message(conversation=conversation, role=role, parts=parts, text=text_of(parts), **fields)
    )


def append(conversation: Conversation, role: str, parts: Sequence[Part], **fields: Any) -> Message:
    """Add a message at the end. Call it in a transaction."""
    position = next_position(conversation, unread=role in (Role.ASSISTANT, Role.NOTICE))
    return store(conversation, role, parts, position=position, **fields)


def active_turn(conversation_id: Any) -> Turn | None:
    return _ACTIVE_TURN.first(_as_uuid(conversation_id))


def deliver(conversation: Conversation, message: Message) -> None:
    """Send a stored message to the conversation's chat. What a subagent says is for its parent alone."""
    if conversation.kind != Conversation.Kind.SUBAGENT:
        hooks.deliver(conversation=conversation, message=message)


def post(
    conversation_id: Any, text: str, *, role: str = Role.NOTICE, files: Sequence[Part] = (), **fields: Any
) -> Message:
    """Say something in a conversation, and in its chat, that is not the answer of its turn."""
    parts = [text_part(text), *files] if text else list(files)
    with locked(conversation_id) as conversation:
        if role != Role.NOTICE and active_turn(conversation.pk):
            # The model would read it, and nothing may come between a tool call and its result.
            message = store(conversation, role, parts, **fields)
        else:
            message = append(conversation, role, parts, **fields)
        Conversation.objects.filter(pk=conversation.pk).update(unread=True)
        deliver(conversation, message)
        live.announce(conversation.pk, {"type": "notice", "id": message.pk, "text": text})
    return message


def private_conversation(person_id: int) -> Conversation | None:
    """Where this person last talked to a bot in private."""
    private = Conversation.objects.filter(
        person_id=person_id, kind=Conversation.Kind.CHAT, chat__is_group=False
    )
    spoken = Message.objects.filter(author_id=person_id, conversation__in=private).order_by("-created_at")
    latest = spoken.values_list("conversation_id", flat=True).first()
    return (private.filter(pk=latest) if latest else private).order_by("-created_at").first()


def tell(person_id: int, text: str, **fields: Any) -> Message | None:
    """Tell a person something privately. None if no bot can reach them."""
    conversation = private_conversation(person_id) or hooks.open_private_conversation(
        person=current_person(person_id)
    )
    return post(conversation.pk, text, **fields) if conversation else None
