import asyncio
import logging
from typing import Any
from xml.etree.ElementTree import ParseError

from django.http import HttpRequest, HttpResponse, HttpResponseForbidden
from django.utils.translation import gettext as _

from bots.formatting.blocks import PLAIN
from bots.platforms.adapter import Adapter, Limits, Link
from bots.platforms.errors import ChatGone, Permanent
from bots.platforms.http import FILE_SECONDS, Upload
from bots.platforms.messages import File, Incoming, Media, Outgoing
from bots.platforms.wecom.common import FILE_BYTES, media_kind, offer_buttons
from bots.platforms.wecom_app.api import Api
from bots.platforms.wecom_app.envelope import Envelope
from bots.platforms.wecom_app.parse import fields_of, parse

log = logging.getLogger(__name__)

# WeCom silently cuts a longer text, and silently drops what passes 30 messages a minute.
LIMITS = Limits(
    2048,
    "bytes",
    style=PLAIN,  # its Markdown is not shown in WeChat, and has no tables or code blocks
    file_bytes=FILE_BYTES,
    rates=[(25, 60), (950, 3600)],
    reply_budget=20,  # ours: an answer that would run into the rate goes as a file
    buttons=True,
)


class WeComApp(Adapter):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._api = Api(link)

    def limits(self, origin: Incoming) -> Limits:
        return LIMITS

    async def run(self) -> None:
        Envelope(self.settings)
        await self._api.token()
        await self.link.connected()
        await asyncio.Event().wait()

    async def check(self) -> list[str]:
        Envelope(self.settings)
        app = (await self._api.call("/agent/get", {"agentid": self.settings["agent_id"]})).json
        return [_("The app is switched off in WeCom.")] if app.get("close") else []

    async def close(self) -> None:
        await self._api.close()

    async def callback(self, request: HttpRequest) -> HttpResponse:
        try:
            envelope = Envelope(self.settings)
            opened = envelope.open(request)
        except Permanent as error:
            log.warning("The bot %s refused a callback: %s", self.link.name, error)
            return HttpResponseForbidden()
        if request.method == "GET" and not request.body:
            # WeCom's test is a number. Echoing anything else would decrypt captured messages for anyone.
            return (
                HttpResponseForbidden() if "<" in opened else HttpResponse(opened, content_type="text/plain")
            )
        try:
            return await self._take(fields_of(opened), envelope)
        except (ParseError, KeyError, ValueError) as error:
            log.warning("The bot %s skipped a malformed callback: %r", self.link.name, error)
            return HttpResponse()

    async def _take(self, fields: dict[str, str], envelope: Envelope) -> HttpResponse:
        if fields.get("AgentID") != str(self.settings["agent_id"]):
            log.warning("The bot %s refused a callback that is for another app", self.link.name)
            return HttpResponseForbidden()
        if fields["MsgType"] != "event":
            await self.link.receive(parse(fields, self.settings["corp_id"]))
        elif fields["Event"] == "template_card_event":
            click = await self.link.click(fields["FromUserName"], fields["EventKey"])
            return HttpResponse(envelope.button_update(fields["FromUserName"], click.text), "application/xml")
        else:
            log.info("The bot %s ignores the event %s", self.link.name, fields["Event"])
        return HttpResponse()

    async def sender_name(self, message: Incoming) -> str:
        return str((await self._api.call("/user/get", {"userid": message.sender.id})).json.get("name", ""))

    async def download(self, message: Incoming, media: Media) -> File:
        response = await self._api.call("/media/get", {"media_id": media.source["id"]}, seconds=FILE_SECONDS)
        return File("", response.body, response.headers.get("Content-Type", "").split(";")[0])

    async def send(self, message: Outgoing) -> str:
        text = {"msgtype": "text", "text": {"content": message.text}}
        sent = await self._post(
            message.origin, await self._upload(message.files[0]) if message.files else text
        )
        await offer_buttons(message, self._post)
        return sent

    async def _post(self, origin: Incoming, body: dict[str, Any]) -> str:
        # No enable_duplicate_check: it compares the words, and would drop an answer that repeats an earlier one.
        address = {"touser": origin.chat_id, "agentid": self.settings["agent_id"]}
        answer = (await self._api.call("/message/send", json=address | body)).json
        if answer.get("invaliduser") or answer.get("unlicenseduser"):
            raise ChatGone(_("This person is outside the app's visible range."))
        return str(answer.get("msgid", ""))

    async def _upload(self, file: File) -> dict[str, Any]:
        kind = media_kind(file)
        uploaded = await self._api.call("/media/upload", {"type": kind}, upload=Upload("media", file))
        return {"msgtype": kind, kind: {"media_id": uploaded.json["media_id"]}}
