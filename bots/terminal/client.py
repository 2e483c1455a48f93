"""WebChat's API and socket, from a terminal. A server that goes away is found, or embedded, again."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import aiohttp
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.models import Token

Json = dict[str, Any]

ATTEMPTS = 20


class Client:
    def __init__(self, person_id: int, locate: Callable[[], str]) -> None:
        """`locate` blocks until it has the address of a server."""
        self._person_id, self._locate = person_id, locate
        self._address = ""
        self._locating = asyncio.Lock()
        self._http = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=10))

    async def close(self) -> None:
        await self._http.close()

    async def _attempt[T](self, call: Callable[[str, dict[str, str]], Awaitable[T]]) -> T:
        for _try in range(ATTEMPTS):
            async with self._locating:
                self._address = self._address or await asyncio.to_thread(self._locate)
            token = Token.for_terminal(self._person_id)
            try:
                return await call(
                    self._address,
                    {"Authorization": f"Bearer {token}", "Accept-Language": get_language() or ""},
                )
            except aiohttp.WSServerHandshakeError:
                raise Refused(_("The server does not let you into this conversation."), 403) from None
            except aiohttp.ClientError:
                self._address = ""
                await asyncio.sleep(0.5)
        raise Refused(_("The server does not answer. Run: mozi doctor"), 503)

    async def request(
        self, method: str, path: str, *, file: tuple[str, bytes] | None = None, **body: Any
    ) -> Any:
        async def call(address: str, headers: dict[str, str]) -> Any:
            form = aiohttp.FormData(quote_fields=False) if file else None
            if form and file:
                form.add_field("file", file[1], filename=file[0])
            url = f"{address}/api{path}"
            async with self._http.request(
                method, url, headers=headers, data=form, json=body or None
            ) as reply:
                is_json = reply.content_type == "application/json" and await reply.read()
                answer = await reply.json() if is_json else {}
                if not reply.ok:
                    raise Refused(str(answer.get("detail") or f"{reply.status} {reply.reason}"), reply.status)
                return answer

        return await self._attempt(call)

    async def listen(self, conversation: str) -> aiohttp.ClientWebSocketResponse:
        return await self._attempt(
            lambda address, headers: self._http.ws_connect(
                f"{address}/ws/conversations/{conversation}", headers=headers, max_msg_size=0
            )
        )

    async def send(self, conversation: str, text: str, files: Sequence[tuple[str, bytes]] = ()) -> Json:
        """Safe to repeat after a lost connection, because the message carries its own id."""
        path = f"/conversations/{conversation}"
        stored = [(await self.request("POST", f"{path}/attachments", file=file))["id"] for file in files]
        message: Json = await self.request(
            "POST", f"{path}/messages", text=text, attachments=stored, client_id=uuid.uuid4().hex
        )
        return message

    async def stop(self, conversation: str) -> None:
        await self.request("POST", f"/conversations/{conversation}/stop")

    async def decide(self, approval: Json, *, approve: bool, remember: bool = False) -> None:
        await self.request("POST", f"/approvals/{approval['id']}", approve=approve, remember=remember)
