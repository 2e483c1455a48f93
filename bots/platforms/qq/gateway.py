"""botpy's gateway protocol over a socket of ours: its own `ws_connect` does not verify TLS."""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any

from botpy.flags import Intents
from botpy.gateway import BotWebSocket
from botpy.robot import Token as BotpyToken
from django.utils.translation import gettext as _

from bots.platforms.adapter import Link
from bots.platforms.errors import MALFORMED, Offline, Permanent, PlatformError
from bots.platforms.http import Socket, frames
from bots.platforms.qq.api import Api

log = logging.getLogger(__name__)
logging.getLogger("botpy").setLevel(logging.WARNING)  # it sets its own level, and below this logs tokens

HELLO_SECONDS = 20
_MISSED_HEARTBEATS = 2.5
_TO_BE_RESUMED = 4000  # a close code that is no goodbye
_BAD_TOKEN, _EXPIRED = 4004, 4009
_SESSION_LOST = (4006, 4007, 9001, 9005, *range(4900, 4914))


def _refusal(code: int | str) -> str:
    if code in (4013, 4014):
        return _("The bot lacks a permission. If it is not in a guild, switch guilds off (%s).") % code
    if code == 4914:
        return _("The bot is not published. Switch the sandbox on (4914).")
    return _("QQ has banned the bot (4915).") if code == 4915 else ""


class _Token(BotpyToken):
    def __init__(self, api: Api) -> None:
        super().__init__("", "")
        self._api = api

    async def check_token(self) -> None:
        self.access_token = await self._api.token()


class _Protocol(BotWebSocket):
    """One socket's identify or resume, and its heartbeats."""

    def __init__(self, session: dict[str, Any]) -> None:
        self.interval: float = HELLO_SECONDS / _MISSED_HEARTBEATS
        self.heartbeats: list[asyncio.Task[None]] = []
        # Its models drop quotes and transcripts, so the events are read from the frames themselves.
        parser: dict[str, Any] = defaultdict(lambda: lambda _frame: None)
        loop = SimpleNamespace(create_task=lambda beats: self.heartbeats.append(asyncio.create_task(beats)))
        super().__init__(session, SimpleNamespace(parser=parser, loop=loop))

    async def _send_heart(self, interval: float) -> None:
        await super()._send_heart(self.interval)  # botpy ignores the interval that QQ asks for


class Gateway:
    """QQ takes no acknowledgements: it replays what follows the number at which a session is resumed."""

    def __init__(self, link: Link, api: Api, on_event: Callable[[str, Any], Awaitable[None]]) -> None:
        self._link, self._api, self._on_event = link, api, on_event
        guilds = link.settings["guilds"]
        self._intents = Intents(
            public_messages=True, interaction=True, public_guild_messages=guilds, direct_message=guilds
        ).value
        # A session keeps the intents and the environment with which it began.
        self._terms = f"{api.base_url} {self._intents}"
        self._session_id, self._seen = link.state.get("sessions", {}).get(self._terms, ("", 0))
        self._unstored: set[int] = set()  # the numbers of events that are being stored, or could not be
        self._url = ""  # kept, because QQ limits how often it may be asked for

    @property
    def _stored(self) -> int:
        """Every event up to this number is stored."""
        return int(min(self._unstored) - 1 if self._unstored else self._seen)

    async def run(self) -> None:
        self._seen, self._unstored = self._stored, set()
        url, self._url = self._url or (await self._api.call("GET", "/gateway"))["url"], ""
        token = _Token(self._api)
        session = {"session_id": self._session_id, "last_seq": self._stored, "intent": self._intents}
        protocol = _Protocol(session | {"token": token, "shards": {"shard_id": 0, "shard_count": 1}})
        try:
            async with self._api.socket(url, heartbeat=None) as socket:
                self._url = url
                try:
                    await self._read(socket, protocol)
                finally:
                    for task in protocol.heartbeats:
                        task.cancel()
                    await asyncio.gather(*protocol.heartbeats, return_exceptions=True)
                    await socket.close(code=_TO_BE_RESUMED)
        except TimeoutError:
            raise Offline(_("QQ stopped answering heartbeats.")) from None
        except PlatformError as error:
            if refusal := _refusal(error.code):
                raise Permanent(refusal, error.code) from None
            if error.code == _BAD_TOKEN:
                await self._api.token(refused=token.access_token)
            elif error.code in _SESSION_LOST:
                await self._begin_session("", 0)
            if error.code != _EXPIRED:
                raise

    async def _read(self, socket: Socket, protocol: _Protocol) -> None:
        async with asyncio.timeout(HELLO_SECONDS) as silence:
            async for text in frames(socket):
                try:
                    frame = json.loads(text)
                    if frame["op"] == protocol.WS_HELLO:
                        protocol.interval = frame["d"]["heartbeat_interval"] / 1000
                    await protocol.on_message(socket, text)
                except MALFORMED as error:
                    log.warning("The bot %s skipped a malformed frame: %r", self._link.name, error)
                    continue
                silence.reschedule(None)
                match frame["op"]:
                    case protocol.WS_DISPATCH_EVENT:
                        await self._dispatch(socket, frame)
                    case protocol.WS_HEARTBEAT_ACK:
                        await self._remember()
                    case protocol.WS_RECONNECT:
                        return
                    case protocol.WS_INVALID_SESSION:
                        await self._start_afresh()
                        return
                silence.reschedule(asyncio.get_running_loop().time() + protocol.interval * _MISSED_HEARTBEATS)

    async def _start_afresh(self) -> None:
        if not self._session_id:
            raise PlatformError(_("QQ refused the session. Check the bot's permissions and IP allow-list."))
        await self._begin_session("", 0)

    async def _dispatch(self, socket: Socket, frame: dict[str, Any]) -> None:
        kind, number = frame.get("t", ""), frame.get("s") or self._seen
        self._seen = number
        if kind == "READY":
            await self._link.remember(user_id=str(frame["d"]["user"].get("id", "")))
            await self._begin_session(frame["d"]["session_id"], number)
        if kind in ("READY", "RESUMED"):
            await self._link.connected()
            return
        (unstored := self._unstored).add(number)

        async def store() -> None:
            """Beside the reading of the next frames, so that a burst shares one commit."""
            try:
                await self._on_event(kind, frame.get("d"))
            except Exception:
                await socket.close(code=_TO_BE_RESUMED)  # QQ then replays it
                raise
            unstored.discard(number)

        await self._link.handle(store())

    async def _begin_session(self, session_id: str, number: int) -> None:
        self._session_id, self._seen, self._unstored = session_id, number, set()
        await self._remember()

    async def _remember(self) -> None:
        """For a resume after a restart. The number may lag: what is replayed twice is stored once."""
        sessions = {self._terms: [self._session_id, self._stored]}
        if sessions != self._link.state.get("sessions"):
            await self._link.remember(sessions=sessions)
