"""Stores messages before they are acknowledged. Those that arrive together share one commit."""

import asyncio
from collections.abc import Sequence
from functools import partial
from itertools import chain

from django.db import connection, transaction
from django.utils import timezone

from bots.models.columns import key_of
from bots.platforms.messages import Incoming
from tools import rows
from tools.runtime import db_first

_waiting: list[tuple[int, Incoming, asyncio.Future[bool]]] = []
_writer: asyncio.Task[None] | None = None

# One statement for a whole burst, which also says which rows are new. A bot may just have been deleted.
_INSERT = """
    INSERT INTO bots_inbound
        (bot_id, external_id, chat_key, payload, received_at, state, reason, attempts, thread, overheard, replies)
    SELECT column2, column3, column4, column5, %s, 'received', '', 0, '', '', 0 FROM (VALUES {}) AS arrived
    WHERE column2 IN (SELECT id FROM bots_bot) ORDER BY column1
    ON CONFLICT DO NOTHING RETURNING bot_id, external_id
"""


async def store(bot_id: int, message: Incoming) -> bool:
    """False if the message was stored before."""
    global _writer
    if not all(isinstance(name, str) and name for name in (message.id, message.chat_id, message.sender.id)):
        raise ValueError("A message needs an id, a chat and a sender.")
    stored = asyncio.get_running_loop().create_future()
    _waiting.append((bot_id, message, stored))
    if _writer is None or _writer.done():
        _writer = asyncio.create_task(_write_all())
    return bool(await stored)


async def _write_all() -> None:
    while _waiting:
        batch = _waiting[:200]
        del _waiting[:200]
        try:
            results = await db_first(
                partial(_insert, [(bot_id, message) for bot_id, message, _stored in batch])
            )
        except Exception as error:  # noqa: BLE001 - each waiter raises it, and so acknowledges nothing
            for *_message, stored in batch:
                if not stored.done():
                    stored.set_exception(error)
        else:
            for (*_message, stored), is_new in zip(batch, results, strict=True):
                if not stored.done():
                    stored.set_result(is_new)


def _insert(messages: Sequence[tuple[int, Incoming]]) -> list[bool]:
    values = [
        (place, bot_id, key_of(message.id), key_of(message.chat_id), message.dumps())
        for place, (bot_id, message) in enumerate(messages)
    ]
    sql = _INSERT.format(", ".join(["(%s, %s, %s, %s, %s)"] * len(values)))
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    with transaction.atomic():
        new = set(rows.execute(sql, now, *chain.from_iterable(values)))
    return [(bot_id, key) in new for _place, bot_id, key, *_rest in values]
