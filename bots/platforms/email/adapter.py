import asyncio
import time
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _

from bots.platforms.adapter import Adapter, Limits, Link
from bots.platforms.email import authentication, smtp
from bots.platforms.email.account import Account
from bots.platforms.email.content import files_of
from bots.platforms.email.mailbox import Mailbox, opened
from bots.platforms.email.mime import Mail
from bots.platforms.email.parse import digest, parse
from bots.platforms.errors import Permanent, PlatformError
from bots.platforms.messages import File, Incoming, Media, Outgoing
from tools.documents.errors import DocumentError
from tools.sandbox.isolated import isolated_if_large

# 18 MB grows to 25 in a mail, which is what most servers take.
LIMITS = Limits(500_000, file_bytes=18 * 2**20, files_with_text=True, bot_rates=[(30, 60)], hints=False)
# In a day. They end an exchange with a robot that does not say it is one.
THREAD_CAP, SENDER_CAP = 30, 200
_COUNTED_MAILS = 2000
_KEEP_FILES_SECONDS = 10


class Email(Adapter):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._account = Account(link.settings)
        self._files: dict[tuple[int, int], list[File]] = {}

    def limits(self, origin: Incoming) -> Limits:
        return LIMITS

    async def run(self) -> None:
        async with opened(self._account, self.link.count_call) as mailbox:
            first = await self._starting_point(mailbox)
            await self._remember(mailbox, first)
            if self._account.authenticators:
                await self.link.connected()
            else:  # mail stays unread until then, so none is lost
                await self.link.waiting(await self._authentication_problem(mailbox))
                await asyncio.Event().wait()
            while True:
                for uid in await mailbox.do(mailbox.wait_for, first):
                    await self._take(mailbox, uid)
                    first = uid + 1

    async def _starting_point(self, mailbox: Mailbox) -> int:
        """What was in the mailbox before the bot is not answered."""
        if not (cursor := self.link.state.get("cursor")):
            return mailbox.next_uid
        if cursor["mailbox"] == self._identity(mailbox):
            return int(cursor["first"])
        return await mailbox.do(mailbox.first_since, cursor["at"])  # its mails have new numbers

    def _identity(self, mailbox: Mailbox) -> str:
        return f"{self._account.imap.host} {self._account.folder} {mailbox.validity}"

    async def _remember(self, mailbox: Mailbox, first: int, **more: Any) -> None:
        await self.link.remember(
            cursor={"mailbox": self._identity(mailbox), "first": first, "at": time.time()}, **more
        )

    async def _take(self, mailbox: Mailbox, uid: int) -> None:
        raw, whole = await mailbox.do(mailbox.fetch, uid)
        today = [mail for mail in self.link.state.get("today", ()) if mail[0] > time.time() - 86_400]
        if raw:
            place = {"validity": mailbox.validity, "uid": uid}
            message = await parse(raw, whole, place, self._account)
            sender = digest(message.sender.id)
            threads = [thread for _at, earlier_sender, thread in today if earlier_sender == sender]
            if len(threads) >= SENDER_CAP or threads.count(message.thread) >= THREAD_CAP:
                message = replace(message, ignore=_("Too many mails in one day: this may be a loop."))
            if await self.link.receive(message) and not message.ignore:
                today.append([int(time.time()), sender, message.thread])
        await self._remember(mailbox, uid + 1, today=today[-_COUNTED_MAILS:])

    async def check(self) -> list[str]:
        problems = []
        try:
            async with opened(self._account, self.link.count_call) as mailbox:
                problems.append(await self._authentication_problem(mailbox))
        except PlatformError as error:
            problems.append(str(error))
        try:
            async with smtp.logged_in(self._account):
                self.link.count_call()
        except PlatformError as error:
            problems.append(str(error))
        return list(dict.fromkeys(filter(None, problems)))

    async def _authentication_problem(self, mailbox: Mailbox) -> str:
        headers = await mailbox.do(mailbox.latest_headers)
        seen = await asyncio.to_thread(lambda: {_authenticator(raw) for raw in headers} - {""})
        trusted = self._account.authenticators
        if trusted and (not headers or any(authentication.is_among(name, trusted) for name in seen)):
            return ""
        if seen:
            return _("Set the authenticating server. The latest mails name: %s.") % ", ".join(sorted(seen))
        return _(
            "No mail can be answered until its sender can be confirmed. Send this mailbox a mail from outside, "
            "and test again to see the name of its authenticating server."
        )

    async def download(self, message: Incoming, media: Media) -> File:
        """From the mailbox again. The files of one mail are asked for in a row, and share a fetch."""
        place = (media.source["validity"], media.source["uid"])
        if not (files := self._files.get(place)):
            async with opened(self._account, self.link.count_call) as mailbox:
                raw, _whole = await mailbox.do(mailbox.fetch, place[1])
            if not raw or mailbox.validity != place[0]:
                raise Permanent(_("The mail is no longer in the mailbox."))
            files = self._files[place] = await isolated_if_large(len(raw), files_of, raw)
            asyncio.get_running_loop().call_later(_KEEP_FILES_SECONDS, self._files.pop, place, None)
        return files[int(media.source["index"])]

    async def send(self, message: Outgoing) -> str:
        mail = await asyncio.to_thread(smtp.compose, message, self._account, self.link.name)
        self.link.count_call()
        await smtp.send(mail, message.origin.chat_id, self._account)
        return ""


def _authenticator(headers: bytes) -> str:
    try:
        return authentication.authenticator(Mail(headers, headers_only=True))[:100]
    except ValueError, DocumentError:
        return ""
