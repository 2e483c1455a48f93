"""WeCom's REST API. wechatpy's client blocks, has no time-out, and retries a bad token without end."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext as _

from bots.platforms.adapter import Link
from bots.platforms.errors import Permanent
from bots.platforms.http import Response
from bots.platforms.tokens import TokenApi
from bots.platforms.wecom.common import raise_for

_BAD_TOKEN = (40001, 40014, 42001)
_UNTRUSTED_IP = 60020


class Api(TokenApi):
    def __init__(self, link: Link) -> None:
        super().__init__(link, link.settings["api_url"].removesuffix("/cgi-bin") + "/cgi-bin")

    async def new_token(self) -> tuple[str, float]:
        credentials = {"corpid": self.settings["corp_id"], "corpsecret": self.settings["corp_secret"]}
        response = await self.request("GET", "/gettoken", params=credentials)
        try:
            _check(response)
        except Permanent as error:
            raise Permanent(_("WeCom refused the company ID and Secret: %s") % error, error.code) from None
        return response.json["access_token"], response.json["expires_in"]

    def refuses_token(self, response: Response) -> bool:
        return response.verdict.get("errcode") in _BAD_TOKEN

    async def call(self, path: str, query: Mapping[str, Any] | None = None, **options: Any) -> Response:
        method = "POST" if options.keys() & {"json", "upload"} else "GET"
        response = await self.with_token(
            lambda token: self.request(
                method, path, params={**(query or {}), "access_token": token}, **options
            )
        )
        _check(response)
        return response


def _check(response: Response) -> None:
    if (verdict := response.verdict).get("errcode") == _UNTRUSTED_IP:
        text = _("Add this server's address to the app's trusted IPs: %s") % verdict.get("errmsg", "")
        raise Permanent(text, _UNTRUSTED_IP)
    raise_for(verdict)
    if response.status != 200:
        raise response.error("")
