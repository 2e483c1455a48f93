"""The guarded HTTP client, for every URL that a model or a sender chose."""

import asyncio
import importlib
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from yarl import URL
lazy import aiohttp
lazy from aiohttp import ClientResponse
lazy from aiohttp.abc import AbstractResolver

from tools.net import guard
from tools.net.guard import NetworkError

MAX_REDIRECTS = 10
USER_AGENT = "Mozilla/5.0 (compatible; Mozi)"


@dataclass(frozen=True)
class Fetched:
    url: str  # after redirects
    status: int
    content_type: str
    charset: str | None
    filename: str
    body: bytes


class _Resolver:
    """Gives aiohttp only the addresses that the guard has just permitted."""

    def __init__(self) -> None:
        self.addresses: list[str] = []

    async def resolve(self, host: str, port: int, family: int) -> list[dict[str, Any]]:
        common = {"hostname": host, "port": port, "proto": 0, "flags": socket.AI_NUMERICHOST}
        return [
            {**common, "host": address, "family": socket.AF_INET6 if ":" in address else socket.AF_INET}
            for address in self.addresses
        ]


async def fetch(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    json: Any = None,
    max_bytes: int = 20 * 2**20,
    seconds: float = 30,
    trusted: bool = False,
) -> Fetched:
    """GET a URL, or POST `json` to it. Any status is returned; any other failure is a NetworkError.

    `headers` and `json` go only to the URL's own origin. `trusted` says that an admin typed that origin,
    which may then be private; a redirect away from it is still checked.
    """
    await asyncio.to_thread(importlib.import_module, "aiohttp")

    resolver = _Resolver()
    try:
        async with (
            asyncio.timeout(seconds),
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    resolver=cast("AbstractResolver", resolver), use_dns_cache=False
                ),
                headers={"User-Agent": USER_AGENT},
                max_field_size=2**16,
            ) as session,
        ):
            first = target = guard.web_address(url)
            for _ in range(MAX_REDIRECTS + 1):
                at_home = (target.scheme, target.host, target.port) == (first.scheme, first.host, first.port)
                resolver.addresses = await guard.resolve(
                    target.raw_host or "", target.port or 0, trusted=trusted and at_home
                )
                async with session.request(
                    "POST" if at_home and json is not None else "GET",
                    target,
                    headers=headers if at_home else None,
                    json=json if at_home else None,
                    allow_redirects=False,
                ) as response:
                    if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                        return await _read(response, max_bytes)
                    target = guard.web_address(str(target.join(URL(response.headers["Location"]))))
    except TimeoutError:
        raise NetworkError(f"No complete answer came within {seconds:g} s.") from None
    except aiohttp.ClientSSLError:
        raise NetworkError("The site's TLS certificate or handshake is not valid.") from None
    except aiohttp.ClientConnectorError:
        raise NetworkError("The host could not be reached.") from None
    except (aiohttp.ClientError, ValueError) as error:
        # Not the error's own words: they repeat the URL, which may hold a token.
        raise NetworkError(f"The request failed ({type(error).__name__}).") from None
    raise NetworkError(f"The address redirects more than {MAX_REDIRECTS} times.")


async def _read(response: ClientResponse, max_bytes: int) -> Fetched:
    body = bytearray()
    async for chunk in response.content.iter_chunked(2**16):
        body += chunk
        if max(len(body), response.content_length or 0) > max_bytes:
            raise NetworkError(f"The answer is larger than {max_bytes / 2**20:g} MB.")
    named = response.content_disposition
    filename = (named and named.filename) or response.url.name
    return Fetched(
        str(response.url), response.status, response.content_type, response.charset, filename, bytes(body)
    )
