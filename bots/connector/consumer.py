"""One connected bot: its connection, its inbox and its outbox."""

import asyncio
import logging
import random
import time
from contextlib import suppress
from typing import Any

from channels.consumer import AsyncConsumer, get_handler_name
from django.conf import settings
from django.db import Error as DatabaseError

from bots import signals
from bots.connector import status
from bots.connector.link import BotLink
from bots.inbox.reader import Inbox
from bots.models import Bot
from bots.outbox.progress import Progress
from bots.outbox.sender import Outbox
from bots.platforms.adapter import Adapter
from bots.platforms.errors import Permanent, PlatformError
from tools.runtime import db

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 30
REFUSED_RETRY_SECONDS = 300  # wrong credentials: an edit reconnects at once
STEADY_SECONDS = 30  # a connection that lasted this long resets the backoff


class BotConsumer(AsyncConsumer):
    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self.link = BotLink(bot)
        self.adapter: Adapter | None = None
        self._connected_at: float | None = None
        self._down_since: float | None = None

    async def serve(self) -> None:
        """Run until cancelled."""
        adapter = await self._load()
        progress = Progress(adapter)
        self._inbox, self._outbox = Inbox(adapter, progress), Outbox(adapter, progress)
        self.link.on_message, self.link.on_connected = self._inbox.wake, self._on_connected
        self.adapter = adapter
        tasks = [
            asyncio.create_task(self._keep_listening()),
            asyncio.create_task(self._keep_connected(adapter)),
        ]
        try:
            signals.look_now()
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await self._inbox.close()
            # While the socket is still open: a send that is cut off may be made twice.
            await self._outbox.lanes.close(grace=min(settings.DRAIN_SECONDS, 2))
            await progress.stop()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await adapter.close()
            await self.link.close()

    async def _load(self) -> Adapter:
        while True:
            try:
                return await self.link.open()
            except Exception as error:  # noqa: BLE001 - such as an extra that is not installed
                await self._note_down(error)
                await asyncio.sleep(LONGEST_RETRY_SECONDS)

    async def _keep_connected(self, adapter: Adapter) -> None:
        failures = 0
        while True:
            self._connected_at, longest, shortest = None, LONGEST_RETRY_SECONDS, 0
            try:
                await adapter.run()
            except Exception as error:  # noqa: BLE001 - whatever an adapter raises, it is connected again
                await self._note_down(error)
                if isinstance(error, Permanent):
                    longest = shortest = REFUSED_RETRY_SECONDS
            if self._connected_at and time.monotonic() - self._connected_at > STEADY_SECONDS:
                failures = 0
            pause = min(FIRST_RETRY_SECONDS * (2**failures - 1), longest) * random.uniform(0.7, 1)
            await asyncio.sleep(max(pause, shortest))
            failures = min(failures + 1, 20)

    async def _note_down(self, error: Exception) -> None:
        known = isinstance(error, PlatformError)
        log.warning("The bot %s is not connected: %s", self.bot, error, exc_info=None if known else error)
        self._down_since = self._down_since or time.monotonic()
        with suppress(DatabaseError):
            await db(status.down, self.bot.pk, str(error) if known else f"{type(error).__name__}: {error}")

    def _on_connected(self) -> None:
        log.info("The bot %s is connected", self.bot)
        self._connected_at, self._down_since = time.monotonic(), None
        self._outbox.retry_now()

    @property
    def stays_down(self) -> bool:
        return bool(
            self._down_since and time.monotonic() - self._down_since > status.ALERT_AFTER.total_seconds()
        )

    async def _keep_listening(self) -> None:
        group = signals.bot_group(self.bot.pk)
        while True:
            first: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
            first.put_nowait({"type": "bot.join", "group": group})
            try:
                try:
                    await self({"type": "bot"}, first.get, None)
                finally:
                    if hasattr(self, "channel_name"):
                        await self.channel_layer.group_discard(group, self.channel_name)
            except Exception as error:  # noqa: BLE001 - until the layer is back, the connector finds the work
                log.warning("Cannot listen to the channel layer: %r", error)
            if (task := asyncio.current_task()) and task.cancelling():
                return
            await asyncio.sleep(5)

    async def dispatch(self, message: dict[str, Any]) -> None:
        # The base class visits a thread on every message to close connections; ours are on the database threads.
        await getattr(self, get_handler_name(message))(message)

    async def bot_join(self, message: dict[str, Any]) -> None:
        await self.channel_layer.group_add(message["group"], self.channel_name)

    async def bot_inbound(self, message: dict[str, Any]) -> None:
        self._inbox.wake(message["chat"])

    async def bot_outbound(self, message: dict[str, Any]) -> None:
        self._outbox.lanes.wake(message["chat"])

    async def bot_action(self, message: dict[str, Any]) -> None:
        await self.link.handle(self._act(*message["action"]))

    async def _act(self, action: str, value: str) -> None:
        assert self.adapter
        try:
            await self.adapter.act(action, value)
        except PlatformError as error:
            await db(status.note_error, self.bot.pk, str(error))
