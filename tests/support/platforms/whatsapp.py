"""WhatsApp, behind the stand-in client of whatsapp_client.py. Its events are neonize's real protobufs."""

import asyncio
import base64
import json
import os
import shutil
import tempfile
import time
from pathlib import Path
from unittest import mock

from aiohttp import web

from tests.support.platforms.base import Shown, WebEmulator, fresh
from tests.support.waiting import eventually

OWN_PHONE, OWN_LID = "15550000001:16@s.whatsapp.net", "900000000000001@lid"
NUMBERS = {"li": "8613800000001", "wang": "8613800000002", "eve": "8613800000003", "chen": "8613800000004"}
LIDS = {name: f"7{number}" for name, number in NUMBERS.items()}
NAMES = {user: name for users in (NUMBERS, LIDS) for name, user in users.items()}
FAILURES = {
    "busy": "server returned error 500",
    "throttled": "server returned error 429",
    "gone": "server returned error 403",
}


def filled(message):
    """With the required fields that Go always sets."""
    for field in message.DESCRIPTOR.fields:
        if field.message_type and (
            field.is_required or (not field.is_repeated and message.HasField(field.name))
        ):
            getattr(message, field.name).SetInParent()
            filled(getattr(message, field.name))
        elif field.is_required:
            setattr(message, field.name, getattr(message, field.name))
    return message


def jid(user, server):
    return {"User": user, "Server": server, "RawAgent": 0, "Device": 0, "Integrator": 0}


class WhatsApp(WebEmulator):
    platform = "whatsapp"
    abilities = frozenset(
        {"groups", "overhears", "quotes", "replies", "images", "files", "voice", "unknown kinds"}
        | {"sends images", "sends files", "reactions", "socket"}
    )

    def __init__(self):
        super().__init__()
        self.scans_at_once, self.linked, self.handled = True, False, 0
        self.media, self.latest, self.paired_phones, self.child_environment = {}, {}, [], []
        self._online = None

    def __enter__(self):
        super().__enter__()
        self._site = Path(tempfile.mkdtemp(prefix="mozi-whatsapp-"))
        shutil.copy(Path(__file__).with_name("whatsapp_client.py"), self._site / "sitecustomize.py")
        (self._site / "url").write_text(self.url)
        self.environment = {"PYTHONPATH": str(self._site)}
        self._patch = mock.patch.dict(os.environ, self.environment)
        self._patch.start()
        return self

    def __exit__(self, *exception):
        super().__exit__(*exception)
        self._patch.stop()
        shutil.rmtree(self._site)

    @property
    def settings(self):
        return {}

    @property
    def connected(self):
        return self._online in self.sockets

    def set_up(self, run):
        run("whatsapp", "link", self.bot_name)

    def sender_id(self, name):
        return f"+{NUMBERS[name]}"

    def routes(self):
        calls = ("handled", "other", "send", "typing", "upload", "download", "pair", "logout")
        return [web.post("/events", self._events), *(web.post(f"/{name}", self._answer) for name in calls)]

    async def _events(self, request):
        told = await request.json()
        self.child_environment = told["environment"]
        await (stream := web.StreamResponse()).prepare(request)
        self.sockets.append(stream)
        self.connections += 1
        try:
            if told["linked"] and self.linked:
                await self._connect()
            else:
                await self._write("qr", "2@the-qr-code")
                if self.scans_at_once:
                    await self.scan()
            while request.transport:
                await asyncio.sleep(0.02)
        finally:
            self.sockets.remove(stream)
        return stream

    async def scan(self):
        self.linked = True
        await self._write("session", "")
        await self.emit("PairStatusEv", Status="SUCCESS")
        await self._connect()

    async def _connect(self):
        await self.emit("ConnectedEv")
        self._online = self.sockets[-1]

    async def _write(self, kind, value):
        await self.sockets[-1].write(json.dumps([kind, value]).encode() + b"\n")

    async def emit(self, name, **fields):
        from neonize import events

        event = filled(getattr(events, name)(**fields))
        await self._write(
            events.EVENT_TO_INT[type(event)], base64.b64encode(event.SerializeToString()).decode()
        )

    def drop(self):
        self._online = None
        self.run(self._write("panic", "runtime error: invalid memory address"))

    def _medium(self, data, media_type):
        self.media[path := fresh("/v/")] = data
        return {"directPath": path, "mimetype": media_type, "fileLength": len(data)}

    def _content(self, said):
        context, text = {}, said.text
        if said.group and said.mention:
            context, text = {"mentionedJID": [OWN_LID]}, f"@{OWN_LID.partition('@')[0]} {text}"
        if said.quote:
            context |= {
                "stanzaID": "X",
                "participant": f"{LIDS['wang']}@lid",
                "quotedMessage": {"conversation": said.quote},
            }
        if earlier := said.reply_to:
            context |= {
                "stanzaID": earlier.id,
                "participant": OWN_PHONE,
                "quotedMessage": {"conversation": earlier.text},
            }
        if said.unknown_kind:
            return {"pollCreationMessageV3": {"name": "Lunch?"}}
        if said.voice:
            return {"audioMessage": self._medium(said.voice, "audio/ogg; codecs=opus") | {"PTT": True}}
        if said.image:
            return {
                "imageMessage": self._medium(said.image, "image/png")
                | {"caption": text, "contextInfo": context}
            }
        if said.file:
            return {"documentMessage": self._medium(said.file[1], "text/csv") | {"fileName": said.file[0]}}
        return (
            {"extendedTextMessage": {"text": text, "contextInfo": context}}
            if context
            else {"conversation": text}
        )

    def send_event(self, said, content=None, age=0, **source):
        """Groups name people by LID, and private chats by number."""
        sender = jid(LIDS[said.sender], "lid") if said.group else jid(NUMBERS[said.sender], "s.whatsapp.net")
        usual = {"Chat": jid(said.group, "g.us") if said.group else sender, "Sender": sender | {"Device": 3}}
        info = {"ID": said.id, "Pushname": said.sender.title(), "Timestamp": int((time.time() - age) * 1000)}
        message = (self._content(said) if content is None else content) | {"messageContextInfo": {}}
        self.latest[said.chat] = said.id
        self.run(self.emit("MessageEv", Info=info | {"MessageSource": usual | source}, Message=message))

    def push(self, said):
        handled = self.handled
        self.send_event(said)
        eventually(lambda: self.handled > handled)
        chat = f"{said.group}@g.us" if said.group else f"{LIDS[said.sender]}@lid"
        self.confirm_stored(said, f"{chat} {said.id}")

    def push_garbage(self):
        self.run(self.emit("MessageEv"))
        self.run(self._write(17, base64.b64encode(b"\xff not a protobuf").decode()))
        self.run(self._write(999, ""))

    async def _answer(self, request):
        fields = json.loads(await request.read())
        if request.path == "/download":
            await self.download_turn()
        try:
            return web.json_response({"result": getattr(self, f"_on_{request.path[1:]}")(**fields)})
        except LookupError as error:
            return web.json_response({"error": error.args[0]})

    def _on_handled(self):
        self.handled += 1

    def _on_other(self, user):
        name = NAMES[user]
        return (NUMBERS[name], "s.whatsapp.net") if user == LIDS[name] else (LIDS[name], "lid")

    def _on_typing(self, to):
        self.reactions.append(self.latest[NAMES.get(to, to)])

    def _on_upload(self, data):
        return self._medium(base64.b64decode(data), "")["directPath"]

    def _on_download(self, path):
        return base64.b64encode(self.media[path]).decode()

    def _on_pair(self, phone):
        self.paired_phones.append(phone)
        return "ABCD-1234"

    def _on_logout(self):
        self.linked = False

    def _on_send(self, to, message):
        from neonize.proto.waE2E.WAWebProtobufsE2E_pb2 import Message

        if self.failures:
            raise LookupError(FAILURES[self.failures.popleft()])
        ((field, content),) = Message.FromString(base64.b64decode(message)).ListFields()
        shown = Shown(NAMES.get(to, to), raw=content)
        if field.name == "conversation":
            shown.text = content
        else:
            shown.file = getattr(content, "fileName", ""), self.media[content.directPath]
            shown.is_image = field.name == "imageMessage"
        self.shown.append(shown)
        return shown.id
