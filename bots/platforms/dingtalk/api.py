"""DingTalk's REST API. The SDK's own calls block, have no time-out and share one address in a process."""

from typing import Any
from urllib.parse import urlsplit

from django.utils.translation import gettext as _

from bots.platforms import errors
from bots.platforms.adapter import Link
from bots.platforms.dingtalk import API_URL
from bots.platforms.http import Response, Upload
from bots.platforms.messages import File
from bots.platforms.tokens import TokenApi

_UPLOAD_HOST = "https://oapi.dingtalk.com"
_TOKEN_HEADER = "x-acs-dingtalk-access-token"
_BAD_TOKEN = (40001, 40014, 42001, "InvalidAuthentication")
_WEBHOOK_THROTTLED = (130101, 410100, 90002, 90018)
_CHAT_GONE = (
    "robot.not.in",
    "group.disbanded",
    "conversation.notfound",
    "openconversationid",
    "resource.not.found",
)


class Api(TokenApi):
    def __init__(self, link: Link) -> None:
        super().__init__(link, link.settings["api_url"])

    async def new_token(self) -> tuple[str, float]:
        credentials = {"appKey": self.settings["app_key"], "appSecret": self.settings["app_secret"]}
        response = await self.request("POST", "/v1.0/oauth2/accessToken", json=credentials)
        if "accessToken" not in response.json:
            raise refusal(response)
        return response.json["accessToken"], response.json.get("expireIn", 7200)

    def refuses_token(self, response: Response) -> bool:
        code = response.json.get("code") or response.json.get("errcode")
        return response.status == 401 or code in _BAD_TOKEN

    async def call(self, method: str, path: str, body: dict[str, Any]) -> dict[str, Any]:
        response = await self.with_token(
            lambda token: self.request(method, f"/v1.0/{path}", json=body, headers={_TOKEN_HEADER: token})
        )
        if response.status != 200:
            raise _error(response)
        return response.json

    async def upload(self, file: File, kind: str) -> str:
        url = f"{_UPLOAD_HOST if self.base_url == API_URL else self.base_url}/media/upload"
        upload = Upload("media", file, {"type": kind})
        response = await self.with_token(
            lambda token: self.request(
                "POST", url, upload=upload, params={"access_token": token, "type": kind}
            )
        )
        if "media_id" not in response.json:
            raise _error(response)
        return str(response.json["media_id"])

    def is_own(self, url: str) -> bool:
        """A reply address is used only if it is DingTalk's, or on the host that an admin named."""
        address, base = urlsplit(url), urlsplit(self.base_url)
        host = address.hostname or ""
        at_dingtalk = address.scheme == "https" and host.endswith((".dingtalk.com", ".dingtalk.io"))
        return at_dingtalk or (address.scheme, host) == (base.scheme, base.hostname)

    async def post_to_webhook(self, url: str, body: dict[str, Any]) -> None:
        response = await self.request("POST", url, json=body)
        if response.status != 200 or response.json.get("errcode"):
            raise _error(response)


def refusal(response: Response) -> errors.PlatformError:
    """Why a token or a connection was not granted."""
    if response.status in (400, 401):
        return errors.Permanent(_("DingTalk refuses the Client ID or Client Secret: %s") % _error(response))
    return errors.PlatformError(str(_error(response)))


def _error(response: Response) -> errors.PlatformError:
    body = response.json
    code, text = (
        body.get("code") or body.get("errcode") or 0,
        str(body.get("message") or body.get("errmsg") or "")[:500],
    )
    name = str(code).lower()
    if code in _WEBHOOK_THROTTLED or any(word in name for word in ("qpslimit", "too.fast", "throttl")):
        return errors.Throttled(f"{text} ({code})", code)
    if code == -1 or code in _BAD_TOKEN:  # -1: the system is busy
        return errors.PlatformError(f"{text} ({code})", code)
    if any(word in name for word in _CHAT_GONE):
        return errors.ChatGone(f"{text} ({code})", code)
    if "msgparam" in name:
        return errors.BadFormat(f"{text} ({code})", code)
    return response.error(text, code)
