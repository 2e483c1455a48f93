"""The connector role: keeps a consumer running for each bot that this process has."""

import asyncio
import logging
import time
from dataclasses import dataclass

from channels.layers import get_channel_layer

from bots import signals
from bots.connector import leases, status
from bots.connector.consumer import BotConsumer
from bots.connector.link import book_calls
from bots.models import Bot
from tools.runtime import db

log = logging.getLogger(__name__)

LOOK_SECONDS = 2.0
BOOK_SECONDS = 10


@dataclass
class Running:
    consumer: BotConsumer
    task: asyncio.Task[None]
    alerted: bool = False

    def suits(self, bot: Bot) -> bool:
        """Who may talk and the like are read for each message; only the credentials need a new connection."""
        started = self.consumer.bot
        return not self.task.done() and (started.platform, started.values) == (bot.platform, bot.values)


class Connector:
    def __init__(self) -> None:
        self._running: dict[int, Running] = {}
        self._look_now = asyncio.Event()
        self._booked_at = 0.0

    async def serve(self) -> None:
        listening = asyncio.create_task(self._keep_listening())
        try:
            while True:
                self._look_now.clear()
                pause = LOOK_SECONDS
                try:
                    pause /= 4 if await self._look() else 1
                except Exception:
                    log.exception("The connector could not look at its bots")
                timer = asyncio.get_running_loop().call_later(pause, self._look_now.set)
                await self._look_now.wait()
                timer.cancel()
                await asyncio.sleep(0.02)  # a burst of signals costs one look
        finally:
            listening.cancel()
            await asyncio.gather(*map(self._stop, list(self._running)))

    async def _keep_listening(self) -> None:
        while True:
            try:
                async with signals.subscribed(signals.CONNECTORS) as channel:
                    while True:
                        await get_channel_layer().receive(channel)
                        self._look_now.set()
            except Exception as error:  # noqa: BLE001 - until the layer is back, the timer does the waking
                log.warning("Cannot listen to the channel layer: %r", error)
                await asyncio.sleep(LOOK_SECONDS)

    async def _look(self) -> bool:
        """Whether another process has a bot that this one would take over."""
        found = await db(
            leases.look, {pk for pk, running in self._running.items() if running.consumer.adapter}
        )
        for pk, signal in found.signals:
            await self._running[pk].consumer.dispatch(signal)
        stale = [pk for pk, r in self._running.items() if pk not in found.ours or not r.suits(found.ours[pk])]
        await asyncio.gather(*(self._stop(pk, keep=pk in found.ours) for pk in stale))
        for pk, bot in found.ours.items():
            if pk not in self._running:
                consumer = BotConsumer(bot)
                self._running[pk] = Running(consumer, asyncio.create_task(consumer.serve()))
        await self._report()
        return found.elsewhere

    async def _report(self) -> None:
        for pk, running in self._running.items():
            if running.consumer.stays_down and not running.alerted:
                await db(status.alert, pk)
            running.alerted = running.consumer.stays_down
        if time.monotonic() - self._booked_at > BOOK_SECONDS:
            self._booked_at = time.monotonic()
            if calls := {pk: n for pk, r in self._running.items() if (n := r.consumer.link.take_calls())}:
                await db(book_calls, calls)

    async def _stop(self, bot_id: int, *, keep: bool = False) -> None:
        task = self._running[bot_id].task
        if not task.cancelling():
            task.cancel()
        await asyncio.wait([task])
        if not task.cancelled() and (error := task.exception()):
            log.error("The bot %s stopped", self._running[bot_id].consumer.bot, exc_info=error)
        del self._running[bot_id]
        await db(leases.release, bot_id, keep=keep)


async def serve() -> None:
    await Connector().serve()
