"""DingTalk: stream mode's JSON frames, session webhooks, and the robot and card APIs."""

import json
import time

from aiohttp import web

from tests.support.platforms.base import Shown, WebEmulator, fresh
from tests.support.waiting import eventually

MESSAGES, CLICKS = "/v1.0/im/bot/messages/get", "/v1.0/card/instances/callback"


def refusal(code, message, status=400):
    return web.json_response({"code": code, "message": message, "requestid": fresh("r")}, status=status)


class DingTalk(WebEmulator):
    platform = "dingtalk"
    abilities = frozenset(
        {"groups", "quotes", "images", "files", "voice", "transcripts", "outsiders", "unknown kinds"}
        | {
            "sends images",
            "sends files",
            "buttons",
            "streaming",
            "reactions",
            "socket",
            "tokens",
            "redelivers",
        }
    )
    streaming_settings = {"streaming": True}
    wrong_settings = {"app_secret": "not-the-secret"}

    def __init__(self):
        super().__init__()
        self.key, self.secret = fresh("ding"), fresh("dingtalk-secret-")
        self.permissions = {"qyapi_robot_sendmsg", "Card.Instance.Write", "Card.Streaming.Write"}
        self.webhook_seconds = 90 * 60
        self.tokens, self.tickets, self.webhooks, self.resources, self.uploads = set(), set(), {}, {}, {}
        self.cards, self.answers, self._on_ack = {}, {}, {}

    @property
    def settings(self):
        return {"app_key": self.key, "app_secret": self.secret, "api_url": self.url}

    def sender_id(self, name):
        return f"staff-{name}"

    def expire_tokens(self):
        self.tokens.clear()

    def routes(self):
        api = [
            ("POST", "robot/oToMessages/batchSend", self._to_people, "qyapi_robot_sendmsg"),
            ("POST", "robot/groupMessages/send", self._to_group, "qyapi_robot_sendmsg"),
            ("POST", "robot/messageFiles/download", self._exchange, "qyapi_robot_sendmsg"),
            ("POST", "robot/emotion/reply", self._react, "qyapi_robot_sendmsg"),
            ("POST", "card/instances/createAndDeliver", self._create_card, "Card.Instance.Write"),
            ("PUT", "card/instances", self._replace_card, "Card.Instance.Write"),
            ("PUT", "card/streaming", self._write_card, "Card.Streaming.Write"),
        ]
        return [
            web.post("/v1.0/gateway/connections/open", self._open),
            web.get("/connect", self._connect),
            web.post("/v1.0/oauth2/accessToken", self._token),
            web.post("/robot/sendBySession", self._webhook),
            web.post("/media/upload", self._upload),
            web.get("/oss/{code}", self._resource),
            *(web.route(method, f"/v1.0/{path}", self._guarded(*rest)) for method, path, *rest in api),
        ]

    # Stream mode

    async def _open(self, request):
        body = await request.json()
        if (body["clientId"], body["clientSecret"]) != (self.key, self.secret):
            return refusal("authFailed", "鉴权失败", 401)
        self.require({"type": "CALLBACK", "topic": MESSAGES} in body["subscriptions"], "the subscriptions")
        self.tickets.add(ticket := fresh("ticket+/"))
        return web.json_response({"endpoint": f"ws{self.url[4:]}/connect", "ticket": ticket})

    async def _connect(self, request):
        self.require(request.query["ticket"] in self.tickets, "a ticket is used once")
        self.tickets.remove(request.query["ticket"])
        return await self.serve_socket(request, self._on_frame)

    async def _on_frame(self, socket, data):
        ack = json.loads(data)
        self.answers[ack["headers"].get("messageId")] = ack
        if ack["code"] == 200:
            self._on_ack.pop(ack["headers"].get("messageId"), lambda: None)()

    def push_frame(self, kind, topic, data, on_ack=lambda: None):
        self._on_ack[frame_id := fresh("frame")] = on_ack
        headers = {"topic": topic, "messageId": frame_id, "contentType": "application/json", "time": "1"}
        self.send_frame(
            json.dumps({"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)})
        )
        return frame_id

    def answer_to(self, kind, topic, data):
        frame_id = self.push_frame(kind, topic, data)
        return eventually(lambda: self.answers.get(frame_id))

    def data_for(self, said):
        until = time.time() + self.webhook_seconds
        self.webhooks[session := fresh("session")] = (said.chat, until)
        data = {
            "msgId": said.id,
            "conversationId": f"cid{said.chat}==",
            "conversationType": "2" if said.group else "1",
            "chatbotCorpId": "acme",
            "senderCorpId": "other" if said.outsider else "acme",
            "senderId": f"$:LWCP_v1:${said.sender}",
            "senderStaffId": f"staff-{said.sender}",
            "senderNick": said.sender.title(),
            "robotCode": self.key,
            "sessionWebhook": f"{self.url}/robot/sendBySession?session={session}",
            "sessionWebhookExpiredTime": int(until * 1000),
            "createAt": int(time.time() * 1000),
        }
        return (
            data
            | self._content(said)
            | ({"conversationTitle": said.group, "isInAtList": True} if said.group else {})
        )

    def resource(self, data):
        self.resources[code := fresh("code")] = data
        return code

    def _content(self, said):
        if said.unknown_kind:
            return {
                "msgtype": "unknownMsgType",
                "content": {"unknownMsgType": "用户发送了一条消息，机器人暂不支持接收。"},
            }
        if said.file:
            return {
                "msgtype": "file",
                "content": {"downloadCode": self.resource(said.file[1]), "fileName": said.file[0]},
            }
        if said.voice:
            content = {
                "downloadCode": self.resource(said.voice),
                "recognition": said.transcript,
                "duration": 2000,
            }
            return {"msgtype": "audio", "content": content}
        if said.image and said.text:
            picture = {"type": "picture", "downloadCode": self.resource(said.image)}
            return {"msgtype": "richText", "content": {"richText": [{"text": said.text}, picture]}}
        if said.image:
            return {"msgtype": "picture", "content": {"downloadCode": self.resource(said.image)}}
        quoted = {"msgType": "text", "msgId": fresh("quoted"), "content": {"text": said.quote}}
        quote = {"isReplyMsg": True, "repliedMsg": quoted} if said.quote else {}
        return {"msgtype": "text", "text": {"content": f" {said.text}", **quote}}

    def push(self, said):
        self.push_frame(
            "CALLBACK", MESSAGES, self.data_for(said), lambda: setattr(said, "acks", said.acks + 1)
        )

    def push_garbage(self):
        broken = {"type": "CALLBACK", "headers": {"topic": MESSAGES}, "data": "{not json"}
        for data in (b"\xff\x00", "not json", "[]", '{"type": "NEW", "headers": {}}', json.dumps(broken)):
            self.send_frame(data)
        self.push_frame("CALLBACK", "/v9/made/up", {})
        assert self.answer_to("CALLBACK", MESSAGES, {"msgtype": "text"})["code"] == 200

    def click(self, shown, label, sender, corp="acme"):
        pressed = {
            "cardPrivateData": {"actionIds": ["single_button_node"], "params": {"id": shown.buttons[label]}}
        }
        data = {
            "outTrackId": shown.id,
            "corpId": corp,
            "userId": f"staff-{sender}",
            "content": json.dumps(pressed),
        }
        response = json.loads(self.answer_to("CALLBACK", CLICKS, data)["data"])["response"]
        changes = (response.get("cardData") or response["userPrivateData"])["cardParamMap"]
        if "cardData" in response:
            self._show_card(shown, shown.raw | changes)
        return changes["tips"]

    # The REST API

    async def _token(self, request):
        body = await request.json()
        if (body["appKey"], body["appSecret"]) != (self.key, self.secret):
            return refusal("invalidClientIdOrSecret", "无效的clientId或者clientSecret")
        self.tokens.add(token := fresh("token"))
        return web.json_response({"accessToken": token, "expireIn": 7200})

    def _guarded(self, handler, permission):
        async def guarded(request):
            if request.headers.get("x-acs-dingtalk-access-token") not in self.tokens:
                return refusal("InvalidAuthentication", "不合法的access_token")
            if permission not in self.permissions:
                return refusal("Forbidden.AccessDenied.AccessTokenPermissionDenied", f"[{permission}]", 403)
            if not (body := await request.json()):
                return refusal("MissingParameter", "A parameter is mandatory for this action.")
            self.require(body.get("robotCode", self.key) == self.key, "robotCode")
            return handler(request, body)

        return guarded

    def _accept(self, request, shown, answer):
        failure = self.failures.popleft() if self.failures else ""
        if failure == "busy":
            return web.Response(status=503, text="Service Unavailable")
        by_webhook = "errcode" in answer
        if failure == "throttled":
            too_fast = web.json_response({"errcode": 130101, "errmsg": "send too fast"})
            return too_fast if by_webhook else refusal("Forbidden.AccessDenied.QpsLimitForApi", "限流", 403)
        if failure == "gone":
            self.failures.extendleft(["gone"] if by_webhook else [])
            no_session = web.json_response({"errcode": 300001, "errmsg": "session 不存在"})
            return no_session if by_webhook else refusal("resource.not.found", "robot 不存在")
        self.require(len(shown.text) <= 5000, "a message has at most 5,000 characters")
        self.shown.append(shown)
        if failure == "lost":
            request.transport.abort()
        return web.json_response(answer)

    async def _webhook(self, request):
        (chat, until), body = self.webhooks[request.query["session"]], await request.json()
        self.require(time.time() < until, "the webhook has expired")
        self.require(len(await request.read()) <= 20_000, "460101: a webhook's body has at most 20,000 bytes")
        content = body[body["msgtype"]]
        self.require(body["msgtype"] == "text" or content["title"], "Markdown needs a title")
        shown = Shown(chat, content.get("text") or content["content"], raw=body)
        shown.mentions_all = body.get("at", {}).get("isAtAll", False)
        return self._accept(request, shown, {"errcode": 0, "errmsg": "ok"})

    def _pushed(self, request, chat, body):
        self.require(len(body["msgParam"].encode()) <= 15_000, "msgParam has at most 15,000 bytes")
        content, shown = json.loads(body["msgParam"]), Shown(chat, raw=body)
        if body["msgKey"] == "sampleImageMsg":
            shown.file, shown.is_image = ("image", self.uploads[content["photoURL"]]), True
        elif body["msgKey"] == "sampleFile":
            self.require(content["fileType"], "fileType")
            shown.file = (content["fileName"], self.uploads[content["mediaId"]])
        else:
            shown.text = content[{"sampleMarkdown": "text", "sampleText": "content"}[body["msgKey"]]]
        return self._accept(request, shown, {"processQueryKey": shown.id})

    def _to_people(self, request, body):
        (staff_id,) = body["userIds"]
        return self._pushed(request, staff_id.removeprefix("staff-"), body)

    def _to_group(self, request, body):
        return self._pushed(request, body["openConversationId"][3:-2], body)

    def _react(self, request, body):
        self.reactions.append(body["openMsgId"])
        return web.json_response({"success": True})

    def _exchange(self, request, body):
        if body["downloadCode"] not in self.resources:
            return refusal("invalidParameter.robotCode.downloadCode", "下载码有误或者已经过期")
        return web.json_response({"downloadUrl": f"{self.url}/oss/{body['downloadCode']}?Signature=a%2Bb%3D"})

    async def _resource(self, request):
        await self.download_turn()
        self.require(request.query["Signature"] == "a+b=", "the download's signature was altered")
        self.require("x-acs-dingtalk-access-token" not in request.headers, "the token went to the file store")
        return web.Response(body=self.resources[request.match_info["code"]])

    async def _upload(self, request):
        if request.query["access_token"] not in self.tokens:
            return web.json_response({"errcode": 40014, "errmsg": "不合法的access_token"})
        form = await request.post()
        self.uploads[media_id := fresh("@media")] = data = form["media"].file.read()
        self.require(
            form["type"] in ("image", "file") and len(data) <= 20 * 2**20, "the upload's type or size"
        )
        return web.json_response({"errcode": 0, "media_id": media_id})

    def _show_card(self, shown, data):
        self.require(
            all(isinstance(value, str) for value in data.values()), "cardParamMap holds only strings"
        )
        buttons = json.loads(data["sys_full_json_obj"]).get("msgButtons", ())
        shown.text, shown.raw = data.get("markdown") or data["msgContent"], data
        shown.buttons = {button["text"]: button["id"] for button in buttons}
        shown.streaming = data.get("flowStatus") in ("1", "2")

    def _create_card(self, request, body):
        self.require(
            body["callbackType"] == "STREAM" and body["cardTemplateId"].endswith(".schema"), "the card"
        )
        kind, _dot, space = body["openSpaceId"].removeprefix("dtv1.card//").partition(".")
        shown = Shown(
            space[3:-2] if kind == "IM_GROUP" else space.removeprefix("staff-"), id=body["outTrackId"]
        )
        self._show_card(shown, body["cardData"]["cardParamMap"])
        self.cards[shown.id] = shown
        return self._accept(
            request, shown, {"success": True, "result": {"deliverResults": [{"success": True}]}}
        )

    def _write_card(self, request, body):
        shown = self.cards[body["outTrackId"]]
        self.require(body["key"] == "msgContent" and body["isFull"] and body["guid"], "the stream's update")
        shown.text, shown.updates = body["content"], shown.updates + 1
        return web.json_response({"success": True})

    def _replace_card(self, request, body):
        self._show_card(self.cards[body["outTrackId"]], body["cardData"]["cardParamMap"])
        return web.json_response({"success": True})
