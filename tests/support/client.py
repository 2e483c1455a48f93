"""A person, talking to a running server through its API and its socket."""

import json
from contextlib import ExitStack

import httpx2
from websockets.sync.client import connect

from tests.support.waiting import eventually


class User:
    def __init__(self, url, token, person=None):
        self.url, self.token, self.person = url, token, person
        self.headers = {"Authorization": f"Bearer {token}"}
        self.closing = ExitStack()
        self.http = self.closing.enter_context(
            httpx2.Client(base_url=url, headers=self.headers, timeout=30, verify=False)
        )

    def items(self, path, /, **query):
        return self.http.get(path, params={"limit": 1000, **query}).raise_for_status().json()["items"]

    def chat(self, bot="mozi", **details):
        created = self.http.post("/api/conversations", json={"bot": bot, **details}).raise_for_status()
        return Chat(self, created.json()["id"])


class Chat:
    def __init__(self, user, conversation_id):
        self.user, self.id, self.path = user, conversation_id, f"/api/conversations/{conversation_id}"
        self.events = []
        self._socket = None

    def connect(self):
        address = f"{self.user.url.replace('http', 'ws', 1)}/ws/conversations/{self.id}"
        self._socket = self.user.closing.enter_context(
            connect(
                address, additional_headers=self.user.headers, max_size=None, max_queue=None, close_timeout=1
            )
        )
        return self

    @property
    def socket(self):
        return self._socket or self.connect()._socket

    def send(self, text, **fields):
        self.socket.send(json.dumps({"type": "message", "text": text, **fields}))

    def stop(self):
        self.socket.send(json.dumps({"type": "stop"}))

    def until(self, *types):
        """Read events, keeping them in `events`, up to one of these types (by default an ending)."""
        while True:
            self.events.append(event := json.loads(self.socket.recv(timeout=30)))
            if event["type"] in (types or ("done", "error")):
                return event
            assert event["type"] != "error", event

    def ask(self, text, **fields):
        """Send over the socket, and return the answer's text."""
        self.send(text, **fields)
        return self.until("done")["text"]

    def post(self, text, **fields):
        return self.user.http.post(f"{self.path}/messages", json={"text": text, **fields})

    def upload(self, name, data):
        return self.user.http.post(f"{self.path}/attachments", files={"file": (name, data)})

    def messages(self, role=None):
        return [m for m in self.user.items(f"{self.path}/messages") if role in (None, m["role"])]

    def texts(self, role=None):
        return [m["text"] for m in self.messages(role) if m["text"]]

    def state(self):
        return self.user.http.get(self.path).json()["state"]

    def settle(self, state="idle"):
        eventually(lambda: self.state() == state)
