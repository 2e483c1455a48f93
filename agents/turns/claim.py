"""A worker's right to write to one turn."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents import live
from agents.conversations import active_turn, lock, set_state
from agents.models import Conversation, Process, Turn
from agents.turns import lease
from agents.turns.lifecycle import State, move
from tools import rows

WORKER = "worker"


class ClaimLost(Exception):
    """The turn has ended, or is another worker's now."""


@dataclass(frozen=True)
class Claim:
    conversation_id: Any
    turn_id: int
    number: int

    @contextmanager
    def held(self) -> Iterator[tuple[Conversation, Turn]]:
        """A transaction that begins only if the turn is still ours. Every write of a worker is in one."""
        with transaction.atomic(savepoint=False):
            conversation = lock(self.conversation_id)
            turn = active_turn(self.conversation_id)
            ours = (self.turn_id, self.number, State.RUNNING)
            if not (conversation and turn) or (turn.pk, turn.claims, turn.state) != ours:
                raise ClaimLost
            yield conversation, turn


def keep_here(conversation: Conversation) -> None:
    """Something of this conversation lives in this process, so its turns come here while the process lives."""
    if conversation.state.get(WORKER) != lease.PROCESS_ID.hex:
        set_state(conversation.pk, WORKER, lease.PROCESS_ID.hex)


def take(turn_id: int) -> tuple[Conversation, Turn] | None:
    """Claim a queued turn. Of several workers that try, one gets it."""
    queued = rows.execute(
        "SELECT conversation_id FROM agents_turn WHERE id = %s AND state = 'queued'", turn_id
    )
    if not queued:
        return None
    # A claim that a power cut undoes leaves the turn queued, which is where recovery would put it.
    with rows.synced_later(), transaction.atomic(savepoint=False):
        conversation = lock(queued[0][0])
        turn = active_turn(queued[0][0])
        if not (conversation and turn) or (turn.pk, turn.state) != (turn_id, State.QUEUED):
            return None
        worker = conversation.state.get(WORKER)
        if worker and worker != lease.PROCESS_ID.hex and Process.alive().filter(pk=worker).exists():
            live.send_on_commit(
                live.WORKERS, {"type": "wake", "worker": worker, "turn": turn_id, "queue": turn.queue}
            )
            return None
        started_at = turn.started_at or timezone.now()
        move(
            turn, state=State.RUNNING, process=lease.PROCESS_ID, claims=turn.claims + 1, started_at=started_at
        )
    return conversation, turn
