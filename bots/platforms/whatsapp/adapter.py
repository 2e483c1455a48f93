import asyncio
import importlib.util
import re
import shutil
import time
import unicodedata
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from agents.attachments import check_size
from bots.formatting.blocks import Style
from bots.platforms.adapter import Adapter, Limits, Link
from bots.platforms.errors import Offline, Permanent, PlatformError
from bots.platforms.messages import File, Incoming, Media, Outgoing
from bots.platforms.whatsapp import markup
from bots.platforms.whatsapp.process import ChildProcess, started
from bots.platforms.whatsapp.session import folder_of

# The rates are ours: WhatsApp publishes none, and bans accounts that send too fast.
LIMITS = Limits(
    4096, style=Style(tables=False), file_bytes=64 * 2**20, rates=[(20, 60)], bot_rates=[(60, 60)]
)
PATIENCE_SECONDS = 75  # for the next QR code, the first of which lasts a minute, or for the connection
BACKLOG_SECONDS = 86_400


class WhatsApp(Adapter):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._folder = folder_of(link.bot_id)
        self._running: ChildProcess | None = None
        self._online = False
        self._link_wanted = asyncio.Event()
        self._phone = self._pairing_code = ""

    @property
    def _child(self) -> ChildProcess:
        if not (self._running and self._online):
            raise Offline(_("The bot is not connected."))
        return self._running

    @property
    def _linked_at(self) -> float:
        return float(self.link.state.get("linked_at", 0))

    def limits(self, origin: Incoming) -> Limits:
        return LIMITS

    async def check(self) -> list[str]:
        if not importlib.util.find_spec("neonize"):
            return [_("WhatsApp needs its extra: pip install 'mozi[whatsapp]'.")]
        return [] if self._linked_at else [_("No phone is linked. Link one by QR code or by pairing code.")]

    async def run(self) -> None:
        if not importlib.util.find_spec("neonize"):
            raise Permanent((await self.check())[0])
        if not self._linked_at:  # WhatsApp is not contacted until an admin is there to scan
            await self.link.waiting((await self.check())[0])
            await self._link_wanted.wait()
        await asyncio.to_thread(self._folder.mkdir, 0o700, parents=True, exist_ok=True)
        await self._store_messages()
        try:
            async with started(self._folder) as child:
                self._running = child
                logged_out = await self._follow(child)
        finally:
            self._running, self._online, self._phone, self._pairing_code = None, False, "", ""
            self._link_wanted.clear()
        if logged_out:
            await self._store_messages()
            await self.link.remember(linked_at=0)
            await asyncio.to_thread(shutil.rmtree, self._folder)
        if logged_out == "logged_out":
            raise PlatformError(_("The phone has logged this device out."))

    async def _follow(self, child: ChildProcess) -> str:
        """Until the session ends, for which it returns the event, or a linking is given up."""
        while True:
            try:
                async with asyncio.timeout(None if self._online else PATIENCE_SECONDS):
                    told = await child.events.get()
            except TimeoutError:
                if self._linked_at:
                    raise Offline(_("WhatsApp cannot be reached.")) from None
                return ""
            match event := told["event"]:
                case "message":
                    await self._store_messages()
                case "left":
                    await self.link.left(told["chat"], told["member"])
                case "qr" if self._linked_at:
                    return "logged_out"  # the store has no session any more
                case "qr":
                    await self._show_code(child, told["code"])
                case "paired" | "connected":
                    if not self._linked_at:
                        await self.link.remember(linked_at=time.time())
                    if event == "connected":
                        self._online = True
                        await self.link.connected()
                case "disconnected":  # the client reconnects by itself
                    self._online = False
                case "logged_out" | "unlinked":
                    return str(event)
                case _:
                    raise _failure(told)

    async def _show_code(self, child: ChildProcess, qr: str) -> None:
        if phone := self._phone:
            self._phone, self._pairing_code = "", await child.ask("pair", phone=phone)
        if self._pairing_code:
            text = _("On the phone, open Linked devices, choose to link with a phone number, and type %s.")
            await self.link.waiting(text % self._pairing_code)
        else:
            await self.link.waiting(_("On the phone, open Linked devices, and scan this code."), qr)

    async def act(self, action: str, value: str) -> None:
        if action == "logout":
            await self._log_out()
            return
        if self._linked_at:
            raise Permanent(_("A phone is already linked. Log out first."))
        phone = re.sub(r"[\s+().-]", "", unicodedata.normalize("NFKC", value)).removeprefix("00")
        if action == "pair" and not re.fullmatch("[1-9][0-9]{6,14}", phone):
            raise Permanent(_("Type the phone's number with its country code, such as +86 138 0000 0000."))
        self._phone, self._pairing_code = phone if action == "pair" else "", ""
        self._link_wanted.set()

    async def _log_out(self) -> None:
        if self._running:
            with suppress(PlatformError):  # the session is deleted here even if WhatsApp cannot be told
                await self._child.ask("logout")
        if self._running:
            self._running.events.put_nowait({"event": "unlinked"})
        else:
            await self.link.remember(linked_at=0)
            await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)

    async def _store_messages(self) -> None:
        def waiting() -> list[tuple[Path, str]]:
            return [(path, path.read_text()) for path in sorted(self._folder.glob("*.message"))]

        for path, text in await asyncio.to_thread(waiting):
            message = Incoming.loads(text)
            if message.problem:
                message = replace(message, problem=_("I cannot read this kind of message."))
            if message.sent_at < max(self._linked_at - 60, time.time() - BACKLOG_SECONDS):
                message = replace(message, ignore=_("It is from before the linking, or more than a day old."))
            with suppress(ValueError):  # it has no sender, and would hold up the others for ever
                await self.link.receive(message)
            await asyncio.to_thread(path.unlink)

    @asynccontextmanager
    async def _passing_file(self) -> AsyncIterator[Path]:
        path = self._folder / f"{uuid.uuid4().hex}.file"
        try:
            yield path
        finally:
            await asyncio.to_thread(path.unlink, missing_ok=True)

    async def download(self, message: Incoming, media: Media) -> File:
        for _wait in range(100):  # a stored message may be read before the child has connected
            if self._online:
                break
            await asyncio.sleep(0.1)
        async with self._passing_file() as path:
            await self._child.ask(
                "download", kind=media.source["kind"], message=media.source["message"], path=str(path)
            )
            check_size(path.stat().st_size)
            return File(
                media.name, await asyncio.to_thread(path.read_bytes), media.source["type"].split(";")[0]
            )

    async def send(self, message: Outgoing) -> str:
        child, to = self._child, _address(message.origin)
        self.link.count_call()
        if not message.files:
            sent = await child.ask("send_text", to=to, text=markup.render(message.blocks))
        else:
            file = message.files[0]
            async with self._passing_file() as path:
                await asyncio.to_thread(path.write_bytes, file.data)
                sent = await child.ask(
                    "send_file", to=to, path=str(path), name=file.name, media_type=file.media_type
                )
        return f"{message.origin.chat_id} {sent}"

    async def react(self, message: Incoming) -> None:
        await self._child.ask("type", to=_address(message))

    async def chat_title(self, message: Incoming) -> str:
        return str(await self._child.ask("title", to=_address(message)))


def _address(message: Incoming) -> str:
    return str(message.reply.get("to", message.chat_id))


def _failure(told: dict[str, Any]) -> PlatformError:
    match told["event"]:
        case "replaced":
            return Permanent(_("Another program is using this WhatsApp session."))
        case "banned":
            return Permanent(_("WhatsApp has banned this account for a time."))
        case "outdated":
            return Permanent(_("WhatsApp no longer accepts this version of neonize. Upgrade Mozi."))
        case "exited":
            return Offline(_("The WhatsApp process stopped. %s") % told["cause"])
    return PlatformError(_("WhatsApp refused the connection."))
