"""A provider's limit on calls at once, kept across every worker."""

import asyncio
import random
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from django.db import transaction

from agents.models import Process, Provider, ProviderSeat
from agents.turns import lease
from tools.runtime import db

POLL_SECONDS = 0.1

_lines: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
_held: set[int] = set()


@transaction.atomic
def _take(provider_id: int, taken: list[int]) -> bool:
    provider = (
        Provider.objects.select_for_update(no_key=True).only("max_calls").filter(pk=provider_id).first()
    )
    if provider is None or not provider.max_calls:
        return True
    ours = provider.seats.filter(process=lease.PROCESS_ID)
    ours.exclude(pk__in=tuple(_held)).delete()  # left by a call that could not give its seat back
    provider.seats.exclude(process=lease.PROCESS_ID).exclude(process__in=Process.alive()).delete()
    if provider.seats.count() >= provider.max_calls:
        return False
    taken.append(provider.seats.create(process=lease.PROCESS_ID).pk)
    _held.update(taken)
    return True


def _give_back(taken: list[int]) -> None:
    _held.difference_update(taken)
    ProviderSeat.objects.filter(pk__in=taken).delete()


@asynccontextmanager
async def seat(provider_id: int) -> AsyncIterator[None]:
    taken: list[int] = []

    async def leave(attempt: asyncio.Future[bool] | None) -> None:
        if attempt:
            await asyncio.wait([attempt])  # a stopped turn's attempt may still succeed
        await db(_give_back, taken)

    attempt = None
    try:
        async with _lines[provider_id]:  # only the first in this process's line asks the database
            while not await asyncio.shield(attempt := asyncio.ensure_future(db(_take, provider_id, taken))):
                await asyncio.sleep(POLL_SECONDS * random.uniform(0.5, 1.5))
        yield
    finally:
        await asyncio.shield(leave(attempt))
