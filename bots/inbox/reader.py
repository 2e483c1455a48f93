"""Works through one bot's stored messages, in order within each chat."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from django.utils import translation

from agents import intake
from agents.models import Person
from bots.connector.link import BotLink
from bots.connector.progress import Progress
from bots.inbox import media, triage
from bots.inbox.triage import Case
from bots.people import admission
from bots.platforms.adapter import Adapter
from bots.platforms.errors import PlatformError
from tools.runtime import db
from tools.text import storable

T = TypeVar("T")
log = logging.getLogger(__name__)

COMMAND_SECONDS = 1.5  # a slower command runs on beside the chat's next messages, such as "stop"
NAME_SECONDS = 3


class Inbox:
    def __init__(self, link: BotLink, adapter: Adapter, progress: Progress) -> None:
        self._link, self._adapter, self._progress = link, adapter, progress

    async def drain(self, chat_key: str) -> None:
        while case := await db(triage.begin, self._link.bot_id, chat_key):
            with translation.override(case.language), suppress(triage.AlreadyHandled):
                await self._continue(case)
            if case.is_last:
                return

    async def _continue(self, case: Case) -> None:
        if case.starts_work or case.is_open:
            await self._link.handle(self._quietly(self._adapter.react(case.message)))
        if case.is_open:
            try:
                await self._fetch_and_finish(case)
            except Exception as error:
                await db(triage.count_failure, case.inbound, error)
                raise
        elif case.introduces:
            await self._learn_names(case)
        if case.starts_work:
            self._progress.follow(case.inbound, hints=case.bot.tool_hints)
        if case.command:
            await asyncio.wait([self._link.start(self._run_command(case))], timeout=COMMAND_SECONDS)

    async def _run_command(self, case: Case) -> None:
        assert case.command
        await intake.run_command(*case.command)
        await db(triage.end_command, case)

    async def _fetch_and_finish(self, case: Case) -> None:
        assert case.conversation
        if not case.conversation.length:
            await self._learn_names(case)
        if case.message.incomplete:
            completed = await self._quietly(media.persistently(lambda: self._adapter.complete(case.message)))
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
            await db(_store_names, case, " ".join(storable(name or "").split())[:150], title or "")

    async def _quietly(self, extra: Awaitable[T]) -> T | None:
        """The message is answered even if the bot lacks the permission for this."""
        try:
            return await extra
        except PlatformError as error:
            log.info("The bot %s goes on without an optional call: %s", self._link.name, error)
            return None


def _store_names(case: Case, name: str, title: str) -> None:
    identity = case.contact.identity
    admission.rename(identity, name)
    triage.retitle(case.chat, title if case.chat.is_group else name)
    for person in Person.objects.filter(pk=identity.person_id or 0, name="") if name else ():
        person.name = name
        person.save(update_fields=["name"])
