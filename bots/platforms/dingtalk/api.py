"""DingTalk's REST API. The SDK's own calls block, have no time-out and share one address in a process."""

import io
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from django.utils.translation import gettext as _

from bots.platforms import errors
from bots.platforms.adapter import Link
from bots.platforms.dingtalk import API_URL
from bots.platforms.http import Http, Response, Token
from bots.platforms.messages import File

_UPLOAD_HOST = "https://oapi.dingtalk.com"
_BAD_TOKEN = (40001, 40014, 42001, "InvalidAuthentication")
_WEBHOOK_THROTTLED = (130101, 410100, 90002, 90018)
_CHAT_GONE = (
    "robot.not.in",
    "group.disbanded",
    "conversation.notfound",
    "openconversationid",
    "resource.not.found",
)


class Api:
    def __init__(self, link: Link) -> None:
        self._settings = link.settings
        self.http = Http(link, link.settings["api_url"])
        self.token = Token(self._new_token)

    async def _new_token(self) -> tuple[str, float]:
        credentials = {"appKey": self._settings["app_key"], "appSecret": self._settings["app_secret"]}
        response = await self.http.request("POST", "/v1.0/oauth2/accessToken", json=credentials)
        if "accessToken" not in response.json:
            raise refusal(response)
        return response.json["accessToken"], response.json.get("expireIn", 7200)

    async def call(self, method: str, path: str, body: dict[str, Any]) -> dict[str, Any]:
        token = ""
        for _attempt in range(2):
            token = await self.token.get(refused=token)
            headers = {"x-acs-dingtalk-access-token": token}
            response = await self.http.request(method, f"/v1.0/{path}", json=body, headers=headers)
            if response.status != 401 and response.json.get("code") not in _BAD_TOKEN:
                break
        if response.status != 200:
            raise _error(response)
        return response.json

    async def upload(self, file: File, kind: str) -> str:
        host, token = _UPLOAD_HOST if self.http.base_url == API_URL else self.http.base_url, ""
        for _attempt in range(2):
            token = await self.token.get(refused=token)
            form = aiohttp.FormData({"type": kind}, quote_fields=False)
            form.add_field("media", io.BytesIO(file.data), filename=file.name, content_type=file.media_type)
            query = {"access_token": token, "type": kind}
            response = await self.http.request(
                "POST", f"{host}/media/upload", data=form, params=query, seconds=120
            )
            if response.status != 401 and response.json.get("errcode") not in _BAD_TOKEN:
                break
        if "media_id" not in response.json:
            raise _error(response)
        return str(response.json["media_id"])

    def is_own(self, url: str) -> bool:
        """A reply address is used only if it is DingTalk's, or on the host that an admin named."""
        address = urlsplit(url)
        host = address.hostname or ""
        at_dingtalk = address.scheme == "https" and host.endswith((".dingtalk.com", ".dingtalk.io"))
        return at_dingtalk or (address.scheme, host) == (
            urlsplit(self.http.base_url).scheme,
            urlsplit(self.http.base_url).hostname,
        )

    async def post_to_webhook(self, url: str, body: dict[str, Any]) -> None:
        response = await self.http.request("POST", url, json=body)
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
