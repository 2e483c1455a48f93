"""WeCom's AI bot: one socket that carries everything, with expiring streams and encrypted files."""

import base64
import hashlib
import json
import os
import time
from urllib.parse import quote

from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.support.platforms.base import Shown, WebEmulator, fresh
from tests.support.waiting import eventually

FAILURES = {"busy": -1, "throttled": 846607, "gone": 81013}


def cipher(key):
    return Cipher(algorithms.AES(key), modes.CBC(key[:16]))


def encrypted(data, key):
    padding = 32 - len(data) % 32
    return cipher(key).encryptor().update(data + bytes([padding]) * padding)


class Refused(Exception):
    pass


def attach_card(emulator, chat, card):
    """The contract finds buttons on the message that they follow."""
    emulator.require(card["card_type"] == "button_interaction", "a card with buttons")
    emulator.require(card["task_id"] not in emulator.cards, "a task id is used once")
    emulator.cards[card["task_id"]] = card
    question = [shown for shown in emulator.shown if shown.chat == chat][-1]
    question.buttons = {button["text"]: (button["key"], card["task_id"]) for button in card["button_list"]}


class WeCom(WebEmulator):
    platform = "wecom"
    abilities = frozenset(
        {"groups", "quotes", "images", "files", "transcripts", "outsiders", "unknown kinds"}
        | {"sends images", "sends files", "buttons", "streaming", "socket"}
    )
    wrong_settings = {"secret": "not-the-secret"}

    def __init__(self):
        super().__init__()
        self.bot_id, self.secret = fresh("aib"), fresh("wecom-secret-")
        self.stream_seconds, self.age, self.answers_pings = 360, 0, True
        self.live, self.commands, self.known_chats = None, [], {}
        self.requests, self.streams, self.resources, self.uploads, self.cards, self.updates = (
            {},
            {},
            {},
            {},
            {},
            {},
        )

    @property
    def settings(self):
        return {"bot_id": self.bot_id, "secret": self.secret, "api_url": f"ws{self.url[4:]}"}

    @property
    def connected(self):
        return self.live in self.sockets

    def sender_id(self, name):
        return name

    def routes(self):
        return [web.get("/", self._connect), web.get("/cos/{key}", self._resource)]

    async def _connect(self, request):
        return await self.serve_socket(request, self._on_frame)

    async def _resource(self, request):
        await self.download_turn()
        name, data = self.resources[request.match_info["key"]]
        return web.Response(
            body=data, headers={"Content-Disposition": f'attachment; filename="{quote(name)}"'}
        )

    async def _on_frame(self, socket, data):
        frame = json.loads(data)
        command, answer = frame["cmd"], {"headers": frame["headers"], "errcode": 0, "errmsg": "ok"}
        self.commands.append(command)
        if command == "ping":
            return self.answers_pings and await socket.send_json(answer)
        if command == "aibot_subscribe":
            if frame["body"] != {"bot_id": self.bot_id, "secret": self.secret}:
                return await socket.send_json(
                    answer | {"errcode": 853000, "errmsg": "invalid bot_id or secret"}
                )
            await self.evict()
            await socket.send_json(answer)
            self.live = socket
            return None
        self.require(socket is self.live, "subscribe first")
        try:
            body = getattr(self, f"_{command}")(frame["body"], frame["headers"]["req_id"])
        except Refused as refused:
            return await socket.send_json(answer | {"errcode": refused.args[0], "errmsg": "refused"})
        return await socket.send_json(answer | ({"body": body} if body else {}))

    async def evict(self):
        if self.connected:
            event = {"msgid": fresh("e"), "msgtype": "event", "event": {"eventtype": "disconnected_event"}}
            await self.live.send_json(
                {"cmd": "aibot_event_callback", "headers": {"req_id": fresh("r")}, "body": event}
            )
            self.live = None

    def _fail(self, *, pushed):
        if self.failures:  # a chat that is gone refuses the reply, and then the push
            raise Refused(
                FAILURES[self.failures.popleft() if pushed or self.failures[0] != "gone" else "gone"]
            )

    def _new(self, chat, **fields):
        self.require(not self.too_fast(chat, 30, 60), "30 messages a minute")
        self.shown.append(Shown(chat, **fields))
        return self.shown[-1]

    def _text(self, text):
        self.require(0 < len(text.encode()) <= 20_480, "20,480 bytes")
        return text

    def _aibot_respond_msg(self, body, request_id):
        if request_id not in self.requests:
            raise Refused(846605)
        if body["msgtype"] != "stream":
            raise Refused(40008)
        self._fail(pushed=False)
        (chat, received), stream = self.requests[request_id], body["stream"]
        if time.time() - received > self.stream_seconds:
            return  # accepted, and never shown
        if not (shown := self.streams.get(stream["id"])):
            shown = self.streams[stream["id"]] = self._new(chat, streaming=True, raw=body)
        self.require(shown.streaming, "a finished stream takes no more")
        shown.text, shown.streaming = self._text(stream["content"]), not stream["finish"]
        shown.updates += 1

    def _aibot_send_msg(self, body, _request_id):
        chat, kind = body["chatid"], body["msgtype"]
        self.require(self.known_chats.get(chat) == body["chat_type"], "only a chat that has written")
        self._fail(pushed=True)
        if kind == "template_card":
            attach_card(self, chat, body[kind])
        elif kind == "markdown":
            self._new(chat, text=self._text(body[kind]["content"]), raw=body)
        else:
            upload = self.uploads[body[kind]["media_id"]]
            self.require(upload["type"] == kind, "a medium is sent as what it was uploaded as")
            self._new(chat, file=(upload["filename"], upload["data"]), is_image=kind == "image")

    def _aibot_upload_media_init(self, body, _request_id):
        self.uploads[upload_id := fresh("upload")] = body | {"chunks": {}}
        return {"upload_id": upload_id}

    def _aibot_upload_media_chunk(self, body, _request_id):
        chunk = self.uploads[body["upload_id"]]["chunks"][body["chunk_index"]] = base64.b64decode(
            body["base64_data"]
        )
        self.require(len(chunk) <= 512 * 1024, "chunks of 512 KB")

    def _aibot_upload_media_finish(self, body, _request_id):
        upload = self.uploads[body["upload_id"]]
        data = upload["data"] = b"".join(upload["chunks"][index] for index in range(upload["total_chunks"]))
        self.require(
            (len(data), hashlib.md5(data).hexdigest()) == (upload["total_size"], upload["md5"]), "the sum"
        )
        return {"type": upload["type"], "media_id": body["upload_id"]}

    def _aibot_respond_update_msg(self, body, request_id):
        self.require(body["template_card"]["task_id"] in self.cards, "an update names its card")
        self.updates[request_id] = body

    def _callback(self, command, body, request_id):
        self.send_frame(json.dumps({"cmd": command, "headers": {"req_id": request_id}, "body": body}))

    def medium(self, name, data):
        key = os.urandom(32)
        self.resources[path := fresh("file")] = name, encrypted(data, key)
        return {"url": f"{self.url}/cos/{path}", "aeskey": base64.b64encode(key).decode().rstrip("=")}

    def _content(self, said):
        text = {"msgtype": "text", "text": {"content": f"@Mozi {said.text}" if said.group else said.text}}
        if said.unknown_kind:
            return {"msgtype": "emotion", "emotion": {}}
        if said.voice:
            return {"msgtype": "voice", "voice": {"content": said.transcript}}
        if said.file:
            return {"msgtype": "file", "file": self.medium(*said.file)}
        if said.image:
            image = {"msgtype": "image", "image": self.medium("picture", said.image)}
            return {"msgtype": "mixed", "mixed": {"msg_item": [text, image]}} if said.text else image
        return text | ({"quote": {"msgtype": "text", "text": {"content": said.quote}}} if said.quote else {})

    def push(self, said):
        self.requests[request_id := fresh("req")] = said.chat, time.time() - self.age
        self.known_chats[said.chat] = 2 if said.group else 1
        body = {
            "msgid": said.id,
            "aibotid": self.bot_id,
            "create_time": int(time.time() - self.age),
            "from": {"userid": said.sender} | ({"corpid": "wp-other"} if said.outsider else {}),
            **({"chattype": "group", "chatid": said.group} if said.group else {"chattype": "single"}),
        }
        self._callback("aibot_msg_callback", body | self._content(said), request_id)
        self.confirm_stored(said, said.id)

    def push_garbage(self):
        for frame in (
            "not json",
            "[]",
            "{}",
            '{"cmd": "aibot_msg_callback"}',
            '{"headers": {"req_id": []}}',
            b"\xff",
        ):
            self.send_frame(frame)
        self._callback("aibot_msg_callback", {"msgid": "x"}, "r")
        self._callback("aibot_event_callback", {"event": {"eventtype": "something_new"}}, "r")
        self._callback("aibot_something_new", {}, "r")

    def click(self, shown, label, sender):
        key, task_id = eventually(lambda: shown.buttons)[label]
        event = {
            "eventtype": "template_card_event",
            "template_card_event": {"event_key": key, "task_id": task_id},
        }
        body = {"msgid": fresh("e"), "from": {"userid": sender}, "msgtype": "event", "event": event}
        self._callback("aibot_event_callback", body, request_id := fresh("req"))
        return eventually(lambda: self.updates.get(request_id))
