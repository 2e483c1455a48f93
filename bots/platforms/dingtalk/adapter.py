import json
import logging
import re
import time
from pathlib import PurePosixPath
from typing import Any

from dingtalk_stream import CallbackHandler, CardCallbackMessage, ChatbotMessage
from django.utils.translation import gettext as _

from bots.formatting.blocks import Block, Style
from bots.platforms.adapter import Adapter, Limits, Link, missing_permissions
from bots.platforms.dingtalk import cards, parse, stream
from bots.platforms.dingtalk.api import Api
from bots.platforms.errors import ChatGone, Permanent, Throttled, WindowClosed
from bots.platforms.http import FILE_SECONDS
from bots.platforms.messages import File, Incoming, Media, Outgoing

log = logging.getLogger(__name__)

_RECEIVED = "👌"
_SOFT_BREAK = re.compile(r"(?<=\S)\n(?![-*>#\s]|\d+\.)")


def _rendered(block: Block) -> str:
    """DingTalk joins lines unless they end in two spaces."""
    return _SOFT_BREAK.sub("  \n", block.text) if block.kind == "text" else block.written


class DingTalkAdapter(Adapter):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._api = Api(link)

    def limits(self, origin: Incoming) -> Limits:
        reachable = origin.is_group or origin.sender.insider  # the API addresses people by staff id
        return Limits(
            size=3500,
            style=Style(tables=False),
            file_bytes=20 * 2**20 if reachable else 0,
            rates=[(20, 60)] if origin.is_group else [],
            bot_rates=[(20, 1)],
            buttons=reachable,
            stream_seconds=570 if reachable and self.settings["streaming"] else 0,
            stream_interval=1.5,
        )

    def weigh(self, block: Block, limits: Limits) -> int:
        return 2 + len(_rendered(block))

    def _robot(self, origin: Incoming) -> str:
        return str(self.settings["robot_code"] or origin.reply.get("robot") or self.settings["app_key"])

    async def run(self) -> None:
        callbacks = {
            ChatbotMessage.TOPIC: self._on_message,
            CallbackHandler.TOPIC_CARD_CALLBACK: self._on_click,
        }
        await stream.run(self._api, self.link, callbacks)

    async def check(self) -> list[str]:
        await self._api.token()
        await stream.get_ticket(self._api, self.link, [ChatbotMessage.TOPIC])
        # There is no list of permissions. An empty request sends nothing, and is refused for one reason or the other.
        probes = [("POST", "robot/oToMessages/batchSend", "qyapi_robot_sendmsg")]
        probes += [("POST", "card/instances/createAndDeliver", "Card.Instance.Write")]
        probes += [("PUT", "card/streaming", "Card.Streaming.Write")] if self.settings["streaming"] else []
        missing = []
        for method, path, permission in probes:
            try:
                await self._api.call(method, path, {})
            except Permanent as error:
                if "IpNotInWhiteList" in str(error.code):
                    raise
                missing += [permission] if "AccessTokenPermissionDenied" in str(error.code) else []
        return missing_permissions(missing)

    async def _on_message(self, data: dict[str, Any]) -> None:
        await self.link.receive(parse.incoming(data))

    async def _on_click(self, data: dict[str, Any]) -> dict[str, Any]:
        callback = CardCallbackMessage.from_dict(data)
        pressed = callback.content["cardPrivateData"]
        value = (pressed.get("params") or {}).get("id") or pressed["actionIds"][0]
        # In a group shared with another organisation, its staff ids can equal ours.
        ours = not callback.corp_id or callback.corp_id == self.link.state.get("corp", callback.corp_id)
        click = await self.link.click(callback.user_id if ours else "", str(value))
        return cards.after_click(click.text, decided=click.decided)

    async def download(self, message: Incoming, media: Media) -> File:
        request = {"robotCode": self._robot(message), "downloadCode": media.source["code"]}
        url = (await self._api.call("POST", "robot/messageFiles/download", request))["downloadUrl"]
        response = await self._api.request("GET", url, seconds=FILE_SECONDS)
        if response.status != 200:
            raise response.error(_("The download failed."))
        return File(media.name, response.body)

    async def react(self, message: Incoming) -> None:
        emotion = {
            "emotionId": "2659900",
            "emotionName": _RECEIVED,
            "text": _RECEIVED,
            "backgroundId": "im_bg_1",
        }
        target = {
            "robotCode": self._robot(message),
            "openMsgId": message.id,
            "openConversationId": message.chat_id,
        }
        body = target | {"emotionType": 2, "emotionName": _RECEIVED, "textEmotion": emotion}
        await self._api.call("POST", "robot/emotion/reply", body)

    async def send(self, message: Outgoing) -> str:
        origin, text = message.origin, "\n\n".join(map(_rendered, message.blocks))
        if message.files:
            return await self._push(origin, *await self._upload(message.files[0]))
        if message.stream:
            await cards.write(self._api, message.stream["id"], text, last=True)
            return ""
        if message.buttons and await self._ask(message, text):
            return message.key
        title = " ".join(re.sub(r"[*`#|<>\[\]]", "", text[:200]).split())[:30] or "…"
        kind, content = (
            ("text", {"content": message.text})
            if message.plain
            else ("markdown", {"title": title, "text": text})
        )
        webhook = origin.reply.get("webhook", "")
        if time.time() < origin.reply.get("until", 0) - 30 and self._api.is_own(webhook):
            try:
                await self._api.post_to_webhook(webhook, {"msgtype": kind, kind: content})
                return ""
            except Permanent as error:
                log.info("The bot %s sends through the API, as its webhook failed: %s", self.link.name, error)
        return await self._push(origin, f"sample{kind.title()}", content)

    async def _ask(self, message: Outgoing, text: str) -> bool:
        """False if the app may not send cards. The question then goes as text, and is answered in words."""
        if message.origin.sender.insider and self.link.state.get("corp") != message.origin.sender.tenant:
            await self.link.remember(corp=message.origin.sender.tenant)
        try:
            await cards.send_with_buttons(self._api, self._robot(message.origin), message, text)
        except Permanent as error:
            log.info("The bot %s asks without buttons: %s", self.link.name, error)
            return False
        return True

    async def _upload(self, file: File) -> tuple[str, dict[str, str]]:
        if file.media_type in ("image/png", "image/jpeg", "image/gif", "image/bmp"):
            return "sampleImageMsg", {"photoURL": await self._api.upload(file, "image")}
        ending = PurePosixPath(file.name).suffix.lstrip(".").lower() or "txt"
        return "sampleFile", {
            "mediaId": await self._api.upload(file, "file"),
            "fileName": file.name,
            "fileType": ending,
        }

    async def _push(self, origin: Incoming, template: str, content: dict[str, str]) -> str:
        body = {
            "robotCode": self._robot(origin),
            "msgKey": template,
            "msgParam": json.dumps(content, ensure_ascii=False),
        }
        if origin.is_group:
            sent = await self._api.call(
                "POST", "robot/groupMessages/send", body | {"openConversationId": origin.chat_id}
            )
        elif origin.sender.insider:
            sent = await self._api.call(
                "POST", "robot/oToMessages/batchSend", body | {"userIds": [origin.sender.id]}
            )
        else:
            raise WindowClosed(_("DingTalk lets a bot only reply to someone outside the organisation."))
        if sent.get("flowControlledStaffIdList"):
            raise Throttled(_("DingTalk is limiting messages to this person."))
        if sent.get("invalidStaffIdList"):
            raise ChatGone(_("DingTalk no longer knows this person."))
        return str(sent.get("processQueryKey", ""))

    async def prepare_stream(self, message: Outgoing) -> dict[str, Any]:
        return {"id": message.key}

    async def open_stream(self, stream: dict[str, Any], message: Outgoing) -> str:
        await cards.open_stream(self._api, self._robot(message.origin), message, message.text)
        return message.key

    async def update_stream(self, stream: dict[str, Any], text: str, *, last: bool = False) -> None:
        await cards.write(self._api, stream["id"], text, last=last)

    async def close(self) -> None:
        await self._api.close()
