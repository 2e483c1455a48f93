"""Works through one bot's stored messages, in each chat's order. A slow one holds up only its own sender's."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace

from django.utils import translation

from agents.models import Person
from bots import chats
from bots.inbox import commands, media, triage
from bots.inbox.triage import Case
from bots.lanes import Lanes
from bots.outbox.progress import Progress
from bots.people import admission
from bots.platforms.adapter import Adapter
from bots.platforms.errors import PlatformError, persistently
from tools.runtime import db

log = logging.getLogger(__name__)

COMMAND_SECONDS = 1.5  # a slower command runs on beside its sender's next messages, such as "stop"
NAME_SECONDS = 3


class Inbox:
    def __init__(self, adapter: Adapter, progress: Progress) -> None:
        self._link, self._adapter, self._progress = adapter.link, adapter, progress
        self._lanes = Lanes(self._drain)
        self._busy: dict[tuple[str, str], asyncio.Task[None]] = {}  # by chat and sender

    def wake(self, chat_key: str) -> None:
        self._lanes.wake(chat_key)

    async def close(self) -> None:
        await self._lanes.close()
        for task in (tasks := list(self._busy.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _drain(self, chat_key: str) -> None:
        # Whoever is busy stays so for the whole pass, or a later message of theirs could overtake a skipped one.
        after, busy = 0, {sender for chat, sender in self._busy if chat == chat_key}
        while case := await db(triage.begin, self._link.bot_id, chat_key, after, busy):
            if case.starts_work or case.is_open:
                await self._link.handle(self._quietly(self._adapter.react(case.message)))
            if case.is_open or case.introduces or case.command:
                busy.add(sender := case.message.sender.id)
                self._busy[chat_key, sender] = asyncio.create_task(self._continue_aside(case))
            else:
                self._show_progress(case)
            if case.is_last:
                return
            after = case.inbound.pk

    async def _continue_aside(self, case: Case) -> None:
        try:
            with translation.override(case.language), suppress(triage.AlreadyHandled):
                await self._continue(case)
        except Exception as error:
            log.exception("A message failed, and is taken up again shortly")
            await db(triage.count_failure, case.inbound, error)
        else:
            self.wake(case.inbound.chat_key)
        finally:
            del self._busy[case.inbound.chat_key, case.message.sender.id]

    async def _continue(self, case: Case) -> None:
        if case.is_open:
            await self._fetch_and_finish(case)
        elif case.introduces:
            await self._learn_names(case)
        self._show_progress(case)
        if case.command:
            await asyncio.wait([await self._link.handle(commands.run(case))], timeout=COMMAND_SECONDS)

    def _show_progress(self, case: Case) -> None:
        if case.starts_work:
            with translation.override(case.language):
                self._progress.follow(case.inbound, hints=case.bot.tool_hints)

    async def _fetch_and_finish(self, case: Case) -> None:
        assert case.conversation
        if not case.conversation.length:
            await self._learn_names(case)
        if case.message.incomplete:
            completed = await self._quietly(persistently(self._adapter.complete, case.message))
            case.message = completed or case.message
        gathered = await media.gather(self._adapter, case.bot, case.conversation, case.message)
        text = "\n".join(filter(None, [case.message.text, *gathered.transcripts]))
        case.message = replace(case.message, text=text)
        problems = [*filter(None, [case.message.problem]), *gathered.problems]
        await db(triage.finish, case, gathered.attachment_ids, problems)

    async def _learn_names(self, case: Case) -> None:
        name = title = None
        with suppress(TimeoutError):
            async with asyncio.timeout(NAME_SECONDS):
                if not case.contact.identity.name:
                    name = await self._quietly(self._adapter.sender_name(case.message))
                if case.chat.is_group and not case.chat.title:
                    title = await self._quietly(self._adapter.chat_title(case.message))
        if name or title:
            await db(_store_names, case, name or "", title or "")

    async def _quietly[T](self, extra: Awaitable[T]) -> T | None:
        """The message is answered even if the bot lacks the permission for this."""
        try:
            return await extra
        except PlatformError as error:
            log.info("The bot %s goes on without an optional call: %s", self._link.name, error)
            return None


def _store_names(case: Case, name: str, title: str) -> None:
    identity = case.contact.identity
    admission.rename(identity, name)
    chats.retitle(case.chat, title if case.chat.is_group else name)
    for person in Person.objects.filter(pk=identity.person_id or 0, name="") if name else ():
        person.name = identity.name
        person.save(update_fields=["name"])
