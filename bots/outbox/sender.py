"""Sends one bot's deliveries: in order within a chat, and each chat apart from the others."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agents.models.conversation import attachment_path
from bots.lanes import Lanes
from bots.models import Delivery, Part
from bots.outbox import deliveries, store
from bots.outbox.plan import DOCUMENT_NAME, Content, Planner, blocks_of
from bots.outbox.progress import UNCONFIRMED, Progress
from bots.outbox.rates import Rates
from bots.outbox.store import Work
from bots.platforms import errors
from bots.platforms.adapter import Adapter, Limits
from bots.platforms.messages import Button, File, Outgoing
from tools.runtime import db

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 60
MAX_ATTEMPTS = 12
PATIENCE = timedelta(hours=24)  # with a platform that cannot be reached, or keeps throttling
SEND_SECONDS = 180
_QUICK_TO_PARSE = 2000


class Outbox:
    def __init__(self, adapter: Adapter, progress: Progress) -> None:
        self._adapter, self._progress = adapter, progress
        self.lanes = Lanes(self._drain)
        self._rates = Rates()
        self._reconnected = asyncio.Event()

    def retry_now(self) -> None:
        self._reconnected.set()
        self._reconnected = asyncio.Event()

    async def _drain(self, chat_id: int) -> None:
        failures = 0
        while work := await db(store.next_work, self._adapter.link.bot_id, chat_id):
            reconnected = self._reconnected
            with translation.override(work.language):
                if await self._attempt(work):
                    if work.is_last:
                        return
                    failures = 0
                    continue
            with suppress(TimeoutError):
                async with asyncio.timeout(min(FIRST_RETRY_SECONDS * 2**failures, LONGEST_RETRY_SECONDS)):
                    await reconnected.wait()
            failures = min(failures + 1, 20)

    async def _attempt(self, work: Work) -> bool:
        """False if the delivery is to be tried again after a pause."""
        delivery, limits = work.delivery, self._adapter.limits(work.origin)
        try:
            await self._deliver(work, limits)
        except errors.WindowClosed as error:
            await db(store.note_failure, delivery, error, counts=False, state=Delivery.State.HELD)
        except errors.Permanent as error:
            await db(
                deliveries.give_up, delivery, str(error), tell_chat=not isinstance(error, errors.ChatGone)
            )
        except Exception as error:
            if not isinstance(error, errors.PlatformError):
                log.exception("The bot %s failed to send", self._adapter.link.name)
            patient = isinstance(error, errors.Offline | errors.Throttled)
            may_have_arrived = isinstance(error, errors.Unconfirmed) and not limits.idempotent
            if (
                timezone.now() - delivery.queued_at > PATIENCE
                if patient
                else delivery.attempts + 1 >= (2 if may_have_arrived else MAX_ATTEMPTS)
            ):
                await db(deliveries.give_up, delivery, str(error) or type(error).__name__)
                return True
            await db(store.note_failure, delivery, error, counts=not patient)
            return False
        return True

    async def _deliver(self, work: Work, limits: Limits) -> None:
        planner, message = Planner(self._adapter, limits), work.delivery.message
        if message and work.ends_turn:
            await self._progress.settle(message.conversation_id)
        if not work.delivery.planned:
            await self._plan(work, planner, limits)
        while work.parts:
            try:
                external_id = await self._send(work, work.parts[0], limits)
            except errors.BadFormat:
                if not (simpler := await asyncio.to_thread(planner.simpler, work.parts[0].content)):
                    raise
                rest = [part.content for part in work.parts[1:]]
                await db(store.store_plan, work, [*simpler, *rest], planner, limits)
            else:
                await db(store.mark_sent, work, external_id)

    async def _plan(self, work: Work, planner: Planner, limits: Limits) -> None:
        delivery, source = work.delivery, ""
        if work.parts:  # it was held, and is now numbered as replies to a newer message
            contents = [part.content for part in work.parts]
        else:
            source = delivery.message.text if delivery.message else delivery.text
            if len(source) < _QUICK_TO_PARSE:
                contents = planner.contents(delivery)
            else:
                contents = await asyncio.to_thread(planner.contents, delivery)
        await db(store.store_plan, work, contents, planner, limits, source)

    async def _send(self, work: Work, part: Part, limits: Limits) -> str:
        content: Content = part.content
        message = Outgoing(
            work.origin,
            part.key.hex,
            part.sequence if store.can_reply(work.origin, limits) else 0,
            blocks_of(content),
            content.get("plain", False),
            await _files(content),
            [Button(*button) for button in content.get("buttons", ())],
        )
        if (stream := content.get("stream")) and self._progress.is_open(stream, limits):
            if (external_id := await self._finish_stream(stream, message, limits)) is not None:
                return external_id
            await self._progress.close(stream)
        try:
            return await self._transmit(message, limits)
        except errors.WindowClosed:
            if not message.sequence:
                raise
            return await self._transmit(replace(message, sequence=0), limits)

    async def _finish_stream(self, stream: dict[str, Any], message: Outgoing, limits: Limits) -> str | None:
        """None if it has to go as a new message."""
        if UNCONFIRMED in stream and not limits.idempotent:
            return None
        try:
            if key := stream.get(UNCONFIRMED):
                stream["id"] = await self._adapter.open_stream(stream, replace(message, key=key))
            return await self._transmit(replace(message, stream=stream), limits) or stream.get("id", "")
        except errors.Permanent as error:
            log.info("The bot %s could not finish a stream: %s", self._adapter.link.name, error)
            return None

    async def _transmit(self, message: Outgoing, limits: Limits) -> str:
        await self._rates.wait(message.origin.chat_id, limits.rates)
        await self._rates.wait(None, limits.bot_rates)
        try:
            async with asyncio.timeout(SEND_SECONDS):
                return await self._adapter.send(message)
        except TimeoutError:
            raise errors.Unconfirmed(_("The platform did not answer in time.")) from None


async def _files(content: Content) -> list[File]:
    if "document" in content:
        return [File(DOCUMENT_NAME, content["document"].encode(), "text/markdown")]
    try:
        return [
            File(
                file["name"],
                await asyncio.to_thread(attachment_path(file["id"]).read_bytes),
                file["media_type"],
            )
            for file in content.get("files", ())
        ]
    except FileNotFoundError:
        raise errors.Permanent(_("Its file is no longer stored.")) from None
