"""MCP servers for tests: the official ones, and one made with the SDK's server class. Run this file for stdio."""

import asyncio
import os
import secrets
import sys
import threading
import time
from pathlib import Path

import uvicorn
from mcp.server.auth import provider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from mcp.types import ToolAnnotations

TIME = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}
OWN = {"command": sys.executable, "args": [__file__]}


def official(name, *args):
    script = Path(__file__).parents[1] / f"node_modules/@modelcontextprotocol/server-{name}/dist/index.js"
    assert script.exists(), "Run `make test` once: it installs the official servers."
    return {"command": "node", "args": [str(script), *args]}


def wiki(**options):
    server = MCPServer("wiki", log_level="CRITICAL", **options)

    @server.tool(name="pages.search", annotations=ToolAnnotations(read_only_hint=True))
    def search(words: str, limit: int | None = None) -> str:
        """Search the wiki."""
        return f"found {words}"

    @server.tool()
    def pid() -> str:
        return str(os.getpid())

    @server.tool()
    async def slow(separator: str = "\0") -> str:  # a schema that PostgreSQL cannot store as it is
        await asyncio.sleep(60)
        return "late"

    @server.tool()
    def crash() -> str:
        with open("crashes", "a") as file:
            file.write("x")
        os._exit(1)

    return server


class Authority:
    """An authorization server that approves at once. The SDK's routes check PKCE and the redirect address."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code, asked = secrets.token_hex(16), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = provider.AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 300, client_id=client.client_id, **asked
        )
        return provider.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, grant, scopes=()):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        facts = {"client_id": client.client_id, "scopes": [], "resource": grant.resource}
        self.access[access] = provider.AccessToken(token=access, **facts)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, **facts)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


class Remote:
    """The wiki on loopback. It can be stopped, and started again at the same address."""

    def __init__(self, port, *, sse=False, key=None, authority=None):
        self.port, self.sse, self.key, self.authority = port, sse, key, authority
        self.origin = f"http://127.0.0.1:{port}"
        self.url = self.origin + ("/sse" if sse else "/mcp")
        self.queries = set()

    def start(self):
        options = {}
        if self.authority:
            options["auth_server_provider"] = self.authority
            options["auth"] = AuthSettings(
                issuer_url=self.origin,
                resource_server_url=self.url,
                validate_token_resource=True,
                client_registration_options=ClientRegistrationOptions(enabled=True),
            )
        self.server = wiki(**options)
        self._app = self.server.sse_app() if self.sse else self.server.streamable_http_app()
        config = uvicorn.Config(
            self._guard,
            port=self.port,
            log_config=None,
            interface="asgi3",
            ws="none",
            timeout_graceful_shutdown=0,
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, daemon=True)
        self._thread.start()
        while not self._uvicorn.started and self._thread.is_alive():
            time.sleep(0.01)
        return self

    async def _guard(self, scope, receive, send):
        if scope["type"] == "http":
            self.queries.add(scope["query_string"].decode())
            if self.key and dict(scope["headers"]).get(b"authorization") != f"Bearer {self.key}".encode():
                await send({"type": "http.response.start", "status": 401})
                return await send({"type": "http.response.body"})
        return await self._app(scope, receive, send)

    def stop(self):
        self._uvicorn.should_exit = True
        self._thread.join()


if __name__ == "__main__":
    wiki().run()
