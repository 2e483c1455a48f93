"""Durable background work. The database says what is left to do; a Celery task only wakes a worker."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from django.db import transaction
from django.db.models import Q, QuerySet

from agents.models import Process
from agents.turns.claim import ClaimLost
from agents.turns.lease import PROCESS_ID
from memory.models.base import Claimable
from tools import instant

WAKE = "memory.wake"
INDEXING, EMBEDDING, CONSOLIDATING, FORGETTING = "indexing", "embedding", "consolidating", "forgetting"
FIRST_LOOK_SECONDS, LOOK_SECONDS = 3, 60
PAUSE_SECONDS = 0.02  # between batches, so that turns get to write

_alarms: dict[str, asyncio.Event] = {}


def wake(kind: str) -> None:
    """Have a worker look for work of this kind, once the transaction has committed."""
    instant.send_on_commit(WAKE, kind)


def ring(kind: str) -> None:
    if kind in _alarms:
        _alarms[kind].set()


async def serve(kind: str, step: Callable[[], Awaitable[bool]]) -> None:
    """Take steps for as long as they find work: when woken, and now and then for what a crash left."""
    alarm = _alarms[kind] = asyncio.Event()
    seconds = FIRST_LOOK_SECONDS
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await alarm.wait()
        alarm.clear()
        seconds = LOOK_SECONDS
        with suppress(ClaimLost):
            while await step():
                await asyncio.sleep(PAUSE_SECONDS)
            continue
        alarm.set()


def claim[C: Claimable](waiting: QuerySet[C]) -> C | None:
    """Take the first row that no other live process has. A process does one of each kind at a time."""
    others = Process.alive().exclude(pk=PROCESS_ID).values("pk")
    while row := waiting.filter(Q(process=None) | ~Q(process__in=others)).first():
        if waiting.filter(pk=row.pk, process=row.process).update(
            process=PROCESS_ID, attempts=row.attempts + 1
        ):
            row.process, row.attempts = PROCESS_ID, row.attempts + 1
            return row
    return None


@contextmanager
def held[C: Claimable](row: C) -> Iterator[C]:
    """A transaction, with the row as it is now, that begins only if the row is still this process's."""
    with transaction.atomic():
        fresh = type(row)._default_manager.select_for_update().filter(pk=row.pk, process=PROCESS_ID).first()
        if fresh is None:
            raise ClaimLost
        yield fresh
