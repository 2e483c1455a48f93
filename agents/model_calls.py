"""Booking what a model call used, and making one outside any turn."""

from collections.abc import Sequence

from agents.models import Conversation, ModelCall
from agents.profile import Profile, profile_of
from agents.transcript import Entry, Part, text_of, text_part
from agents.wires.client import complete
from agents.wires.types import Reply, Request
from tools import rows
from tools.runtime import db


def book(reply: Reply, profile: Profile, person_id: int, purpose: str, turn_id: int | None = None) -> None:
    call = ModelCall(
        person_id=person_id,
        agent_id=profile.agent.pk,
        turn_id=turn_id,
        purpose=purpose,
        model=reply.target.label,
        input_tokens=reply.usage.input_tokens,
        cached_tokens=reply.usage.cached_tokens,
        output_tokens=reply.usage.output_tokens,
        cost=profile.models[reply.target.label].cost(reply.usage),
        first_token_ms=reply.first_token_ms,
        total_ms=reply.total_ms,
    )
    rows.insert(call)


async def ask(
    conversation: Conversation,
    prompt: str,
    purpose: str,
    images: Sequence[Part] = (),
    turn_id: int | None = None,
) -> str:
    """One question to the agent's own models, paid for by the conversation's person. Raises ModelError."""
    profile = await db(profile_of, conversation.agent_id)
    targets = profile.targets_from(conversation.model)
    if images:
        targets = sorted(targets, key=lambda target: not target.vision)
    reply = await complete(
        targets, Request("", [Entry("user", [text_part(prompt), *images])]), lambda _event: None
    )
    await db(book, reply, profile, conversation.person_id, purpose, turn_id)
    return text_of(reply.entry.parts).strip()
