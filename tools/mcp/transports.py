"""The three ways to reach a server, as the SDK's pair of streams."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tools.mcp import oauth
from tools.models.mcp import VARIABLE, McpServer, folder_of

MAX_EVENT_BYTES = 64 * 2**20
_KEPT_BYTES = 1500
_TLS = httpx2.create_ssl_context()


class Transport:
    def __init__(self, server: McpServer, space_id: int | None, on_end: Callable[[], None]) -> None:
        self.server, self.space_id, self._on_end = server, space_id, on_end
        self.last_words = b""  # the end of a program's standard error, or an HTTP status: the likely cause

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        """The SDK does not say when an idle server goes away, so its messages pass through here."""
        opened = self._stdio() if self.server.transport == McpServer.Transport.STDIO else self._remote()
        relayed, received = anyio.create_memory_object_stream[Any]()

        async def relay(incoming: Any) -> None:
            with relayed:
                async for message in incoming:
                    try:
                        await relayed.send(message)
                    except anyio.BrokenResourceError:
                        break
            self._on_end()

        async with opened as (incoming, outgoing), anyio.create_task_group() as group, received:
            group.start_soon(relay, incoming)
            yield received, outgoing
            group.cancel_scope.cancel()

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        server, loop = self.server, asyncio.get_running_loop()
        folder = Path(server.cwd) if server.cwd else folder_of(self.space_id) / str(server.pk)
        if not server.cwd:
            await asyncio.to_thread(folder.mkdir, mode=0o700, parents=True, exist_ok=True)
        args = [VARIABLE.sub(lambda match: server.env[match[1]], arg) for arg in server.args]
        # The SDK adds only HOME, LOGNAME, PATH, SHELL, TERM and USER from Mozi's own environment.
        program = StdioServerParameters(command=server.command, args=args, env=server.env, cwd=folder)
        reading, writing = os.pipe()

        def keep_the_end() -> None:
            self.last_words = (self.last_words + os.read(reading, 65536))[-_KEPT_BYTES:]

        loop.add_reader(reading, keep_the_end)
        with open(reading, "rb", buffering=0), open(writing, "w") as errors:
            try:
                async with stdio_client(program, errors) as streams:
                    yield streams
            except (FileNotFoundError, PermissionError) as error:
                raise OSError(f"Cannot start {server.command} in {folder}: {error.strerror}") from None
            finally:
                loop.remove_reader(reading)

    @asynccontextmanager
    async def _remote(self) -> AsyncIterator[Any]:
        address = self.server.address
        if self.server.transport == McpServer.Transport.SSE:
            async with sse_client(
                address, httpx_client_factory=self._http_client, max_sse_event_size=MAX_EVENT_BYTES
            ) as streams:
                yield streams
        else:
            async with (
                self._http_client() as http,
                streamable_http_client(
                    address,
                    http_client=http,
                    max_sse_event_size=MAX_EVENT_BYTES,
                    keep_open_on_network_error=True,
                ) as streams,
            ):
                yield streams

    def _http_client(self, headers: Any = None, timeout: Any = None, auth: Any = None) -> httpx2.AsyncClient:
        """Has the signature that the SDK calls, but the row decides everything."""

        async def note(response: httpx2.Response) -> None:
            self.last_words = f"HTTP {response.status_code}".encode() if response.is_error else b""
            # The protocol says 404 for a forgotten session, but many servers, official ones too, say 400.
            if response.status_code == 400 and "mcp-session-id" in response.request.headers:
                response.status_code = 404

        has_key = "authorization" in map(str.lower, self.server.headers)
        return httpx2.AsyncClient(
            headers=self.server.headers,
            auth=None if has_key else oauth.login(self.server),
            timeout=httpx2.Timeout(10, read=None),
            verify=_TLS,
            event_hooks={"response": [note]},
        )
