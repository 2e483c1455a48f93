"""Feishu's REST API, with a token of this bot's own."""

from typing import Any

from django.utils.translation import gettext as _

from bots.platforms import errors
from bots.platforms.adapter import Link
from bots.platforms.http import FILE_SECONDS, Response
from bots.platforms.tokens import TokenApi

_BAD_TOKEN = {99991661, 99991663, 99991664, 99991665}
# Not the SDK's classifier, which takes the rate limits for permanent failures.
_ERRORS: dict[int, type[errors.PlatformError]] = {
    **dict.fromkeys((230020, 99991400), errors.Throttled),
    **dict.fromkeys((230001, 230025, 230099, 11310), errors.BadFormat),
    **dict.fromkeys((230002, 230013, 230035, 230053, 232009), errors.ChatGone),
    **dict.fromkeys((230049, *_BAD_TOKEN), errors.PlatformError),  # 230049: it is still being sent
}


class Api(TokenApi):
    renew_seconds_early = 600

    def __init__(self, link: Link) -> None:
        super().__init__(link, link.settings["api_url"])

    async def new_token(self) -> tuple[str, float]:
        credentials = {name: self.settings[name] for name in ("app_id", "app_secret")}
        response = await self.request(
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

    def refuses_token(self, response: Response) -> bool:
        return _code(response) in _BAD_TOKEN

    async def _authorized(self, method: str, path: str, **options: Any) -> Response:
        url = f"/open-apis/{path}"
        return await self.with_token(
            lambda token: self.request(method, url, headers={"Authorization": f"Bearer {token}"}, **options)
        )

    async def call(self, method: str, path: str, body: Any = None, **options: Any) -> dict[str, Any]:
        response = await self._authorized(method, path, json=body, **options)
        if response.status != 200 or response.json.get("code") != 0:
            raise _error(response)
        return response.json.get("data") or response.json

    async def fetch(self, path: str, **query: str) -> Response:
        response = await self._authorized("GET", path, params=query, seconds=FILE_SECONDS)
        if response.status != 200:
            raise _error(response)
        return response


def _code(response: Response) -> int | None:
    code = response.verdict.get("code")
    return code if isinstance(code, int) else None


def _error(response: Response) -> errors.PlatformError:
    code, text = _code(response) or 0, str(response.json.get("msg", ""))[:500]
    return _ERRORS[code](f"{text} ({code})", code) if code in _ERRORS else response.error(text, code)
