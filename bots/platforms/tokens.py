"""A REST API that wants an access token."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from bots.platforms.adapter import Link
from bots.platforms.http import Http, Response


class TokenApi(Http, ABC):
    """Its token is fetched once for all callers, and renewed before it expires."""

    renew_seconds_early = 300

    def __init__(self, link: Link, base_url: str) -> None:
        super().__init__(link, base_url)
        self.settings = link.settings
        self._token, self._until = "", 0.0
        self._renewing = asyncio.Lock()

    @abstractmethod
    async def new_token(self) -> tuple[str, float]:
        """A token, and its lifetime in seconds."""

    @abstractmethod
    def refuses_token(self, response: Response) -> bool: ...

    async def token(self, *, refused: str = "") -> str:
        """Pass the token that the platform has just refused, to get another."""
        async with self._renewing:
            if self._token == refused or time.time() >= self._until:
                self._token, seconds = await self.new_token()
                self._until = time.time() + max(seconds - self.renew_seconds_early, seconds / 2)
            return self._token

    async def with_token(self, request: Callable[[str], Awaitable[Response]]) -> Response:
        """Make the request, and once more with a new token if that one is refused."""
        response = await request(token := await self.token())
        return await request(await self.token(refused=token)) if self.refuses_token(response) else response
