"""QQ's REST API. botpy's own client does not verify TLS, and drops the error codes."""

from typing import Any

from django.utils.translation import gettext as _

from bots.platforms import errors
from bots.platforms.adapter import Link
from bots.platforms.http import Response
from bots.platforms.qq import API_URL
from bots.platforms.tokens import TokenApi

SANDBOX_URL = "https://sandbox.api.sgroup.qq.com"
TOKEN_HOST = "https://bots.qq.com"

ALREADY_SENT = 40054005
IN_REVIEW = (304023, 304024)
FORBIDDEN_CONTENT = 40034006
_BAD_TOKEN = (11241, 11242, 11243, 11244)
_KINDS: dict[type[errors.PlatformError], tuple[int, ...]] = {
    errors.Throttled: (22009, 100001, 40034100),
    errors.WindowClosed: (304027, 304103, 40034005, 40034024, 40034102, 40034105, 40034128, 40054013),
    errors.ChatGone: (40034101, 40054003, 40054004),
    errors.BadFormat: (304003, 40054010),  # it holds a link that is not registered
}


def addresses(api_url: str, sandbox: bool) -> tuple[str, str]:
    """Of the API and of its tokens. An address of the admin's own serves both."""
    if api_url != API_URL:
        return api_url, api_url
    return SANDBOX_URL if sandbox else API_URL, TOKEN_HOST


class Api(TokenApi):
    renew_seconds_early = 50  # QQ issues a new one only in the last minute

    def __init__(self, link: Link) -> None:
        base_url, self._token_host = addresses(link.settings["api_url"], link.settings["sandbox"])
        super().__init__(link, base_url)

    async def new_token(self) -> tuple[str, float]:
        credentials = {"appId": self.settings["app_id"], "clientSecret": self.settings["app_secret"]}
        response = await self.request("POST", f"{self._token_host}/app/getAppAccessToken", json=credentials)
        if token := response.json.get("access_token"):
            return token, float(response.json["expires_in"])
        code, cause = response.json.get("code", 0), response.json.get("message", "")
        if code in _KINDS[errors.Throttled]:
            raise errors.Throttled(f"{cause} ({code})", code)
        raise response.error(_("QQ refused the AppID and AppSecret: %s") % cause, code)

    def refuses_token(self, response: Response) -> bool:
        return response.status == 401 or response.json.get("code") in _BAD_TOKEN

    async def call(self, method: str, path: str, body: Any = None, **options: Any) -> dict[str, Any]:
        app = {"X-Union-Appid": self.settings["app_id"]}
        response = await self.with_token(
            lambda token: self.request(
                method, path, json=body, headers=app | {"Authorization": f"QQBot {token}"}, **options
            )
        )
        if not (code := response.json.get("code", 0)) and response.status < 300:
            return response.json
        cause = response.json.get("message", "")
        for kind, codes in _KINDS.items():
            if code in codes:
                raise kind(f"{cause} ({code})", code)
        raise response.error(cause, code)
