"""Picks up whatever a lost wake-up or a dead process left behind."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.conversations import locked, post
from agents.errors import Refused
from agents.hooks import hooks
from agents.models import Conversation, Process, Turn
from agents.models.people import current_person
from agents.turns import lease, lifecycle
from agents.turns.lifecycle import CHAT, State

log = logging.getLogger(__name__)

SAY_QUEUED_AFTER = timedelta(seconds=3)

_TURNS = (
    Turn.objects.filter(active=True)
    .exclude(state=State.WAITING)
    .annotate(person=F("conversation__person_id"))
)
_COLUMNS = (
    "pk",
    "conversation_id",
    "person",
    "queue",
    "process",
    "claims",
    "stop_requested",
    "said_queued",
    "created_at",
)


@dataclass
class Findings:
    queued: list[Any] = field(default_factory=list)  # in the order in which they should get a slot
    to_continue: dict[int, int] = field(
        default_factory=dict
    )  # our turns that nobody stopped, and their claims


def sweep(is_running_here: Callable[[int], bool], last_served: Mapping[int, int]) -> Findings:
    found = Findings()
    # Read the turns first: a process that starts between the two queries then has none of them.
    turns = sorted(_TURNS.values_list(*_COLUMNS, named=True))
    alive = set(Process.alive().values_list("pk", flat=True)) if turns else set()
    load = Counter(turn.person for turn in turns if turn.process)
    places = {}
    for turn in turns:
        ours = turn.process == lease.PROCESS_ID
        if turn.process is None:
            # People before jobs; then whoever has the fewest turns ahead; then whoever was served longest ago.
            places[turn] = (turn.queue != CHAT, load[turn.person], last_served.get(turn.person, 0))
            load[turn.person] += 1
        elif not (is_running_here(turn.pk) if ours else turn.process in alive):
            with suppress(Refused):
                lifecycle.recover(turn.conversation_id, turn.pk, turn.claims)
        elif ours and not turn.stop_requested:
            found.to_continue[turn.pk] = turn.claims
    found.queued = sorted(places, key=places.__getitem__)
    try:
        hooks.sweep()
    except Exception:
        log.exception("An extension's sweep failed")
    return found


def say_queued(turns: Sequence[Any]) -> None:
    """Tell people, once, that their message is waiting for a slot."""
    since = timezone.now() - SAY_QUEUED_AFTER
    untold = [
        t for t in turns if t.queue == CHAT and not (t.said_queued or t.claims) and t.created_at < since
    ]
    for turn in untold[:50]:
        with suppress(Refused), locked(turn.conversation_id) as conversation:
            first = Turn.objects.filter(pk=turn.pk, state=State.QUEUED, said_queued=False).update(
                said_queued=True
            )
            if first and conversation.kind == Conversation.Kind.CHAT:
                with current_person(turn.person).speaking():
                    post(
                        conversation.pk,
                        _("The server is busy. Your message is queued, and will be answered."),
                    )
