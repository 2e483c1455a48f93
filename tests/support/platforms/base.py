"""What the contract suite asks of a platform's emulator. One instance is one bot account."""

import asyncio
import functools
import itertools
import threading
import time
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.waiting import eventually

_numbers = itertools.count(1)


def fresh(prefix):
    return f"{prefix}{next(_numbers)}"


@dataclass
class Said:
    """A message from a person. `sender` and `group` are short names, which the emulator turns into its own ids."""

    text: str = ""
    sender: str = "li"
    group: str = ""
    mention: bool = True  # in a group
    thread: str = ""
    quote: str = ""  # the text of someone's earlier message
    reply_to: Shown | None = None  # one of the bot's messages
    image: bytes = b""
    file: tuple[str, bytes] | None = None
    voice: bytes = b""
    transcript: str = ""  # of the voice, by the platform
    outsider: bool = False
    unknown_kind: bool = False  # a kind of message that no adapter knows
    id: str = field(default_factory=lambda: fresh("m"))
    acks: int = 0

    @property
    def chat(self):
        return self.group or self.sender


@dataclass
class Shown:
    """A message from the bot, as the chat shows it now."""

    chat: str  # the short name of the person or group
    text: str = ""
    file: tuple[str, bytes] | None = None
    is_image: bool = False
    buttons: dict = field(default_factory=dict)  # label: whatever the emulator needs to click it
    thread: str = ""
    streaming: bool = False  # its stream is still open
    updates: int = 0
    mentions_all: bool = False
    id: str = field(default_factory=lambda: fresh("sent"))
    raw: object = None


class Emulator:
    """A subclass fills in what raises NotImplementedError. A test that needs a missing ability is not generated."""

    platform = ""
    # groups, overhears (it delivers group messages without a mention), threads, quotes, replies (to the bot, without
    # a mention), images, files, voice, transcripts, outsiders, unknown kinds, sends images, sends files, buttons,
    # streaming, reactions, idempotent, socket, tokens, redelivers (what was not acknowledged)
    abilities = frozenset()
    streaming_settings = {}  # what switches streaming on
    wrong_settings = {}  # what makes the credentials wrong

    environment = {}  # what a server needs to reach it
    bot = None  # its row, when the server runs inside the test

    def __init__(self):
        self.shown = []
        self.reactions = []  # ids of the messages that got a reaction or a typing sign
        self.violations = []  # the bot broke a documented rule: any entry fails the test
        self.failures = (
            deque()
        )  # for the next sends: "busy", "throttled", "gone", or "lost" (sent, but unconfirmed)
        self.downloads_open = threading.Event()  # clear it to make downloads wait
        self.downloads_open.set()
        self.connections = 0  # how many there have been

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    @property
    def settings(self):
        """The bot's own keys in the apply file."""
        raise NotImplementedError

    @property
    def connected(self):
        """Whether a message pushed now would reach the bot."""
        raise NotImplementedError

    def set_up(self, run):
        """Whatever an admin must do once the bot is running. `run(*arguments)` runs a mozi command."""

    def sender_id(self, name):
        """What allow_from lists for this person."""
        raise NotImplementedError

    def push(self, said):
        """Deliver the message, and add to `said.acks` when it is acknowledged (or `confirm_stored`)."""
        raise NotImplementedError

    def push_garbage(self):
        """Deliver malformed frames and unknown events."""
        raise NotImplementedError

    def drop(self):
        """Close the connection (the ability "socket")."""
        raise NotImplementedError

    def expire_tokens(self):
        """Refuse the access tokens given so far (the ability "tokens")."""
        raise NotImplementedError

    def click(self, shown, label, sender):
        """Press a button, and return once the bot has acknowledged it (the ability "buttons")."""
        raise NotImplementedError

    def confirm_stored(self, said, external_id):
        """In place of an acknowledgement, on a platform that takes none."""
        if self.bot:
            eventually(lambda: self.bot.inbound.filter(external_id=external_id).exists())
        said.acks += 1

    def say(self, text="", **details):
        return self.deliver(Said(text, **details))

    def deliver(self, said):
        acks = said.acks
        eventually(lambda: self.connected)
        self.push(said)
        eventually(lambda: said.acks > acks)
        return said

    def texts(self, chat="li"):
        return [
            shown.text for shown in self.shown if shown.chat == chat and shown.text and not shown.streaming
        ]

    def wait_for(self, text, chat="li"):
        """The first finished message in the chat that holds this text."""

        def found():
            assert not self.violations
            return next(
                (s for s in self.shown if s.chat == chat and text in s.text and not s.streaming), None
            )

        return eventually(found)

    def ask(self, text, **details):
        """Say something, and return the text of the chat's next message."""
        chat = Said(text, **details).chat
        before = len(self.texts(chat))
        self.say(text, **details)
        return eventually(lambda: self.texts(chat)[before:])[0]

    def require(self, condition, rule):
        if not condition:
            self.violations.append(rule)
            raise web.HTTPBadRequest(text=rule)


@functools.cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="platform-emulators", daemon=True).start()
    return loop


class WebEmulator(Emulator):
    """One that serves HTTP, and perhaps a WebSocket, on a port of its own."""

    def __init__(self):
        super().__init__()
        self.sockets = []
        self.calls = []  # the path of every API request
        self.is_down = False  # every request gets a 503
        self._sent_at = {}
        self._transport = None

    def routes(self):
        raise NotImplementedError

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, _loop()).result(30)

    def __enter__(self):
        self.run(self._start())
        return self

    def __exit__(self, *exception):
        self.downloads_open.set()
        self.run(self._runner.cleanup())

    async def _start(self):
        @web.middleware
        async def record(request, handler):
            if request.headers.get("Upgrade", "").lower() != "websocket":
                self.calls.append(request.path)
            if self.is_down:
                return web.Response(status=503)
            self.require(
                request.match_info.http_exception is None, f"no such API: {request.method} {request.path}"
            )
            return await handler(request)

        app = web.Application(client_max_size=64 * 2**20, middlewares=[record])
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    @property
    def connected(self):
        return bool(self.sockets)

    async def serve_socket(self, request, on_frame):
        """Accept a WebSocket, and await `on_frame(socket, data)` for each of its frames."""
        socket = web.WebSocketResponse(max_msg_size=0)
        await socket.prepare(request)
        self._transport = request.transport
        self.sockets.append(socket)
        self.connections += 1
        try:
            async for frame in socket:
                await on_frame(socket, frame.data)
        finally:
            if socket in self.sockets:
                self.sockets.remove(socket)
        return socket

    def send_frame(self, data):
        socket = self.sockets[-1]
        self.run(socket.send_bytes(data) if isinstance(data, bytes) else socket.send_str(data))

    def drop(self):
        self.run(self.sockets.pop().close(code=1011))

    def go_silent(self):
        """Leave the connection open, and answer nothing on it."""
        _loop().call_soon_threadsafe(self._transport.pause_reading)

    async def download_turn(self):
        while not self.downloads_open.is_set():
            await asyncio.sleep(0.02)

    def too_fast(self, key, count, seconds):
        """Count one message, unless `count` have already been sent under this key within `seconds`."""
        times, now = self._sent_at.setdefault(key, []), time.monotonic()
        if len(times) >= count and now - times[-count] < seconds:
            return True
        times.append(now)
        return False
