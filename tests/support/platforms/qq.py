"""QQ: the gateway with its sessions and replay, and the REST API with its reply windows and budgets."""

import base64
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

from tests.support.platforms.base import Shown, WebEmulator, fresh
from tests.support.waiting import eventually

OWN_ID = "9000"
CHATS, BUTTONS, GUILDS = 1 << 25, 1 << 26, 1 << 30 | 1 << 12
FAILURES = {"busy": (500, 50055002), "throttled": (429, 22009), "gone": (400, 40054004)}


def refusal(code, message="refused", status=400):
    return web.json_response({"code": code, "message": message, "trace_id": fresh("t")}, status=status)


@dataclass
class Window:
    chat: str
    until: float
    numbers: list = field(default_factory=list)


class QQ(WebEmulator):
    """A group whose name starts with "channel" is a guild's channel, and a sender "dm-..." writes from a guild."""

    platform = "qq"
    abilities = frozenset(
        {"groups", "overhears", "quotes", "images", "files", "voice", "transcripts", "unknown kinds"}
        | {"sends images", "sends files", "buttons", "reactions", "idempotent", "socket", "tokens"}
    )
    wrong_settings = {"app_secret": "not-the-secret"}

    def __init__(self):
        super().__init__()
        self.app_id, self.secret = fresh("1020"), fresh("qq-secret-")
        self.markdown = self.unprompted = self.group_files = self.answers_heartbeats = self.guilds = True
        self.heartbeat_ms, self.age = 45_000, 0  # `age` backdates the messages that are pushed
        self.tokens, self.windows, self.resources, self.uploads, self.clicks = set(), {}, {}, {}, {}
        self.session, self.events, self.live = "", [], None
        self.greetings, self.heartbeats, self.posts = [], [], []

    @property
    def settings(self):
        return {"app_id": self.app_id, "app_secret": self.secret, "api_url": self.url}

    @property
    def connected(self):
        return self.live in self.sockets

    def sender_id(self, name):
        return f"open-{name}"

    def expire_tokens(self):
        self.tokens.clear()

    def routes(self):
        return [
            web.post("/app/getAppAccessToken", self._token),
            web.get("/websocket", self._connect),
            web.get("/download/{key}", self._resource),
            *(
                web.route(method, path, self._guarded(handler))
                for method, path, handler in [
                    ("GET", "/gateway", self._gateway),
                    ("GET", "/users/@me", self._me),
                    ("POST", "/v2/{scene:users|groups}/open-{chat}/messages", self._message),
                    ("POST", "/v2/{scene:users|groups}/open-{chat}/files", self._upload),
                    ("POST", "/{scene:channels|dms}/open-{chat}/messages", self._guild_message),
                    ("PUT", "/channels/{chat}/messages/{id}/reactions/1/{emoji}", self._react),
                    ("PUT", "/interactions/{id}", self._interaction),
                ]
            ),
        ]

    # The gateway

    async def _connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.append(socket)
        self.connections += 1
        try:
            await socket.send_json({"op": 10, "d": {"heartbeat_interval": self.heartbeat_ms}})
            async for frame in socket:
                with suppress(ConnectionResetError):
                    await self._on_frame(socket, **json.loads(frame.data))
        finally:
            if socket in self.sockets:
                self.sockets.remove(socket)
        return socket

    async def _on_frame(self, socket, op, d):
        if op == 1:
            self.heartbeats.append(d)
            return self.answers_heartbeats and await socket.send_json({"op": 11})
        self.greetings.append({2: "identify", 6: "resume"}[op])
        if d["token"].removeprefix("QQBot ") not in self.tokens:
            return await socket.close(code=4004)
        if op == 2:
            self.require(
                d["intents"] & CHATS and d["intents"] & BUTTONS and d["shard"] == [0, 1], "the intents"
            )
            if d["intents"] & GUILDS and not self.guilds:
                return await socket.close(code=4014)
            self.session, self.events = fresh("session"), []
            user = {"id": OWN_ID, "username": "Mozi", "bot": True}
            greeting = "READY", {"version": 1, "session_id": self.session, "user": user, "shard": [0, 1]}
        elif d["session_id"] != self.session:
            return await socket.send_json({"op": 9, "d": False})
        else:
            for event in self.events[d["seq"] :]:
                if event["t"] != "RESUMED":
                    await socket.send_json(event)
            greeting = "RESUMED", ""
        await socket.send_json(self._numbered(*greeting))
        self.live = socket
        return None

    def _numbered(self, kind, data):
        self.events.append(
            {"op": 0, "s": len(self.events) + 1, "t": kind, "id": fresh(f"{kind}:"), "d": data}
        )
        return self.events[-1]

    def dispatch(self, kind, data):
        """While the bot is away, the event waits for a resume."""
        event = self._numbered(kind, data)
        if self.connected:
            self.send_frame(json.dumps(event))

    def close_with(self, code):
        self.run(self.sockets.pop().close(code=code))

    def event_for(self, said):
        sent = time.time() - self.age
        in_guild = said.chat.startswith(("channel", "dm-"))
        self.windows.setdefault(said.id, Window(said.chat, sent + (300 if said.group or in_guild else 3600)))
        sender, stamp = (
            self.sender_id(said.sender),
            datetime.fromtimestamp(sent, UTC).isoformat(timespec="seconds"),
        )
        data = {
            "id": said.id,
            "content": said.text,
            "timestamp": stamp,
            "attachments": self._attachments(said),
        }
        if said.unknown_kind:
            data |= {"message_type": 3, "ark_data": {}}
        if said.quote:
            data |= {"message_type": 103, "msg_elements": [{"msg_idx": "REFIDX_1", "content": said.quote}]}
        if in_guild:
            data |= {
                "author": {"id": sender, "username": said.sender.title()},
                "guild_id": f"open-{said.chat}",
            }
            if not said.group:
                return "DIRECT_MESSAGE_CREATE", data
            mention = {"content": f"<@!{OWN_ID}> {said.text}", "mentions": [{"id": OWN_ID, "bot": True}]}
            return "AT_MESSAGE_CREATE", data | mention | {"channel_id": f"open-{said.group}"}
        if not said.group:
            return "C2C_MESSAGE_CREATE", data | {"author": {"id": sender, "user_openid": sender}}
        data |= {"author": {"id": sender, "member_openid": sender}, "group_openid": f"open-{said.group}"}
        return "GROUP_AT_MESSAGE_CREATE" if said.mention else "GROUP_MESSAGE_CREATE", data | {
            "content": f" {said.text}"
        }

    def _attachments(self, said):
        def attachment(kind, name, data):
            self.resources[key := fresh("key")] = data
            return {
                "content_type": kind,
                "filename": name,
                "size": len(data),
                "url": f"{self.url}/download/{key}",
            }

        if said.voice:
            wav = {"voice_wav_url": attachment("", "", said.voice)["url"], "asr_refer_text": said.transcript}
            return [attachment("voice", "a.amr", b"#!SILK_V3") | wav]
        if said.image:
            return [attachment("image/png", "A1.png", said.image)]
        return [attachment("file", *said.file)] if said.file else []

    def push(self, said):
        self.dispatch(*self.event_for(said))
        self.confirm_stored(said, said.id)

    def push_garbage(self):
        for frame in ("not json", "[]", "{}", '{"op": 0}', '{"op": 99, "s": null}', b"\xff\x00"):
            self.send_frame(frame)
        for data in (
            None,
            {},
            {"id": 7, "author": {"id": "x"}},
            {"id": "x", "author": {"id": "x"}, "content": 7},
        ):
            self.dispatch("C2C_MESSAGE_CREATE", data)
        self.dispatch("INTERACTION_CREATE", {})
        self.dispatch("SOMETHING_NEW", {})

    def click(self, shown, label, sender):
        resolved = {"button_data": shown.buttons[label], "button_id": "1"}
        event = {"id": fresh("click"), "type": 11, "chat_type": 2, "data": {"type": 11, "resolved": resolved}}
        self.dispatch("INTERACTION_CREATE", event | {"user_openid": self.sender_id(sender)})
        return eventually(lambda: self.clicks.get(event["id"]))

    # REST

    async def _token(self, request):
        if await request.json() != {"appId": self.app_id, "clientSecret": self.secret}:
            return refusal(100016, "invalid appid or secret", 200)
        self.tokens.add(token := fresh("qq-token-"))
        return web.json_response({"access_token": token, "expires_in": "7200"})

    def _guarded(self, handler):
        async def guarded(request):
            if request.headers.get("Authorization", "").removeprefix("QQBot ") not in self.tokens:
                return refusal(11244, "token not exist or expire", 401)
            return await handler(request)

        return guarded

    async def _gateway(self, request):
        return web.json_response({"url": f"ws{self.url[4:]}/websocket"})

    async def _me(self, request):
        return web.json_response({"id": OWN_ID, "username": "Mozi"})

    async def _resource(self, request):
        self.require("Authorization" not in request.headers, "the token stays with the API")
        await self.download_turn()
        return web.Response(body=self.resources[request.match_info["key"]])

    async def _react(self, request):
        self.reactions.append(request.match_info["id"])
        return web.Response(status=204)

    async def _interaction(self, request):
        self.clicks[request.match_info["id"]] = await request.json()
        return web.json_response({})

    async def _upload(self, request):
        body = await request.json()
        self.require(body["srv_send_msg"] is False, "an upload that sends itself is unprompted")
        if body["file_type"] == 4 and request.match_info["scene"] == "groups" and not self.group_files:
            return refusal(850019, "file type not supported")
        self.uploads[info := fresh("info")] = body
        return web.json_response({"file_uuid": fresh("uuid"), "file_info": info, "ttl": 0})

    def _window_refusal(self, chat, body):
        if "msg_id" not in body:
            return None if self.unprompted else refusal(40034102, "主动消息失败, 无权限")
        window = self.windows[body["msg_id"]]
        self.require(window.chat == chat, "a reply goes to its message's chat")
        if time.time() > window.until:
            return refusal(40034024, "请求参数msg_id无效或越权")
        if body.get("msg_seq") in window.numbers:
            return refusal(40054005, "消息被去重，请检查请求msgseq")
        self.require(len(window.numbers) < 5, "five replies to a message")
        return None

    async def _message(self, request):
        chat, body = request.match_info["chat"], {"msg_seq": 1} | await request.json()
        self.posts.append(body)
        if (refused := self._window_refusal(chat, body)) is not None:
            return refused
        if body["msg_type"] == 2 and not self.markdown:
            return refusal(40034012, "不允许发送原生 markdown")
        failure = self.failures.popleft() if self.failures and body["msg_type"] != 6 else ""
        if failure in FAILURES:
            return refusal(FAILURES[failure][1], failure, FAILURES[failure][0])
        shown = self._shown(chat, body)
        if "https://unregistered" in shown.text:
            return refusal(304003, "url not allowed")
        if "msg_id" in body:
            self.windows[body["msg_id"]].numbers.append(body["msg_seq"])
        if body["msg_type"] == 6:
            self.require(request.match_info["scene"] == "users", "typing signs are for private chats")
            self.reactions.append(body["msg_id"])
        else:
            self.shown.append(shown)
        if failure == "lost":
            request.transport.abort()
        return web.json_response({"id": shown.id, "timestamp": int(time.time())})

    def _shown(self, chat, body):
        text = body["markdown"]["content"] if body["msg_type"] == 2 else body.get("content", "")
        self.require(len(text) <= 4000, "4,000 characters")
        self.require("keyboard" not in body or body["msg_type"] == 2, "buttons go on Markdown")
        shown = Shown(
            chat, text, raw=body, mentions_all=bool(re.search("@everyone|<qqbot-at-everyone", text))
        )
        for row in body.get("keyboard", {}).get("content", {}).get("rows", ()):
            shown.buttons |= {key["render_data"]["label"]: key["action"]["data"] for key in row["buttons"]}
        if body["msg_type"] == 7:
            upload = self.uploads[body["media"]["file_info"]]
            shown.file = upload["file_name"], base64.b64decode(upload["file_data"])
            shown.is_image = upload["file_type"] == 1
        return shown

    async def _guild_message(self, request):
        chat, is_form = request.match_info["chat"], request.content_type == "multipart/form-data"
        body = dict(await request.post()) if is_form else await request.json()
        self.require(not {"msg_type", "msg_seq", "markdown"} & set(body), "guilds have another format")
        self.require(
            request.match_info["scene"] == ("dms" if chat.startswith("dm-") else "channels"), "the path"
        )
        if (refused := self._window_refusal(chat, body)) is not None:
            return refused
        picture = ("picture", body["file_image"].file.read()) if is_form else None
        self.shown.append(Shown(chat, body.get("content", ""), picture, is_form, raw=body))
        return web.json_response({"id": self.shown[-1].id})
