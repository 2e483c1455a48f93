"""Signing in to a server. One account serves the whole installation, and its tokens are stored encrypted."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from mcp.client.oauth import (
    Challenge,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    UserAuth,
)

from tools.base import ToolError
from tools.models import McpCredential, McpServer
from tools.runtime import db

_OWNER = "mozi"


class Store:
    """The SDK's OAuthStore over the database, so that any process can use or refresh the tokens."""

    def __init__(self, server_id: int) -> None:
        self.server_id = server_id

    async def get(self, key: StoreKey, /) -> str | None:
        return await db(self._read, str(key))

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await db(self._swap, str(key), expected, value, ttl)

    def _read(self, key: str) -> str | None:
        stored = McpCredential.objects.filter(server_id=self.server_id, key=key)
        return stored.exclude(expires_at__lte=timezone.now()).values_list("value", flat=True).first()

    @transaction.atomic
    def _swap(self, key: str, expected: str | None, value: str | None, ttl: int | None) -> bool:
        server = McpServer.objects.select_for_update(no_key=True).only("pk").get(pk=self.server_id)
        if self._read(key) != expected:
            return False
        now = timezone.now()
        (server.credentials.filter(key=key) | server.credentials.filter(expires_at__lte=now)).delete()
        if value is not None:
            expires_at = None if ttl is None else now + timedelta(seconds=ttl)
            server.credentials.create(key=key, value=value, expires_at=expires_at)
        return True


def _app(server: McpServer, redirect_uri: str | None = None) -> OAuthApp:
    client = None
    if server.oauth_client_id:
        client = RegisteredClient(
            issuer=server.oauth_issuer,
            client_id=server.oauth_client_id,
            client_secret=server.oauth_client_secret or None,
        )
    settings = ServerSettings(client=client, redirect_uri=redirect_uri)
    return OAuthApp("Mozi", store=Store(server.pk), server_settings={server.address: settings})


def login(server: McpServer, redirect_uri: str | None = None) -> UserAuth:
    return _app(server, redirect_uri).auth(server.address, user_id=_OWNER)


async def begin(server: McpServer, challenge: Challenge | None, redirect_uri: str, session: str) -> str:
    """The page on which the admin signs in. Only this browser session can finish."""
    try:
        return (await login(server, redirect_uri).start_authorization(challenge, session_id=session)).url
    except (OAuthError, ValueError) as error:
        raise ToolError(str(error)) from None


async def finish(server: McpServer, callback_url: str, session: str) -> None:
    try:
        await _app(server).finish_authorization(callback_url, user_id=_OWNER, session_id=session)
    except (OAuthError, ValueError) as error:
        raise ToolError(str(error)) from None
