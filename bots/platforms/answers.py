"""Pairs answers with requests, on a socket or a pipe that carries many at once."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any
from weakref import WeakValueDictionary

from django.utils.translation import gettext as _

from bots.platforms.errors import Offline, Unconfirmed


class Answers:
    def __init__(self) -> None:
        self._awaited: dict[str, asyncio.Future[dict[str, Any] | None]] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._closed = False

    async def ask(self, key: str, send: Callable[[], Awaitable[None]], seconds: float) -> dict[str, Any]:
        """Requests with the same key take turns, since their answers cannot be told apart."""
        async with self._turns.setdefault(key, asyncio.Lock()):
            if self._closed:
                raise Offline(_("The bot is not connected."))
            awaited = self._awaited[key] = asyncio.get_running_loop().create_future()
            try:
                async with asyncio.timeout(seconds):
                    await send()
                    answer: dict[str, Any] | None = await awaited
            except TimeoutError, ConnectionError:
                answer = None
            finally:
                del self._awaited[key]
        if answer is None:
            raise Unconfirmed(_("The platform did not answer in time."))
        return answer

    def give(self, key: str, answer: dict[str, Any] | None) -> None:
        if (awaited := self._awaited.get(key)) and not awaited.done():
            awaited.set_result(answer)

    def close(self) -> None:
        self._closed = True
        for key in self._awaited:
            self.give(key, None)
