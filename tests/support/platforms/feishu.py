"""Feishu: the long connection's protobuf frames, and the REST API with its documented limits."""

import base64
import json
import re
import time
from functools import partial

from aiohttp import web

from bots.platforms.feishu.sdk import Frame
from tests.support.platforms.base import Shown, WebEmulator, fresh
from tests.support.waiting import eventually

SCOPES = ["im:message", "im:message.p2p_msg:readonly", "im:message.group_msg", "im:resource"]
SCOPES += ["contact:user.base:readonly", "im:chat:readonly", "cardkit:card:write"]


def ok(**data):
    return web.json_response({"code": 0, "msg": "success", "data": data})


class Refusal(web.HTTPBadRequest):
    def __init__(self, code, message):
        super().__init__(text=json.dumps({"code": code, "msg": message}), content_type="application/json")


class Feishu(WebEmulator):
    platform = "feishu"
    abilities = frozenset(
        {"groups", "overhears", "threads", "quotes", "replies", "images", "files", "voice", "outsiders"}
        | {"unknown kinds", "sends images", "sends files", "buttons", "streaming", "reactions", "idempotent"}
        | {"socket", "tokens", "redelivers"}
    )
    streaming_settings = {"streaming": True}
    wrong_settings = {"app_secret": "not-the-secret"}

    def __init__(self):
        super().__init__()
        self.app_id, self.secret, self.open_id = fresh("cli_a"), fresh("feishu-secret-"), fresh("ou_bot")
        self.scopes, self.max_tables, self.stream_seconds = list(SCOPES), 5, 600
        self.tokens, self.resources, self.uploads, self.cards, self.by_uuid = set(), {}, {}, {}, {}
        self.history, self.recalled, self.answers, self.pings, self.throttled = {}, set(), {}, 0, 0
        self.closing_failures = []  # for the next closings of a stream: "busy" or "lost"
        self._on_ack = {}

    @property
    def settings(self):
        # Off unless a test is about it, or a busy machine would decide which answers are streamed.
        return {"app_id": self.app_id, "app_secret": self.secret, "api_url": self.url, "streaming": False}

    def sender_id(self, name):
        return f"ou_{name}"

    def expire_tokens(self):
        self.tokens.clear()

    def routes(self):
        api = [
            ("GET", "bot/v3/info", self._bot_info),
            ("GET", "application/v6/scopes", self._scopes),
            ("GET", "contact/v3/users/{id}", self._user),
            ("GET", "im/v1/chats/{id}", self._chat),
            ("POST", "im/v1/messages", self._create),
            ("GET", "im/v1/messages/{id}", self._get),
            ("POST", "im/v1/messages/{id}/reply", self._reply),
            ("POST", "im/v1/messages/{id}/reactions", self._react),
            ("GET", "im/v1/messages/{id}/resources/{key}", self._resource),
            ("POST", "im/v1/{kind:image|file}s", self._upload),
            ("POST", "cardkit/v1/cards", self._create_card),
            ("PUT", "cardkit/v1/cards/{id}", self._replace_card),
            ("PUT", "cardkit/v1/cards/{id}/elements/{element}/content", self._write_card),
            ("PATCH", "cardkit/v1/cards/{id}/settings", self._set_card),
        ]
        return [
            web.post("/callback/ws/endpoint", self._endpoint),
            web.get("/ws", partial(self.serve_socket, on_frame=self._on_frame)),
            web.post("/open-apis/auth/v3/tenant_access_token/internal", self._token),
            *(
                web.route(method, f"/open-apis/{path}", self._guarded(handler))
                for method, path, handler in api
            ),
        ]

    # The long connection

    async def _endpoint(self, request):
        body = await request.json()
        if (body["AppID"], body["AppSecret"]) != (self.app_id, self.secret):
            return web.json_response({"code": 1000040345, "msg": "app_id or app_secret is invalid"})
        settings = {"ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 30, "PingInterval": 120}
        return ok(URL=f"ws{self.url[4:]}/ws?device_id=7&service_id=33&ticket=t", ClientConfig=settings)

    async def _on_frame(self, socket, data):
        frame = Frame.FromString(data)
        headers = {header.key: header.value for header in frame.headers}
        if frame.method == 0:
            self.require((headers["type"], frame.service) == ("ping", 33), "a control frame must be a ping")
            self.pings += 1
            await socket.send_bytes(self.frame(b'{"PingInterval": 120}', method=0, type="pong"))
        else:
            self.answers[headers["message_id"]] = answer = json.loads(frame.payload)
            if answer["code"] == 200:
                self._on_ack.pop(headers["message_id"], lambda: None)()

    def frame(self, payload, method=1, **headers):
        frame = Frame(SeqID=1, LogID=1, service=33, method=method, payload=payload)
        for key, value in (
            {"type": "event", "message_id": "f", "trace_id": "t", "sum": 1, "seq": 0} | headers
        ).items():
            frame.headers.add(key=key, value=str(value))
        return frame.SerializeToString()

    def envelope(self, kind, event):
        header = {"event_id": fresh("event"), "event_type": kind, "tenant_key": "acme", "app_id": self.app_id}
        return json.dumps({"schema": "2.0", "header": header, "event": event}).encode()

    def push_event(self, kind, event, on_ack=lambda: None):
        self._on_ack[frame_id := fresh("frame")] = on_ack
        self.send_frame(self.frame(self.envelope(kind, event), message_id=frame_id))
        return frame_id

    def answer_to(self, kind, event):
        frame_id = self.push_event(kind, event)
        return eventually(lambda: self.answers.get(frame_id))

    def event_for(self, said):
        kind, content = self._content(said)
        message = {
            "message_id": said.id,
            "create_time": str(int(time.time() * 1000)),
            "chat_id": f"oc_{said.chat}",
            "chat_type": "group" if said.group else "p2p",
            "message_type": kind,
            "content": json.dumps(content),
        }
        if said.group and said.mention:
            message["mentions"] = [{"key": "@_user_1", "id": {"open_id": self.open_id}, "name": "Mozi"}]
        if said.thread:
            message["thread_id"] = f"omt_{said.thread}"
        if said.reply_to:
            message["parent_id"] = message["root_id"] = said.reply_to.id
        elif said.quote:
            message["parent_id"] = message["root_id"] = self.earlier("text", {"text": said.quote})
        self.history[said.id] = {
            "message_id": said.id,
            "msg_type": kind,
            "body": {"content": message["content"]},
        }
        self.history[said.id] |= {"chat": said.chat, "thread": said.thread}
        ids = {"open_id": f"ou_{said.sender}", "union_id": f"on_{said.sender}", "user_id": None}
        sender = {"sender_id": ids, "sender_type": "user", "tenant_key": "other" if said.outsider else "acme"}
        return {"sender": sender, "message": message}

    def earlier(self, kind, content):
        message_id = fresh("om_earlier")
        self.history[message_id] = {
            "message_id": message_id,
            "msg_type": kind,
            "body": {"content": json.dumps(content)},
        }
        return message_id

    def resource(self, kind, data):
        self.resources[key := fresh("key")] = (kind, data)
        return key

    def _content(self, said):
        mention = "@_user_1 " if said.group and said.mention else ""
        if said.unknown_kind:
            return "hologram", {"beam": 1}
        if said.file:
            return "file", {"file_key": self.resource("file", said.file[1]), "file_name": said.file[0]}
        if said.voice:
            return "audio", {"file_key": self.resource("file", said.voice), "duration": 2000}
        if said.image and not (said.text or mention):
            return "image", {"image_key": self.resource("image", said.image)}
        if said.image:
            line = [{"tag": "at", "user_id": "@_user_1", "user_name": "Mozi"}] if mention else []
            picture = {"tag": "img", "image_key": self.resource("image", said.image)}
            return "post", {"title": "", "content": [[*line, {"tag": "text", "text": said.text}], [picture]]}
        return "text", {"text": mention + said.text}

    def push(self, said):
        self.push_event(
            "im.message.receive_v1", self.event_for(said), lambda: setattr(said, "acks", said.acks + 1)
        )

    def push_garbage(self):
        for data in (
            b"\xff\x00garbage",
            "not protobuf",
            self.frame(b"{not json"),
            self.frame(b"[]", sum=10**9),
        ):
            self.send_frame(data)
        for kind, event in (("im.chat.made_up_v9", {}), ("im.message.receive_v1", {"message": None})):
            assert self.answer_to(kind, event)["code"] == 200

    def click(self, shown, label, sender):
        operator = {"tenant_key": "acme", "open_id": f"ou_{sender}", "union_id": f"on_{sender}"}
        event = {"operator": operator, "action": {"tag": "button", "value": shown.buttons[label]}}
        response = json.loads(base64.b64decode(self.answer_to("card.action.trigger", event)["data"]))
        if "card" in response:
            self._show_card(shown, response["card"]["data"])
        return response["toast"]["content"]

    # The REST API

    async def _token(self, request):
        body = await request.json()
        if (body["app_id"], body["app_secret"]) != (self.app_id, self.secret):
            return web.json_response({"code": 10014, "msg": "app secret invalid"})
        self.tokens.add(token := fresh("t-"))
        return web.json_response({"code": 0, "msg": "ok", "tenant_access_token": token, "expire": 7200})

    def _guarded(self, handler):
        async def guarded(request):
            if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
                raise Refusal(99991663, "Invalid access token for authorization.")
            return await handler(request)

        return guarded

    def _needs(self, scope):
        if scope not in self.scopes:
            raise Refusal(99991672, f"Access denied. One of the following scopes is required: [{scope}].")

    async def _bot_info(self, request):
        return web.json_response(
            {"code": 0, "msg": "ok", "bot": {"activate_status": 2, "open_id": self.open_id}}
        )

    async def _scopes(self, request):
        return ok(
            scopes=[{"scope_name": name, "grant_status": 1, "scope_type": "tenant"} for name in self.scopes]
        )

    async def _user(self, request):
        self._needs("contact:user.base:readonly")
        return ok(user={"name": request.match_info["id"].removeprefix("ou_").title()})

    async def _chat(self, request):
        return ok(name=request.match_info["id"].removeprefix("oc_"))

    async def _get(self, request):
        if not (item := self.history.get(request.match_info["id"])):
            raise Refusal(230011, "The message was withdrawn.")
        return ok(
            items=[
                item,
                *(m for m in self.history.values() if m.get("upper_message_id") == item["message_id"]),
            ]
        )

    async def _react(self, request):
        self.require(
            (await request.json())["reaction_type"]["emoji_type"] in ("Get", "OK", "Typing"), "emoji_type"
        )
        self.reactions.append(request.match_info["id"])
        return ok(reaction_id=fresh("reaction"))

    async def _resource(self, request):
        await self.download_turn()
        if request.match_info["key"] not in self.resources:
            raise Refusal(234003, "File not in msg.")
        kind, data = self.resources[request.match_info["key"]]
        self.require(request.query.get("type") == kind, "234001: type must be image or file, and match")
        return web.Response(body=data, headers={"Content-Disposition": "attachment"})

    async def _upload(self, request):
        kind, form = request.match_info["kind"], await request.post()
        data = form[kind].file.read()
        self.require(0 < len(data) <= (10 if kind == "image" else 30) * 2**20, "234006: the file's size")
        self.require(form.get("image_type") == "message" or form["file_type"], "the upload's type")
        self.uploads[key := fresh(f"{kind}_")] = (form.get("file_name", "image"), data)
        return ok(**{f"{kind}_key": key})

    async def _create(self, request):
        prefix, chat = (await request.json())["receive_id"].split("_", 1)
        id_type = request.query.get("receive_id_type")
        self.require((id_type, prefix) in (("chat_id", "oc"), ("open_id", "ou")), "receive_id_type")
        return await self._send(request, chat, "")

    async def _reply(self, request):
        if request.match_info["id"] in self.recalled:
            raise Refusal(230011, "The message was withdrawn.")
        original = self.history[request.match_info["id"]]
        return await self._send(request, original["chat"], original["thread"])

    async def _send(self, request, chat, thread):
        body, failure = await request.json(), self.failures.popleft() if self.failures else ""
        self.require(len(body.get("uuid", "")) <= 50, "a uuid has at most 50 characters")
        if failure == "busy":
            return web.Response(status=503, text="Service Unavailable")
        if failure == "gone":
            raise Refusal(230002, "Bot/User can NOT be out of the chat.")
        if not (shown := self.by_uuid.get(body.get("uuid"))):
            if failure == "throttled" or self.too_fast(chat, 5, 1):
                self.throttled += 1
                raise Refusal(230020, "This operation triggers the frequency limit.")
            self.require(
                len(await request.read()) <= (150 if body["msg_type"] == "text" else 30) * 1024, "230025"
            )
            shown = Shown(chat, thread=thread, raw=body)
            self._show(shown, body["msg_type"], json.loads(body["content"]))
            self.by_uuid[body.get("uuid") or shown.id] = shown
            self.shown.append(shown)
        if failure == "lost":
            request.transport.abort()
        return ok(message_id=shown.id)

    def _show(self, shown, kind, content):
        if kind == "text":
            shown.text, shown.mentions_all = content["text"], '<at user_id="all"' in content["text"]
        elif kind in ("image", "file"):
            shown.file, shown.is_image = self.uploads[content[f"{kind}_key"]], kind == "image"
        elif content.get("type") == "card":
            card = self.cards[content["data"]["card_id"]]
            self.require("shown" not in card, "a card entity can be sent once")
            card["shown"] = shown
            self._show_card(shown, card["json"])
        else:
            self.require(kind == "interactive", f"msg_type {kind}")
            self._show_card(shown, content)

    def _show_card(self, shown, card):
        self.require(card["schema"] == "2.0", "the card's schema")
        elements, lines, buttons, tables = card["body"]["elements"], [], {}, 0
        self.require(len(elements) <= 200, "a card has at most 200 elements")
        for element in elements:
            if element["tag"] == "table":
                tables += 1
                lines.append(" | ".join(column["display_name"] for column in element["columns"]))
                lines += [
                    " | ".join(row[column["name"]] for column in element["columns"])
                    for row in element["rows"]
                ]
            elif element["tag"] == "column_set":
                for button in (column["elements"][0] for column in element["columns"]):
                    buttons[button["text"]["content"]] = button["behaviors"][0]["value"]
            else:
                lines.append(
                    element["content"] if element["tag"] == "markdown" else element["text"]["content"]
                )
                tables += len(re.findall(r"^\|\s*:?-", lines[-1], re.MULTILINE))
        if tables > self.max_tables:
            raise Refusal(
                230099, "Failed to create card content, ErrCode: 11310; card table number over limit"
            )
        shown.text, shown.buttons, shown.raw = "\n".join(lines), buttons, card
        shown.mentions_all = bool(re.search(r"<at\s+id=.?all", shown.text))
        shown.streaming = card.get("config", {}).get("streaming_mode", False)

    async def _create_card(self, request):
        self._needs("cardkit:card:write")
        body = await request.json()
        self.require(body["type"] == "card_json", "the card's type")
        self.cards[card_id := fresh("7")] = {
            "json": json.loads(body["data"]),
            "sequence": 0,
            "at": time.time(),
        }
        return ok(card_id=card_id)

    async def _card_change(self, request):
        card, body = self.cards[request.match_info["id"]], await request.json()
        self.require(card["sequence"] < body["sequence"] < 2**31, "300317: sequence must increase")
        self.require(not self.too_fast(request.match_info["id"], 10, 1), "10 updates a second for a card")
        card["sequence"] = body["sequence"]
        return card, body

    async def _write_card(self, request):
        card, body = await self._card_change(request)
        if not card["json"]["config"]["streaming_mode"]:
            raise Refusal(300309, "streaming mode is closed")
        if time.time() - card["at"] > self.stream_seconds:
            card["json"]["config"]["streaming_mode"] = card["shown"].streaming = False
            raise Refusal(200850, "card streaming timeout")
        (element,) = (
            e for e in card["json"]["body"]["elements"] if e["element_id"] == request.match_info["element"]
        )
        self.require(body["content"], "the content is empty")
        element["content"] = body["content"]
        card["shown"].updates += 1
        self._show_card(card["shown"], card["json"])
        return ok()

    async def _set_card(self, request):
        card, body = await self._card_change(request)
        failure = self.closing_failures.pop() if self.closing_failures else ""
        if failure == "busy":
            return web.Response(status=503)
        card["json"]["config"] |= json.loads(body["settings"])["config"]
        self._show_card(card["shown"], card["json"])
        if failure == "lost":
            request.transport.abort()
        return ok()

    async def _replace_card(self, request):
        card, body = await self._card_change(request)
        self._show_card(card["shown"], json.loads(body["card"]["data"]))
        return ok()
