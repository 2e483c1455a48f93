"""An HTTP proxy that applies the guard, for the browser and for shells that may use the network."""

import asyncio
import os
import tempfile
import weakref
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress

from tools.net import guard
from tools.net.guard import NetworkError

CONNECT_SECONDS = 15
ERROR_HEADER = "x-mozi-proxy-error"

_HOP_HEADERS = (b"connection:", b"proxy-connection:", b"proxy-authorization:", b"keep-alive:")
_proxies: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Task[Proxy]] = (
    weakref.WeakKeyDictionary()
)


class Proxy:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="mozi-proxy-")
        self.socket_path = os.path.join(self._folder.name, "socket")
        self.url = ""

    async def listen(self) -> Proxy:
        on_loopback = await asyncio.start_server(_serve, "127.0.0.1", 0)
        self._servers = (on_loopback, await asyncio.start_unix_server(_serve, self.socket_path))
        self.url = f"http://127.0.0.1:{on_loopback.sockets[0].getsockname()[1]}"
        return self


async def running() -> Proxy:
    """This loop's proxy, started on first use."""
    loop = asyncio.get_running_loop()
    if loop not in _proxies:
        _proxies[loop] = loop.create_task(Proxy().listen())
    return await asyncio.shield(_proxies[loop])


async def _serve(reader: StreamReader, writer: StreamWriter) -> None:
    gone = (OSError, EOFError, ValueError, asyncio.LimitOverrunError, asyncio.CancelledError)
    with closing(writer), suppress(*gone):
        head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 60)
        request, *headers = head.rstrip().split(b"\r\n")
        method, target, version = request.decode().split(" ")
        try:
            url = guard.web_address(f"https://{target}" if method == "CONNECT" else target)
            from_site, to_site = await _connect(url.raw_host or "", url.port or 0)
        except NetworkError as error:
            status = "403 Forbidden" if isinstance(error, guard.Refused) else "502 Bad Gateway"
            writer.write(
                f"HTTP/1.1 {status}\r\n{ERROR_HEADER}: {error}\r\nConnection: close\r\n\r\n{error}\n".encode()
            )
            return
        with closing(to_site):
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                path = "/" + "".join(target.split("/", 3)[3:])
                to_site.write(_single_use(f"{method} {path} {version}".encode(), headers))
            sending = asyncio.create_task(_copy(reader, to_site))
            try:
                if method != "CONNECT":
                    await _relay_head(from_site, writer)
                await _copy(from_site, writer)
            finally:
                sending.cancel()


async def _connect(host: str, port: int) -> tuple[StreamReader, StreamWriter]:
    for address in await guard.resolve(host, port):
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_SECONDS)
    raise NetworkError("The host could not be reached.")


def _single_use(first_line: bytes, headers: list[bytes]) -> bytes:
    """One request to a connection: a second could be meant for another host, and would reach this one."""
    kept = [header for header in headers if not header.lower().startswith(_HOP_HEADERS)]
    return b"\r\n".join([first_line, *kept, b"Connection: close", b"", b""])


async def _relay_head(from_site: StreamReader, writer: StreamWriter) -> None:
    while (head := await from_site.readuntil(b"\r\n\r\n"))[9:10] == b"1":  # such as 100 Continue
        writer.write(head)
        await writer.drain()
    status, *headers = head.rstrip().split(b"\r\n")
    writer.write(_single_use(status, headers))


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    """When either side has finished, so has the connection."""
    with closing(writer), suppress(OSError):
        while (chunk := await reader.read(2**16)) and not writer.is_closing():
            writer.write(chunk)
            await writer.drain()
