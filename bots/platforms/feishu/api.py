"""Feishu's REST API, with a token of this bot's own."""

from collections.abc import Callable
from typing import Any

import aiohttp
from django.utils.translation import gettext as _

from bots.platforms import errors
from bots.platforms.adapter import Link
from bots.platforms.http import Http, Response, Token

MISSING_SCOPE = 99991672
_BAD_TOKEN = {99991661, 99991663, 99991664, 99991665}
# Not the SDK's classifier, which takes the rate limits for permanent failures.
_ERRORS: dict[int, type[errors.PlatformError]] = {
    **dict.fromkeys((230020, 99991400), errors.Throttled),
    **dict.fromkeys((230001, 230025, 230099, 11310), errors.BadFormat),
    **dict.fromkeys((230002, 230013, 230035, 230053, 232009), errors.ChatGone),
    **dict.fromkeys((230049, *_BAD_TOKEN), errors.PlatformError),  # 230049: it is still being sent
}


class Api:
    def __init__(self, link: Link) -> None:
        self._settings = link.settings
        self.http = Http(link, link.settings["api_url"])
        self.token = Token(self._new_token, margin=600)

    async def _new_token(self) -> tuple[str, float]:
        credentials = {name: self._settings[name] for name in ("app_id", "app_secret")}
        response = await self.http.request(
            "POST", "/open-apis/auth/v3/tenant_access_token/internal", json=credentials
        )
        body = response.json
        if token := body.get("tenant_access_token"):
            return token, body.get("expire", 7200)
        if body.get("code") in (10003, 10014, 10015):
            raise errors.Permanent(
                _("Feishu refuses the App ID or App Secret: %s") % body.get("msg"), body["code"]
            )
        raise errors.PlatformError(str(_error(response)))

    async def raw(
        self, method: str, path: str, form: Callable[[], aiohttp.FormData] | None = None, **options: Any
    ) -> Response:
        token = ""
        for _attempt in range(2):
            token = await self.token.get(refused=token)
            options |= {"headers": {"Authorization": f"Bearer {token}"}, **({"data": form()} if form else {})}
            response = await self.http.request(method, f"/open-apis/{path}", **options)
            if "Content-Disposition" in response.headers or _code(response) not in _BAD_TOKEN:
                break
        return response

    async def call(self, method: str, path: str, body: Any = None, **options: Any) -> dict[str, Any]:
        response = await self.raw(method, path, json=body, **options)
        if response.status != 200 or _code(response) != 0:
            raise _error(response)
        return response.json.get("data") or response.json

    async def fetch(self, path: str, **query: str) -> Response:
        response = await self.raw("GET", path, params=query, seconds=120)
        if response.status != 200:
            raise _error(response)
        return response


def _code(response: Response) -> int | None:
    code = response.json.get("code") if len(response.body) < 2**20 else None
    return code if isinstance(code, int) else None


def _error(response: Response) -> errors.PlatformError:
    code, text = _code(response) or 0, str(response.json.get("msg", ""))[:500]
    return _ERRORS[code](f"{text} ({code})", code) if code in _ERRORS else response.error(text, code)
