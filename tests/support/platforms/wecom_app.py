"""WeCom's self-built app: signed and encrypted callbacks to Mozi, and the REST API."""

import base64
import hashlib
import os
import time
from xml.etree import ElementTree

import requests
from aiohttp import web

from tests.support.platforms.base import Shown, WebEmulator, fresh
from tests.support.platforms.wecom import attach_card, cipher, encrypted
from tests.support.waiting import eventually

FAILURES = {"busy": -1, "throttled": 45009, "gone": 81013}


def verdict(code=0, **fields):
    return web.json_response({"errcode": code, "errmsg": "refused" if code else "ok", **fields})


def xml(**fields):
    return (
        "<xml>"
        + "".join(f"<{name}><![CDATA[{value}]]></{name}>" for name, value in fields.items())
        + "</xml>"
    )


class WeComApp(WebEmulator):
    platform = "wecom-app"
    abilities = frozenset(
        {"images", "voice", "outsiders", "unknown kinds", "sends images", "sends files", "buttons", "tokens"}
    )
    wrong_settings = {"corp_secret": "not-the-secret"}

    def __init__(self):
        super().__init__()
        self.corp_id, self.secret, self.token, self.agent_id = (
            fresh("ww"),
            fresh("app-secret-"),
            fresh("Token-"),
            1000002,
        )
        self.key = os.urandom(32)
        self.tokens, self.resources, self.uploads, self.cards = set(), {}, {}, {}
        self.trusts_ip, self.refuses_every_token = True, False

    @property
    def settings(self):
        keys = {"token": self.token, "encoding_aes_key": base64.b64encode(self.key).decode()[:43]}
        return {
            "corp_id": self.corp_id,
            "corp_secret": self.secret,
            "agent_id": self.agent_id,
            "api_url": self.url,
        } | keys

    @property
    def connected(self):
        return bool(self.calls)

    def sender_id(self, name):
        return name

    def expire_tokens(self):
        self.tokens.clear()

    # Callbacks

    def seal(self, text, corp_id=""):
        plain = (
            os.urandom(16)
            + len(text.encode()).to_bytes(4, "big")
            + (text + (corp_id or self.corp_id)).encode()
        )
        return base64.b64encode(encrypted(plain, self.key)).decode()

    def signature(self, *parts):
        return hashlib.sha1("".join(sorted([self.token, *parts])).encode()).hexdigest()

    def query(self, sealed, age=0):
        timestamp, nonce = str(int(time.time() - age)), fresh("")
        return {
            "timestamp": timestamp,
            "nonce": nonce,
            "msg_signature": self.signature(timestamp, nonce, sealed),
        }

    def request(self, query, sealed=None):
        url = f"{self.site_url}/bots/{self.bot_name}/callback"
        body = sealed and xml(ToUserName=self.corp_id, AgentID=self.agent_id, Encrypt=sealed)
        options = {"params": query, "data": body and body.encode(), "proxies": {"http": ""}, "timeout": 30}
        return requests.request(
            "POST" if body else "GET", url, headers={"Content-Type": "text/xml"}, **options
        )

    def call_back(self, text):
        return self.request(self.query(sealed := self.seal(text)), sealed)

    def event(self, sender="li", **fields):
        common = {"ToUserName": self.corp_id, "FromUserName": sender, "CreateTime": int(time.time())}
        return xml(**common | {"AgentID": self.agent_id} | fields)

    def _medium(self, data):
        self.resources[media_id := fresh("media")] = data
        return media_id

    def push(self, said):
        content = {"MsgType": "emotion" if said.unknown_kind else "text", "Content": said.text}
        if said.image:
            content = {
                "MsgType": "image",
                "PicUrl": "https://pictures.invalid/1",
                "MediaId": self._medium(said.image),
            }
        if said.voice:
            content = {"MsgType": "voice", "Format": "amr", "MediaId": self._medium(said.voice)}
        sender = f"wp-other/{said.sender}" if said.outsider else said.sender
        answer = self.call_back(self.event(sender, MsgId=said.id, **content))
        assert (answer.status_code, answer.text) == (200, "")
        said.acks += 1

    def push_garbage(self):
        for text in (
            "not xml",
            self.event(),
            self.event(MsgType="text"),
            self.event(MsgType="event", Event="new"),
        ):
            assert self.call_back(text).status_code == 200
        assert self.request({"timestamp": "１", "msg_signature": "签名"}, "<<").status_code == 403

    def click(self, shown, label, sender):
        key, task_id = eventually(lambda: shown.buttons)[label]
        event = self.event(sender, MsgType="event", Event="template_card_event", EventKey=key, TaskId=task_id)
        answer = {field.tag: field.text for field in ElementTree.fromstring(self.call_back(event).text)}
        assert answer["MsgSignature"] == self.signature(
            answer["TimeStamp"], answer["Nonce"], answer["Encrypt"]
        )
        plain = cipher(self.key).decryptor().update(base64.b64decode(answer["Encrypt"]))
        return ElementTree.fromstring(plain[20 : 20 + int.from_bytes(plain[16:20], "big")]).findtext(
            "Button/ReplaceName"
        )

    # REST

    def routes(self):
        api = [
            ("GET", "agent/get", self._agent),
            ("GET", "user/get", self._user),
            ("GET", "media/get", self._resource),
            ("POST", "media/upload", self._upload),
            ("POST", "message/send", self._message),
        ]
        guarded = (
            web.route(method, f"/cgi-bin/{path}", self._guarded(handler)) for method, path, handler in api
        )
        return [web.get("/cgi-bin/gettoken", self._token), *guarded]

    async def _token(self, request):
        if dict(request.query) != {"corpid": self.corp_id, "corpsecret": self.secret}:
            return verdict(40001)
        self.tokens.add(token := fresh("app-token-"))
        return verdict(access_token=token, expires_in=7200)

    def _guarded(self, handler):
        async def guarded(request):
            if request.query["access_token"] not in self.tokens or self.refuses_every_token:
                return verdict(42001)
            if not self.trusts_ip:
                return verdict(60020, errmsg="not allow to access from your ip, from ip: 203.0.113.7")
            return await handler(request)

        return guarded

    async def _agent(self, request):
        return (
            verdict(name="Mozi", close=0)
            if request.query["agentid"] == str(self.agent_id)
            else verdict(301002)
        )

    async def _user(self, request):
        return verdict(name=request.query["userid"].title())

    async def _resource(self, request):
        await self.download_turn()
        named = {"Content-Disposition": 'attachment; filename="media"'}
        return web.Response(body=self.resources[request.query["media_id"]], headers=named)

    async def _upload(self, request):
        file = (await request.post())["media"]
        if len(data := file.file.read()) < 5:
            return verdict(40006)
        self.uploads[media_id := fresh("media")] = request.query["type"], (file.filename, data)
        return verdict(type=request.query["type"], media_id=media_id)

    async def _message(self, request):
        body = await request.json()
        chat, kind = body["touser"].removeprefix("wp-other/"), body["msgtype"]
        self.require(
            body["agentid"] == self.agent_id and not {"@", "|"} & set(chat), "one person of this app"
        )
        if self.failures:
            return verdict(FAILURES[self.failures.popleft()])
        self.require(not self.too_fast(chat, 30, 60), "beyond 30 a minute, messages are dropped")
        if kind == "template_card":
            attach_card(self, chat, body[kind])
        elif kind == "text":
            self.require(len(body[kind]["content"].encode()) <= 2048, "a longer text is cut")
            self.shown.append(Shown(chat, body[kind]["content"]))
        else:
            uploaded_as, file = self.uploads[body[kind]["media_id"]]
            self.require(uploaded_as == kind, "a medium is sent as what it was uploaded as")
            self.shown.append(Shown(chat, file=file, is_image=kind == "image"))
        return verdict(msgid=fresh("sent"), invaliduser="")
