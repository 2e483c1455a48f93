"""What an adapter is given, and how one is made."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.module_loading import import_string

from agents import live
from bots import signals
from bots.connector import status
from bots.inbox.store import store
from bots.models import ApiUse, Bot, Connection
from bots.models.columns import key_of
from bots.people import clicks
from bots.platforms.adapter import Adapter
from bots.platforms.messages import Click, Incoming
from tools.runtime import db

log = logging.getLogger(__name__)

MAX_IN_FLIGHT = 2000
_adapters: dict[str, type[Adapter]] = {}


class BotLink:
    def __init__(self, bot: Bot) -> None:
        self.bot_id, self.name, self.settings = bot.pk, bot.name, bot.values
        self.state: Mapping[str, Any] = {}
        self.on_message: Callable[[str], None] = self._wake_owner
        self.on_connected: Callable[[], None] = lambda: None
        self._bot = bot
        self._calls = 0
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self) -> Adapter:
        assert self._bot.declared
        if (path := self._bot.declared.adapter) not in _adapters:
            _adapters[path] = await asyncio.to_thread(import_string, path)
        self.state = await db(self._stored_state)
        return _adapters[path](self)

    async def close(self) -> None:
        for task in (tasks := list(self._tasks)):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if calls := self.take_calls():
            await db(book_calls, {self.bot_id: calls})

    def _stored_state(self, *, lock: bool = False) -> dict[str, Any]:
        rows = Connection.objects.filter(bot=self.bot_id, account=self._bot.account)
        stored = (rows.select_for_update() if lock else rows).values_list("state", flat=True).first()
        return dict(json.loads(stored or "{}"))

    async def remember(self, **state: Any) -> None:
        @transaction.atomic
        def save() -> None:
            merged = json.dumps(self._stored_state(lock=True) | state)
            Connection.objects.update_or_create(
                bot_id=self.bot_id, defaults={"account": self._bot.account, "state": merged}
            )

        self.state = {**self.state, **state}
        await db(save)

    async def connected(self) -> None:
        self.on_connected()
        await db(status.online, self.bot_id)

    async def waiting(self, text: str, qr: str = "") -> None:
        await db(status.waiting, self.bot_id, text, qr)

    async def receive(self, message: Incoming) -> bool:
        if is_new := await store(self.bot_id, message):
            self.on_message(key_of(message.chat_id))
        return is_new

    def _wake_owner(self, chat_key: str) -> None:
        live.send(signals.bot_group(self.bot_id), {"type": "bot.inbound", "chat": chat_key})

    async def handle(self, work: Awaitable[object]) -> asyncio.Task[None]:
        async def guarded() -> None:
            try:
                await work
            except Exception as error:
                log.warning("The bot %s could not handle an event", self.name, exc_info=error)

        task = asyncio.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if len(self._tasks) > MAX_IN_FLIGHT:
            await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        return task

    async def click(self, sender_id: str, value: str) -> Click:
        return await db(clicks.click, self.bot_id, sender_id, value)

    async def left(self, chat_id: str, sender_id: str) -> None:
        await db(clicks.left, self.bot_id, chat_id, sender_id)

    def count_call(self) -> None:
        self._calls += 1

    def take_calls(self) -> int:
        calls, self._calls = self._calls, 0
        return calls


@transaction.atomic
def book_calls(calls: Mapping[int, int]) -> None:
    today = timezone.localdate()
    for bot_id in Bot.objects.filter(pk__in=calls).values_list("pk", flat=True):
        counted = ApiUse.objects.filter(bot=bot_id, day=today)
        if not counted.update(calls=F("calls") + calls[bot_id]):
            ApiUse.objects.get_or_create(bot_id=bot_id, day=today)
            counted.update(calls=F("calls") + calls[bot_id])


@asynccontextmanager
async def passing_adapter(bot: Bot) -> AsyncIterator[Adapter]:
    """An adapter for one test or callback, in a process that need not have the bot."""
    link = BotLink(bot)
    adapter = await link.open()
    try:
        yield adapter
    finally:
        await adapter.close()
        await link.close()
