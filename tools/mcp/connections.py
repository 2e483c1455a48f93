"""This process's open connections: one for each server and space, or one in all for a shared server."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp import Client, types
from mcp.client.oauth import AuthorizationRequiredError, Challenge

from tools import runtime
from tools.base import ToolError
from tools.mcp import status
from tools.mcp.transports import Transport
from tools.models import McpServer

log = logging.getLogger(__name__)

IDLE_SECONDS: float = 600
MAX_OPEN = 100


class Unreachable(Exception):
    """Why a server cannot be used, in words for an admin."""

    def __init__(self, error: BaseException, last_words: bytes = b"") -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = "It did not answer in time." if isinstance(error, TimeoutError) else str(error)
        if error.__cause__ and str(error.__cause__) not in cause:
            cause += f": {error.__cause__}"
        super().__init__(f"{cause or type(error).__name__}\n{last_words.decode(errors='replace')}".strip())
        self.needs_sign_in = isinstance(error, AuthorizationRequiredError)
        self.challenge: Challenge | None = getattr(error, "challenge", None)


class Connection:
    """The SDK's client must be entered and left in one task, so a task holds it while others use it."""

    def __init__(self, server: McpServer, space_id: int | None) -> None:
        self.server, self.key = server, (server.pk, space_id)
        self.users, self.last_used, self.keep = 0, time.monotonic(), False
        self._retired = False
        self._ended = asyncio.Event()
        self.transport = Transport(server, space_id, self._ended.set)
        self._outcome: asyncio.Future[Client | Unreachable] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold())
        _holders[self._holder] = self
        self._holder.add_done_callback(_holders.pop)

    @property
    def usable(self) -> bool:
        return not self._ended.is_set()

    async def client(self, seconds: float) -> Client:
        await asyncio.wait([self._outcome], timeout=seconds)
        if not self._outcome.done():
            self.retire()
            raise Unreachable(TimeoutError(), self.transport.last_words)
        if isinstance(outcome := self._outcome.result(), Unreachable):
            raise outcome
        return outcome

    def retire(self) -> None:
        """Take no more users, and close once the present ones are done."""
        self._retired = True
        if _open.get(self.key) is self:
            del _open[self.key]
        if not self.users:
            self.close()

    def release(self) -> None:
        self.users -= 1
        self.last_used = time.monotonic()
        if self._retired or not (self.keep or self.users):
            self.retire()

    def close(self) -> None:
        if not (self._outcome.done() or self._ended.is_set()):
            self._holder.cancel()  # it is still connecting
        self._ended.set()

    async def _hold(self) -> None:
        failure: BaseException = ConnectionError("The connection was closed.")
        try:
            async with Client(
                self.transport.streams(),
                client_info=types.Implementation(name="Mozi", version="1"),
                message_handler=self._on_message,
                validate_tool_results=False,
                cache=None,
            ) as client:
                self._outcome.set_result(client)
                while self.usable and (self.users or time.monotonic() - self.last_used < IDLE_SECONDS):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._ended.wait(), IDLE_SECONDS / 10)
                self._ended.set()
        except Exception as error:  # noqa: BLE001 - it is handed to whoever waits, or ends their calls
            failure = error
            log.debug("The connection to %s ended: %r", self.server, error)
        finally:
            self._ended.set()
            self.retire()
            if not self._outcome.done():
                self._outcome.set_result(Unreachable(failure, self.transport.last_words))

    async def _on_message(self, message: Any) -> None:
        # Some servers announce a change as they start. Checks must not answer that with more checks.
        if isinstance(message, types.ToolListChangedNotification) and self.keep:
            runtime.spawn(runtime.db(status.check_soon, self.server.pk, 30))


_open: dict[tuple[int, int | None], Connection] = {}
_holders: dict[asyncio.Task[None], Connection] = {}


@asynccontextmanager
async def borrow(server: McpServer, space_id: int | None, *, keep: bool = True) -> AsyncIterator[Connection]:
    """Without `keep`, a connection that was opened for this is closed afterwards."""
    key = (server.pk, None if server.shared else space_id)
    if (known := _open.get(key)) and not (known.usable and known.server.saved_at >= server.saved_at):
        known.retire()
    if key not in _open:
        _make_room()
        _open[key] = Connection(server, key[1])
    connection = _open[key]
    connection.users += 1
    connection.keep |= keep
    try:
        yield connection
    finally:
        connection.release()


def _make_room() -> None:
    if len(_open) >= MAX_OPEN:
        if not (idle := [connection for connection in _open.values() if not connection.users]):
            raise ToolError(f"{MAX_OPEN} MCP connections are busy. Try again shortly.")
        min(idle, key=lambda connection: connection.last_used).retire()


def retire_outdated(current: dict[int, Any]) -> None:
    """Close what belongs to servers that were changed, switched off or deleted. `current` has each `saved_at`."""
    for connection in list(_open.values()):
        saved_at = current.get(connection.server.pk)
        if saved_at is None or saved_at > connection.server.saved_at:
            connection.retire()


async def close_all() -> None:
    for connection in list(_holders.values()):
        connection.close()
    if _holders:
        await asyncio.wait(list(_holders), timeout=10)
