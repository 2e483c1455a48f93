"""Keeping a conversation within its model's window, unasked and by /compact."""

import logging
import time
from collections.abc import Sequence

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents import tokens
from agents.compaction import summary
from agents.compaction.plan import Plan, make_plan, summary_tokens
from agents.conversations import idle, set_state
from agents.errors import Refused
from agents.failures import explain
from agents.hooks import hooks
from agents.models import Conversation, Role, Turn
from agents.profile import profile_of
from agents.slash.registry import Command, Invocation
from agents.turns import history
from agents.turns.active import ActiveTurn
from agents.turns.history import Row, View
from agents.wires.types import ModelError, Request, Target
from tools.runtime import db

log = logging.getLogger(__name__)

REFUSED_SIZES = "refused_sizes"
LESSON_SECONDS = 24 * 3600
MIN_ROOM = 1000
_AFTER_OVERFLOW = 0.7


def limit_of(conversation: Conversation, target: Target, output_cap: int | None = None) -> int:
    """The estimated tokens that a request may have: the window less the answer, or what a refusal taught."""
    window = target.context_window
    limit = window - max(window // 5, min(output_cap or 0, window // 2))
    lesson = conversation.state.get(REFUSED_SIZES, {}).get(target.label)
    if lesson and lesson["window"] == window and time.time() < lesson["until"]:
        return min(limit, int(lesson["limit"]))
    return limit


async def make_room(turn: ActiveTurn, request: Request, overflow: ModelError | None) -> bool:
    targets = turn.targets
    target = next((t for t in targets if overflow and t.label == overflow.source), targets[0])
    limit = limit_of(turn.conversation, target, request.max_output_tokens)
    size = tokens.in_text(request.system) + tokens.in_json(request.tools) + tokens.in_entries(request.entries)
    if size <= limit and not overflow:
        return False

    conversation, turn_id = turn.conversation, turn.claim.turn_id
    view, shown = View.of(conversation), (await db(history.rows, conversation))[0]
    if _is_hopeless(shown, turn_id, target):
        return False
    summary_size = tokens.in_text(conversation.summary)
    used = summary_size + tokens.in_entries(row.cut_to(view.caps.get(row.position)) for row in shown)
    fixed = size - used
    room = max(limit - fixed, MIN_ROOM)
    if overflow:
        room = min(room, int(used * _AFTER_OVERFLOW))
    elif used <= room:
        return False
    lessons = conversation.state.get(REFUSED_SIZES, {})
    plan = make_plan(shown, view, conversation.context_start, summary_size, room, turn_id)
    text, cap = conversation.summary, summary_tokens(room)
    if plan.folded or summary_size > cap * 1.5:
        try:
            text = await summary.summarise(conversation, plan.folded, cap, fixed + room, turn_id)
        except ModelError as error:
            log.warning("Conversation %s is compacted without a model: %s", conversation.pk, error)
            text = summary.excerpts(text, plan.folded, cap)
    elif plan.view == view:
        if overflow:  # the request itself is too long, which says nothing about the window
            await turn.write(lambda current, _turn: set_state(current.pk, REFUSED_SIZES, None))
        return False
    if overflow and size <= limit:
        lesson = {
            "limit": fixed + room,
            "window": target.context_window,
            "until": time.time() + LESSON_SECONDS,
        }
        lessons = lessons | {target.label: lesson}

    def store(current: Conversation, _turn: Turn) -> None:
        if lessons:
            current.state[REFUSED_SIZES] = lessons
        _store(current, conversation, plan, text)
        turn.reload(current)

    await turn.write(store)
    return True


def _is_hopeless(shown: Sequence[Row], turn_id: int, target: Target) -> bool:
    """A message far larger than the window is refused whatever else goes, so nothing else should."""
    asked = (row.entry for row in shown if row.turn_id == turn_id and row.role == Role.USER)
    texts = (part for entry in asked for part in entry.parts if part["type"] == "text")
    return max(map(tokens.in_part, texts), default=0) > target.context_window * 1.5


def _store(conversation: Conversation, planned_on: Conversation, plan: Plan, text: str) -> bool:
    """False if the history changed while the summary was written, as it does when a memory is deleted."""
    if (conversation.epoch, conversation.summary) != (planned_on.epoch, planned_on.summary):
        return False
    conversation.context_start, conversation.summary = plan.start, text
    conversation.epoch += 1
    plan.view.store(conversation)
    conversation.save(update_fields=["context_start", "summary", "epoch", "state"])
    if plan.folded:
        hooks.conversation_compacted(conversation=conversation)
    return True


async def compact(call: Invocation) -> str:
    def prepare() -> tuple[Conversation, Plan, int]:
        with idle(call.conversation.pk) as conversation:
            hooks.message_received(conversation=conversation, text="")  # it costs a model call
            limit = limit_of(
                conversation, profile_of(conversation.agent_id).targets_from(conversation.model)[0]
            )
            shown, size = history.rows(conversation)[0], _size(conversation)
            room = min(limit // 2, max(size, MIN_ROOM // 2))
            plan = make_plan(shown, View.of(conversation), conversation.context_start, 0, room, None)
            return conversation, plan, limit

    def store(text: str) -> str:
        with idle(planned_on.pk) as conversation:
            before = _size(conversation)
            if not _store(conversation, planned_on, plan, text):
                raise Refused(_("The conversation changed meanwhile. Send /compact again."), 409)
            return _(
                "Summarised %(count)d messages. The history went from about %(before)d tokens to %(after)d."
            ) % {"count": len(plan.folded), "before": before, "after": _size(conversation)}

    planned_on, plan, limit = await db(prepare)
    if not plan.folded:
        return _("The conversation is too short to compact.")
    try:
        text = await summary.summarise(planned_on, plan.folded, summary_tokens(limit // 2), limit, None)
    except ModelError as error:
        raise Refused(explain(error), 502) from None
    return await db(store, text)


def _size(conversation: Conversation) -> int:
    return tokens.in_entries(history.load(conversation)[0])


COMMANDS = [Command("compact", gettext_lazy("Summarise the older messages, to make room"), compact)]
