"""WeCom's REST API. wechatpy's client blocks, has no time-out, and retries a bad token without end."""

from collections.abc import Callable
from typing import Any

from aiohttp import FormData
from django.utils.translation import gettext as _

from bots.platforms.adapter import Link
from bots.platforms.errors import Permanent
from bots.platforms.http import Http, Response, Token
from bots.platforms.wecom.common import raise_for

_BAD_TOKEN = (40001, 40014, 42001)
_UNTRUSTED_IP = 60020


class Api:
    def __init__(self, link: Link) -> None:
        self._settings = link.settings
        self.http = Http(link, link.settings["api_url"].removesuffix("/cgi-bin") + "/cgi-bin")
        self.token = Token(self._fetch_token)

    async def _fetch_token(self) -> tuple[str, float]:
        credentials = {"corpid": self._settings["corp_id"], "corpsecret": self._settings["corp_secret"]}
        response = await self.http.request("GET", "/gettoken", params=credentials)
        try:
            _check(response)
        except Permanent as error:
            raise Permanent(_("WeCom refused the company ID and Secret: %s") % error, error.code) from None
        return response.json["access_token"], response.json["expires_in"]

    async def call(
        self,
        path: str,
        body: Any = None,
        *,
        form: Callable[[], FormData] | None = None,
        seconds: float = 20,
        **query: Any,
    ) -> Response:
        token = ""
        for _attempt in range(2):
            token = await self.token.get(refused=token)
            content = {"data": form()} if form else {"json": body}
            method, params = "POST" if body or form else "GET", query | {"access_token": token}
            response = await self.http.request(method, path, params=params, seconds=seconds, **content)
            if _verdict(response).get("errcode") not in _BAD_TOKEN:
                break
        _check(response)
        return response


def _verdict(response: Response) -> dict[str, Any]:
    """A downloaded file has none, even if it is JSON."""
    return {} if "Content-Disposition" in response.headers else response.json


def _check(response: Response) -> None:
    if (verdict := _verdict(response)).get("errcode") == _UNTRUSTED_IP:
        text = _("Add this server's address to the app's trusted IPs: %s") % verdict.get("errmsg", "")
        raise Permanent(text, _UNTRUSTED_IP)
    raise_for(verdict)
    if response.status != 200:
        raise response.error("")
