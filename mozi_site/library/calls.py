"""What the library's calls do. Like `mozi chat`, they use the home's server, or else embed one."""

import asyncio
import json
import logging
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from agents.errors import Refused
from bots.terminal import files, folder, sessions
from bots.terminal.client import Client, Json
from bots.terminal.exchange import Exchange
from mozi_site import apply_file, installation
from mozi_site.apply import apply
from mozi_site.server import embedded
from tools.runtime import db
from tools.secrets import WrongKey

log = logging.getLogger(__name__)

Emit = Callable[[Json], None]
Decide = Callable[[Json], Awaitable[bool]]


class Relay(Exchange):
    def __init__(self, client: Client, conversation: str, emit: Emit, decide: Decide) -> None:
        super().__init__(client, conversation)
        self._emit, self._decide = emit, decide

    def on_text(self, text: str) -> None:
        self._emit({"type": "text", "text": text})

    def on_call(self, call: Json) -> None:
        self._emit({"type": "tool_call", "tool": call["name"], "arguments": call["arguments"]})

    def on_notice(self, text: str) -> None:
        self._emit({"type": "notice", "text": text})

    async def choose(self, approval: Json) -> dict[str, bool]:
        shown = {name: approval[name] for name in ("tool", "arguments", "preview")}
        return {"approve": await self._decide({"type": "approval", **shown})}


class Calls:
    def __init__(self) -> None:
        embedded.log_to_file_only()
        self._finder, self._finding = embedded.Finder(), threading.Lock()
        self._clients: dict[int, Client] = {}

    async def run(self, name: str, arguments: Json, emit: Emit, decide: Decide) -> Any:
        match name:
            case "prepare":
                return await db(installation.prepare)
            case "apply":
                return await db(
                    lambda: apply(apply_file.read(json.dumps(arguments["configuration"]).encode()))
                )
            case "open":
                return await db(_open, **arguments)
        client = await self._client(arguments.pop("user"))
        match name:
            case "complete":
                return (await client.request("POST", "/library/complete", **arguments))["text"]
            case "stop":
                return await client.stop(arguments["chat"])
        return await _ask(client, emit, decide, **arguments)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()
        await asyncio.to_thread(self._close_server)

    @staticmethod
    def explain(error: Exception) -> str:
        if isinstance(error, Refused | WrongKey | apply_file.BadFile):
            return str(error)
        log.error("A library call failed", exc_info=error)
        return f"{type(error).__name__}: {error}"

    async def _client(self, user: str) -> Client:
        person = await db(sessions.operator, user)
        if person.pk not in self._clients:
            self._clients[person.pk] = Client(person.pk, self._address)
        return self._clients[person.pk]

    def _address(self) -> str:
        with self._finding:
            return self._finder.address()

    def _close_server(self) -> None:
        with self._finding:
            self._finder.close()


@transaction.atomic
def _open(user: str, place: str, bot: str, session: str, model: str) -> str:
    if place and not (Path(place).is_dir() and folder.lendable(Path(place))):
        raise Refused(
            _("%(path)s cannot be a workspace. Name a folder outside Mozi's home.") % {"path": place}
        )
    wish = sessions.Wish(place, bot=bot, session=session, model=model)
    return str(sessions.begin(sessions.operator(user), wish).pk)


async def _ask(client: Client, emit: Emit, decide: Decide, chat: str, text: str, paths: list[str]) -> str:
    request = await asyncio.to_thread(files.compose, text, map(files.load, paths))
    relay = Relay(client, chat, emit, decide)
    try:
        outcome = await relay.converse(*request)
    except asyncio.CancelledError:
        await client.stop(chat)
        raise
    if not outcome.ok:
        raise Refused("\n".join(outcome.notices))
    for notice in outcome.notices:
        relay.on_notice(notice)
    return outcome.text
