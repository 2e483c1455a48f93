"""The SDK clients: imported on first use, shared per event loop, and used for bytes in and bytes out."""

import asyncio
import importlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

lazy import httpx2

from agents.wires.errors import Fault
from agents.wires.jsontext import loads
from agents.wires.types import Endpoint, Failure, Wire

MAX_CONNECTIONS = 2000
CONNECT_SECONDS = 10
_SDK_NAMES: dict[Wire, str] = {"chat": "openai", "responses": "openai", "anthropic": "anthropic"}


@dataclass(frozen=True)
class Sdk:
    module: Any
    httpx: Any
    pool: Any  # a dataclass reads its annotations, which would load httpx2
    clients: dict[object, Any] = field(default_factory=dict)


_sdks: dict[asyncio.AbstractEventLoop, dict[str, asyncio.Future[Sdk]]] = {}


class Connection:
    def __init__(self, sdk: Sdk, client: Any) -> None:
        self._sdk = sdk
        self._client = client
        self.read_errors: tuple[type[Exception], ...] = (sdk.httpx.RequestError, sdk.module.APIError, OSError)

    async def post(self, path: str, body: bytes) -> httpx2.Response:
        """The caller reads the response and closes it."""
        return await self._send(self._client.post, path, content=body, stream=True)

    async def get(self, path: str) -> httpx2.Response:
        return await self._send(self._client.get, path)

    async def _send(self, method: Any, path: str, **options: Any) -> httpx2.Response:
        try:
            response: httpx2.Response = await method(path, cast_to=self._sdk.httpx.Response, **options)
        except self._sdk.module.APIStatusError as error:
            answer = error.response
            raise Fault(
                parse_body(answer.content), status=answer.status_code, headers=answer.headers
            ) from None
        except self.read_errors as error:
            raise Fault(str(error.__cause__ or "") or str(error), kind=Failure.UNREACHABLE) from None
        return response


def parse_body(content: bytes) -> Any:
    try:
        return loads(content)
    except ValueError:
        return content.decode(errors="replace")


async def connect(endpoint: Endpoint, root: str, anthropic_version: str) -> Connection:
    name = _SDK_NAMES[endpoint.wire]
    sdk = await _sdk(name)
    identity = (root, endpoint.api_key, tuple(endpoint.headers.items()), anthropic_version)
    if identity not in sdk.clients:
        sdk.clients[identity] = _new_client(sdk, name, endpoint, root, anthropic_version)
    return Connection(sdk, sdk.clients[identity])


async def warm_up(wires: Iterable[Wire]) -> None:
    for name in {_SDK_NAMES[wire] for wire in wires}:
        await _sdk(name)


async def close_clients() -> None:
    for loading in _sdks.pop(asyncio.get_running_loop(), {}).values():
        await (await loading).pool.aclose()


async def _sdk(name: str) -> Sdk:
    loop = asyncio.get_running_loop()
    loaded = _sdks.setdefault(loop, {})
    if name not in loaded:
        loaded[name] = loop.run_in_executor(None, _load_sdk, name)
    # Many calls may be waiting for one import, and stopping one must not stop the rest.
    return await asyncio.shield(loaded[name])


def _load_sdk(name: str) -> Sdk:
    module, httpx = importlib.import_module(name), importlib.import_module("httpx2")
    pool = module.DefaultAioHttpClient(
        limits=httpx.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=30),
        follow_redirects=False,  # a redirect would carry the admin's headers to another host
    )
    return Sdk(module, httpx, pool)


def _new_client(sdk: Sdk, name: str, endpoint: Endpoint, root: str, anthropic_version: str) -> Any:
    key = endpoint.clean_key
    if not key.isascii():
        raise Fault("The key holds a character that no key has. Paste it again.", kind=Failure.KEY)
    own = {title.strip().lower(): str(value).strip() for title, value in endpoint.headers.items()}
    for title, value in own.items():
        if not (title + value).isascii() or not (title + value).isprintable():
            raise Fault(f"The header {title!r} must be one line of ASCII.", kind=Failure.REJECTED)
    base_url, _, query = root.partition("?")
    try:
        url = sdk.httpx.URL(base_url)
    except sdk.httpx.InvalidURL:
        url = None
    if not url or url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise Fault("The base URL is not an http or https address.", kind=Failure.UNREACHABLE, final=True)

    # The SDKs send what these variables hold to any address.
    ambient = os.environ.get(f"{name.upper()}_CUSTOM_HEADERS", "").splitlines()
    unwanted = [line.partition(":")[0].strip() for line in ambient if ":" in line]
    headers: dict[str, Any] = dict.fromkeys(
        [*unwanted, "OpenAI-Organization", "OpenAI-Project"], sdk.module.omit
    )
    headers["Authorization"] = f"Bearer {key or 'none'}"
    if name == "anthropic" and anthropic_version:
        headers.update({"anthropic-version": anthropic_version, "x-api-key": key or "none"})
    headers = {title: value for title, value in headers.items() if title.lower() not in own} | own
    return (sdk.module.AsyncAnthropic if name == "anthropic" else sdk.module.AsyncOpenAI)(
        api_key=key or "none",
        base_url=url,
        default_headers=headers,
        default_query=dict(parse_qsl(query)),
        http_client=sdk.pool,
        max_retries=0,
        timeout=sdk.httpx.Timeout(None, connect=CONNECT_SECONDS),
    )
