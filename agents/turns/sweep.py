"""Picks up whatever a lost wake-up or a dead process left behind."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from agents.errors import Refused
from agents.hooks import hooks
from agents.models import Process, Turn
from agents.turns import lease, lifecycle
from agents.turns.lifecycle import State

log = logging.getLogger(__name__)


@dataclass
class Findings:
    queued: list[int] = field(default_factory=list)  # in the order in which they should get a slot
    to_continue: dict[int, int] = field(
        default_factory=dict
    )  # our turns that nobody stopped, and their claims


def sweep(is_running_here: Callable[[int], bool], last_served: Mapping[int, int]) -> Findings:
    found = Findings()
    # Read the turns first: a process that starts between the two queries then has none of them.
    turns = list(
        Turn.objects.filter(active=True)
        .exclude(state=State.WAITING)
        .values_list(
            "pk", "conversation_id", "conversation__person_id", "process", "claims", "stop_requested"
        )
    )
    alive = set(Process.alive().values_list("pk", flat=True)) if turns else set()
    load = Counter(person_id for _pk, _conversation, person_id, process, *_rest in turns if process)
    places = []
    for pk, conversation_id, person_id, process, claims, stop_requested in sorted(turns):
        if process is None:
            # First whoever has the fewest turns ahead, then whoever was served longest ago: nobody starves the rest.
            places.append((load[person_id], last_served.get(person_id, 0), pk))
            load[person_id] += 1
        elif is_running_here(pk) if process == lease.PROCESS_ID else process in alive:
            if process == lease.PROCESS_ID and not stop_requested:
                found.to_continue[pk] = claims
        else:
            with suppress(Refused):
                lifecycle.recover(conversation_id, pk, claims)
    found.queued = [pk for *_place, pk in sorted(places)]
    try:
        hooks.sweep()
    except Exception:
        log.exception("An extension's sweep failed")
    return found
