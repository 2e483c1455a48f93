"""Making a model call on someone's behalf, and booking what it used."""

from collections.abc import Sequence

from django.db import transaction

from agents import tokens
from agents.events import Emit
from agents.models import Conversation, ModelCall
from agents.profile import Profile, profile_of
from agents.transcript import Entry, Part, text_of, text_part
from agents.usage import budgets, counts
from agents.wires.client import complete
from agents.wires.types import Reply, Request, Target, Usage
from tools import rows
from tools.runtime import db


def record(row: ModelCall) -> None:
    """Store a call to any kind of model, and charge it to the budgets."""
    with transaction.atomic(savepoint=False):
        if row.cost:
            budgets.charge(row.person_id, row.agent_id, row.cost)
        rows.insert(row)
        tokens_used = {
            name: getattr(row, name) for name in ("input_tokens", "cached_tokens", "output_tokens")
        }
        counts.add(model_calls=1, first_token_ms=row.first_token_ms, cost=float(row.cost or 0), **tokens_used)


def book(
    reply: Reply, profile: Profile, conversation: Conversation, purpose: str, turn_id: int | None = None
) -> None:
    root = conversation.root or conversation
    row = ModelCall(
        person_id=conversation.person_id,
        job=root.title if root.kind == Conversation.Kind.JOB else "",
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
    record(row)


def estimate(request: Request, answer: Entry) -> Usage:
    """For a call whose provider reported nothing, or that was stopped: it was not free."""
    prompt = (
        tokens.in_text(request.system) + tokens.in_json(request.tools) + tokens.in_entries(request.entries)
    )
    return Usage(prompt, tokens.in_entry(answer))


async def call(
    profile: Profile, person_id: int, targets: Sequence[Target], request: Request, emit: Emit
) -> Reply:
    """Every model call that someone pays for is made here. Raises Refused when their budget is used up."""
    if profile.has_budgets:
        await db(budgets.check, person_id, profile.agent.pk)
    reply = await complete(targets, request, emit)
    if not reply.usage.input_tokens:
        reply.usage = estimate(request, reply.entry)
    return reply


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
    request = Request("", [Entry("user", [text_part(prompt), *images])])
    reply = await call(profile, conversation.person_id, targets, request, lambda _event: None)
    await db(book, reply, profile, conversation, purpose, turn_id)
    return text_of(reply.entry.parts).strip()
