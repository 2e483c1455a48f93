"""A turn's stored state machine. Each function that takes a conversation expects it locked."""

import logging
from collections.abc import Sequence
from typing import Any

from celery import current_app
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _
from kombu.exceptions import OperationalError

from agents import live
from agents.conversations import active_turn, append, deliver, locked, next_position, store
from agents.errors import Refused
from agents.hooks import hooks
from agents.models import Approval, Conversation, Message, Role, Turn
from agents.models.people import current_person
from agents.transcript import Entry, Part, result_part, text_of, text_part, unanswered_calls
from agents.turns import history
from agents.turns.options import Options
from agents.usage import counts
from tools import rows

log = logging.getLogger(__name__)
State = Turn.State

RUN_TURN = "agents.run_turn"
CHAT, SCHEDULED = "chat", "scheduled"
MAX_CRASHES = 5
# Workers declare the queues, and the sweep makes up for a lost message.
_BARE_MESSAGE: dict[str, Any] = {
    "ignore_result": True,
    "retry": False,
    "declare": [],
    "argsrepr": "",
    "kwargsrepr": "",
}
_WAITING = rows.Select(Message, "conversation_id = %s AND position IS NULL")
OUTCOME_UNKNOWN = (
    "Outcome unknown: this call was interrupted after it had started. It may or may not have taken effect. "
    "Do not repeat it; check, or tell the user."
)


def start_turn(
    conversation: Conversation,
    parts: Sequence[Part],
    *,
    role: str = Role.USER,
    options: Options | None = None,
    **fields: Any,
) -> Message:
    """The one way to make a request, from any origin. It joins the active turn if there is one."""
    if active_turn(conversation.pk):
        return store(conversation, role, parts, **fields)
    return append(conversation, role, parts, turn=_queue(conversation, options), **fields)


def _queue(conversation: Conversation, options: Options | None = None) -> Turn:
    unattended = (conversation.root or conversation).kind in (
        Conversation.Kind.JOB,
        Conversation.Kind.BACKGROUND,
    )
    turn = rows.insert(
        Turn(conversation=conversation, options=options or {}, queue=SCHEDULED if unattended else CHAT)
    )
    _wake_worker(turn)
    return turn


def _wake_worker(turn: Turn) -> None:
    def send() -> None:
        try:
            current_app.send_task(RUN_TURN, [turn.pk, turn.queue], queue=turn.queue, **_BARE_MESSAGE)
        except OperationalError as error:
            log.warning("The broker is down, so turn %d waits for the sweep: %s", turn.pk, error)

    transaction.on_commit(send, robust=True)


def move(turn: Turn, **fields: Any) -> None:
    rows.update(turn, **fields)


def requeue(turn: Turn, **fields: Any) -> None:
    move(turn, state=State.QUEUED, process=None, woken=False, **fields)
    _wake_worker(turn)


def wait(conversation: Conversation, turn: Turn) -> None:
    if turn.stop_requested:
        cancel(conversation, turn)
    elif turn.woken:
        requeue(turn)
    else:
        move(turn, state=State.WAITING, process=None)


def wake(conversation_id: Any) -> None:
    """Something that this conversation's turn may be waiting for has happened."""
    with locked(conversation_id):
        turn = active_turn(conversation_id)
        if turn and turn.state == State.WAITING:
            requeue(turn)
        elif turn and turn.state == State.RUNNING:
            move(turn, woken=True)


def recover(conversation_id: Any, turn_id: int, claims: int, *, crashed: bool = True) -> None:
    """Take a turn back from a worker that will not finish it."""
    with locked(conversation_id) as conversation:
        turn = active_turn(conversation_id)
        if not turn or (turn.pk, turn.claims, turn.state) != (turn_id, claims, State.RUNNING):
            return
        if turn.stop_requested:
            cancel(conversation, turn)
        elif turn.crashes + crashed < MAX_CRASHES:
            requeue(turn, crashes=turn.crashes + crashed)
        else:
            with current_person(conversation.person_id).speaking():
                fail(
                    conversation,
                    turn,
                    _("This request was interrupted again and again. Please tell an admin."),
                )


def stop(conversation_id: Any) -> bool:
    """Stop the active turn, if there is one."""
    with locked(conversation_id) as conversation:
        turn = active_turn(conversation_id)
        if turn and turn.state == State.RUNNING:
            move(turn, stop_requested=True)
            _interrupt(turn)
        elif turn:
            cancel(conversation, turn)
        return turn is not None


def _interrupt(turn: Turn) -> None:
    live.send_on_commit(live.WORKERS, {"type": "stop", "turn": turn.pk})


def retry(conversation: Conversation) -> None:
    """Answer the last request again. Tool calls that were made stay in the history, and are not repeated."""
    if active_turn(conversation.pk):
        raise Refused(_("An answer is still being written. Stop it first."), 409)
    asked = conversation.messages.filter(history.in_view(conversation), role=Role.USER, turn__isnull=False)
    if not (request := asked.order_by("position").last()):
        raise Refused(_("There is nothing to retry."), 409)
    turn = _queue(conversation)
    if request.excluded:  # a provider refused it, and its whole turn was left out
        conversation.messages.filter(turn=request.turn_id).exclude(role=Role.NOTICE).update(
            excluded=False, turn=turn
        )
    seen = conversation.messages.filter(position__gt=request.position, excluded=False).exclude(
        role=Role.NOTICE
    )
    for message in seen.order_by("-position"):
        if message.role != Role.ASSISTANT:
            break
        Message.objects.filter(pk=message.pk).update(excluded=True)


def take_waiting(conversation: Conversation, turn: Turn | None) -> list[Message]:
    """Place the messages that arrived while the turn was busy. Without a turn, requests get a new one."""
    waiting = sorted(_WAITING(conversation.pk), key=lambda message: message.pk)
    if any(message.role in (Role.USER, Role.CONTEXT) for message in waiting):
        turn = turn or _queue(conversation)
    elif turn:
        return []  # the model would take a reminder for its own answer, so that waits for the turn's end
    for message in waiting:
        message.position, message.turn = next_position(conversation), turn
        message.save(update_fields=["position", "turn"])
    return waiting


def finish(conversation: Conversation, turn: Turn, answer: Entry, *, note: str = "") -> None:
    parts = answer.parts
    if (rewritten := hooks.before_sending(conversation=conversation, text=text_of(parts))) is not None:
        answer = Entry(
            "assistant", [*(part for part in parts if part["type"] != "text"), text_part(rewritten)]
        )
    message = append(conversation, Role.ASSISTANT, answer.parts, turn=turn, replay=answer.replay)
    deliver(conversation, message)
    if note:
        _notice(conversation, turn, note)
    event: dict[str, Any] = {"type": "done", "text": message.text}
    if turn.steps == turn.claims == 1 and not note:  # the turn stored nothing else, so a page need not fetch
        event["stored"] = {"id": message.pk, "at": conversation.updated_at.isoformat()}
    _end(conversation, turn, State.DONE, message, event)


def fail(conversation: Conversation, turn: Turn, reason: str) -> None:
    _close_calls(conversation, turn)
    notice = _notice(conversation, turn, reason)
    _end(conversation, turn, State.FAILED, notice, {"type": "error", "text": reason}, error=reason)


def cancel(conversation: Conversation, turn: Turn, partial: str = "") -> None:
    _close_calls(conversation, turn)
    if partial.strip():
        append(conversation, Role.ASSISTANT, [text_part(partial)], turn=turn)
    with current_person(conversation.person_id).speaking():
        notice = _notice(conversation, turn, _("Stopped."))
    _end(
        conversation,
        turn,
        State.CANCELLED,
        notice,
        {"type": "done", "text": partial or notice.text, "stopped": True},
    )


def _notice(conversation: Conversation, turn: Turn, text: str) -> Message:
    notice = append(conversation, Role.NOTICE, [text_part(text)], turn=turn)
    deliver(conversation, notice)
    return notice


def _close_calls(conversation: Conversation, turn: Turn) -> None:
    """Give every open call a result, or providers would refuse this history for ever."""
    turn.approvals.filter(state=Approval.State.PENDING).update(state=Approval.State.EXPIRED)
    steps = turn.messages.filter(role__in=[Role.ASSISTANT, Role.TOOL]).order_by("position")
    for call in unanswered_calls([Entry(m.role, m.parts) for m in steps]):  # type: ignore[arg-type]
        text = OUTCOME_UNKNOWN if call["id"] in turn.started_calls else "Not completed: the turn ended first."
        append(conversation, Role.TOOL, [result_part(call, text, is_error=True)], turn=turn)


def _end(
    conversation: Conversation, turn: Turn, state: str, message: Message, event: dict[str, Any], **fields: Any
) -> None:
    move(
        turn, state=state, active=False, process=None, steps=turn.steps, finished_at=timezone.now(), **fields
    )
    live.announce(conversation.pk, {**event, "turn": turn.pk})
    counts.add(turns=1, failed_turns=state == State.FAILED, turn_seconds=turn.seconds)
    take_waiting(conversation, None)
    hooks.turn_finished(conversation=conversation, turn=turn, message=message)


def delete_conversation(conversation_id: Any) -> None:
    with locked(conversation_id) as conversation:
        for turn in Turn.objects.filter(
            Q(conversation=conversation) | Q(conversation__root=conversation), active=True
        ):
            _interrupt(turn)
        conversation.delete()
