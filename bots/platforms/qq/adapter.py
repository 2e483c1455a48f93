import asyncio
import base64
import logging
import time
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from django.utils.translation import gettext as _

from bots.formatting.blocks import PLAIN, Style
from bots.platforms.adapter import Adapter, Limits, Link
from bots.platforms.errors import MALFORMED, BadFormat, Permanent, PlatformError
from bots.platforms.http import FILE_SECONDS, Upload, fetch_guarded
from bots.platforms.messages import Button, File, Incoming, Media, Outgoing
from bots.platforms.qq import api, parse
from bots.platforms.qq.gateway import Gateway

log = logging.getLogger(__name__)

_PATHS = {"user": "/v2/users", "group": "/v2/groups", "channel": "/channels", "dm": "/dms"}
_TEXT, _MARKDOWN, _TYPING, _MEDIA = 0, 2, 6, 7
_FILE_TYPES = {"image/png": 1, "image/jpeg": 1, "video/mp4": 2}
_ANY_FILE = 4
# Apart from the replies' own numbers: QQ would take a second form under the same number for a repeat.
_PLAIN_NUMBERS, _TYPING_NUMBER = 100, 1000

_GUILD = Limits(4000, style=PLAIN, file_bytes=10 * 2**20, rates=[(5, 1)], reply_seconds=280)
_GROUP = replace(_GUILD, reply_budget=5, hints=False)  # hints would spend the replies that the answer needs
_PRIVATE = replace(_GROUP, reply_seconds=3500, reply_budget=4)


def _place(message: Incoming) -> tuple[str, str]:
    scene, address = message.chat_id.split(":", 1)
    return scene, f"{_PATHS[scene]}/{quote(address, safe='')}"


class QQ(Adapter):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._api = api.Api(link)
        self._gateway = Gateway(link, self._api, self._on_event)

    def limits(self, origin: Incoming) -> Limits:
        if not (limits := {"user": _PRIVATE, "group": _GROUP}.get(_place(origin)[0])):
            return _GUILD
        if self.settings["markdown"]:
            limits = replace(limits, style=Style(tables=False), buttons=True)
        return replace(limits, idempotent=time.time() - origin.sent_at < limits.reply_seconds)

    async def run(self) -> None:
        await self._gateway.run()

    async def check(self) -> list[str]:
        await self._api.call("GET", "/users/@me")
        return []

    async def close(self) -> None:
        await self._api.close()

    async def _on_event(self, kind: str, event: Any) -> None:
        if kind == "INTERACTION_CREATE":
            await self.link.handle(self._click(event))
        elif kind in parse.SCENES:
            try:
                own_id = self.link.state.get("user_id", "")
                await self.link.receive(parse.parse(kind, event, self.settings["app_id"], own_id))
            except MALFORMED as error:
                log.warning("The bot %s skipped a malformed message: %r", self.link.name, error)
        else:
            log.info("The bot %s ignores the event %s", self.link.name, kind)

    async def _click(self, event: dict[str, Any]) -> None:
        pressed = event["data"]["resolved"]
        sender_id = event.get("group_member_openid") or event.get("user_openid") or pressed["user_id"]
        click = await self.link.click(sender_id, pressed["button_data"])
        done, not_permitted = 0, 4
        path = f"/interactions/{quote(event['id'], safe='')}"
        await self._api.call("PUT", path, {"code": done if click.decided else not_permitted})

    async def download(self, message: Incoming, media: Media) -> File:
        return await fetch_guarded(media.source["url"], media.name, home=self._api.base_url)

    async def react(self, message: Incoming) -> None:
        scene, path = _place(message)
        if scene == "user":
            sign = {"msg_type": _TYPING, "input_notify": {"input_type": 1, "input_second": 60}}
            await self._api.call(
                "POST", f"{path}/messages", sign | {"msg_id": message.id, "msg_seq": _TYPING_NUMBER}
            )
        elif scene == "channel":
            await self._api.call(
                "PUT", f"{path}/messages/{quote(message.id, safe='')}/reactions/1/124"
            )  # "OK"

    async def send(self, message: Outgoing) -> str:
        scene, path = _place(message.origin)
        try:
            post = self._post_in_guild if scene in ("channel", "dm") else self._post
            return str((await post(message, path)).get("id", ""))
        except PlatformError as error:
            if error.code in (api.ALREADY_SENT, *api.IN_REVIEW):
                return ""
            # The codes for a missing Markdown, button or file permission vary, and are not all documented.
            if type(error) is Permanent and error.code != api.FORBIDDEN_CONTENT:
                raise BadFormat(str(error), error.code) from None
            raise

    async def _post(self, message: Outgoing, path: str) -> dict[str, Any]:
        body: dict[str, Any] = {"msg_type": _TEXT, "content": message.text}
        if message.files:
            body = {"msg_type": _MEDIA, "media": {"file_info": await self._upload(message.files[0], path)}}
        elif self.settings["markdown"] and not message.plain:
            body = {"msg_type": _MARKDOWN, "markdown": {"content": message.text}}
            if message.buttons:
                body["keyboard"] = {"content": {"rows": [{"buttons": [_button(b) for b in message.buttons]}]}}
        if message.sequence:
            body |= {
                "msg_id": message.origin.id,
                "msg_seq": message.sequence + _PLAIN_NUMBERS * message.plain,
            }
        return await self._api.call("POST", f"{path}/messages", body)

    async def _upload(self, file: File, path: str) -> str:
        data = (await asyncio.to_thread(base64.b64encode, file.data)).decode()
        kind = _FILE_TYPES.get(file.media_type, _ANY_FILE)
        body = {"file_type": kind, "file_name": file.name, "file_data": data, "srv_send_msg": False}
        return str((await self._api.call("POST", f"{path}/files", body, seconds=FILE_SECONDS))["file_info"])

    async def _post_in_guild(self, message: Outgoing, path: str) -> dict[str, Any]:
        reply = {"msg_id": message.origin.id} if message.sequence else {}
        if not message.files:
            return await self._api.call("POST", f"{path}/messages", reply | {"content": message.text})
        picture = message.files[0]
        if not picture.media_type.startswith("image/"):
            raise BadFormat(_("A QQ guild takes pictures, and no other files."))
        upload = Upload("file_image", replace(picture, name="picture"), reply)
        return await self._api.call("POST", f"{path}/messages", upload=upload)


def _button(button: Button) -> dict[str, Any]:
    callback, anyone = 1, 2  # Mozi decides whose click counts
    action = {
        "type": callback,
        "permission": {"type": anyone},
        "data": button.value,
        "unsupport_tips": button.label,
    }
    shown = {"label": button.label, "visited_label": button.label, "style": 1}
    return {"id": button.value.split()[0], "render_data": shown, "action": action}
