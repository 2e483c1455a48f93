"""A space's past conversations as searchable excerpts. They are indexed when needed, never by a turn."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import F, Q, QuerySet

from agents.conversations import locked
from agents.longrun.sessions import COPIED
from agents.models import Conversation, Message, Role
from agents.models.people import current_person
from agents.profile import profile_of
from memory import background
from memory.knowledge.passages import pieces
from memory.models import Excerpt, Progress
from memory.models.memories import settings_of
from memory.traces import GONE

BATCH = 50


def shelf(space_id: int) -> str:
    return f"h{space_id}"


def spoken(conversation: Conversation) -> QuerySet[Message]:
    """What the person and the agent said to each other, in order. What a fork copied belongs to its original."""
    start = conversation.state.get(COPIED, 0)
    said = conversation.messages.filter(
        role__in=[Role.USER, Role.ASSISTANT], excluded=False, position__gt=start
    )
    return said.defer("replay", "text").order_by("position")


def words_of(message: Message) -> str:
    # From the parts, which lose what is forgotten; `text` does not.
    return (
        "\n".join(part["text"] for part in message.parts if part["type"] == "text").replace(GONE, "").strip()
    )


def behind(space_id: int) -> list[Any]:
    """The conversations that have messages still to index."""
    chats = Conversation.objects.filter(space=space_id, kind=Conversation.Kind.CHAT, length__gt=0)
    return list(
        chats.filter(Q(progress=None) | Q(progress__indexed__lt=F("length"))).values_list("pk", flat=True)
    )


def index_some(conversation_id: Any) -> bool:
    """Index the next few messages, and say whether more are left."""
    with locked(conversation_id) as conversation:
        progress = Progress.objects.get_or_create(conversation=conversation)[0]
        batch = list(spoken(conversation).filter(position__gt=progress.indexed)[:BATCH])
        add(conversation, _excerpts(conversation, batch))
        progress.indexed = (batch[-1].position or 0) if len(batch) == BATCH else conversation.length
        progress.save(update_fields=["indexed"])
        return progress.indexed < conversation.length


def replace(conversation: Conversation, message_ids: Sequence[int]) -> None:
    """These messages have changed: index again those that were indexed."""
    indexed = Progress.objects.filter(conversation=conversation).values_list("indexed", flat=True).first()
    changed = list(spoken(conversation).filter(pk__in=message_ids, position__lte=indexed or 0))
    stale = conversation.messages.filter(pk__in=message_ids).values("position")
    conversation.excerpts.filter(message_position__in=stale).delete()
    add(conversation, _excerpts(conversation, changed))


def _excerpts(conversation: Conversation, messages: Iterable[Message]) -> list[Excerpt]:
    speakers: dict[str, str] = {
        Role.USER: current_person(conversation.person_id).get_full_name(),
        Role.ASSISTANT: profile_of(conversation.agent_id).agent.name,
    }
    return [
        Excerpt(text=text, speaker=speakers[m.role], message_position=m.position, at=m.created_at)
        for m in messages
        for text in pieces(words_of(m))
    ]


def add(conversation: Conversation, excerpts: Sequence[Excerpt]) -> None:
    if not excerpts:
        return
    start = Excerpt.next_position(shelf(conversation.space_id))
    for position, excerpt in enumerate(excerpts, start):
        excerpt.conversation, excerpt.agent_id = conversation, conversation.agent_id
        excerpt.shelf, excerpt.position, excerpt.run = shelf(conversation.space_id), position, start
        excerpt.reindex()
    Excerpt.objects.bulk_create(excerpts)
    if settings_of(conversation.agent_id).embedder:
        background.wake(background.EMBEDDING)
