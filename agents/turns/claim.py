"""A worker's right to write to one turn."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents.conversations import active_turn, locked
from agents.models import Conversation, Turn
from agents.turns import lease
from agents.turns.lifecycle import State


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
            found = Conversation.objects.select_for_update(no_key=True).filter(pk=self.conversation_id)[:1]
            turn = active_turn(self.conversation_id) if found else None
            if not turn or (turn.pk, turn.claims, turn.state) != (self.turn_id, self.number, State.RUNNING):
                raise ClaimLost
            yield found[0], turn


def take(turn_id: int) -> tuple[Conversation, Turn] | None:
    """Claim a queued turn. Of several workers that try, one gets it."""
    turn = next(iter(Turn.objects.filter(pk=turn_id, state=State.QUEUED)), None)
    if turn is None:
        return None
    with locked(turn.conversation_id) as conversation:
        changes = {
            "state": State.RUNNING,
            "process": lease.PROCESS_ID,
            "claims": turn.claims + 1,
            "started_at": turn.started_at or timezone.now(),
        }
        if not Turn.objects.filter(pk=turn_id, state=State.QUEUED, claims=turn.claims).update(**changes):
            return None
    vars(turn).update(changes)
    return conversation, turn
