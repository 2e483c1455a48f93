"""The emulator's HTTP server, on a thread of its own."""

import asyncio
import json
import threading
from collections import deque
from http.client import responses as status_phrases

from aiohttp import web

from tests.support.emulator import chat, messages, responses
from tests.support.emulator.received import Received
from tests.support.emulator.steps import Fail, Raw, Rejection, Say, Token, require

ROUTES = {"/chat/completions": "chat", "/responses": "responses", "/messages": "anthropic"}
WIRES = {"chat": chat, "responses": responses, "anthropic": messages}


def echo(request):
    return Say("Echo: " + request.last_user_text)


class ModelEmulator:
    """`dialect` is a preset's id: it adds that vendor's own demands and stream shapes to the common ones."""

    def __init__(self, dialect="", *, prefix="/v1", port=0):
        self.dialect = dialect
        self.prefix = prefix
        self.port = port
        self.key = "sk-emulator-5f0c1d7e9a"
        self.models = ["big", "small"]
        self.routes = dict(ROUTES)
        self.respond = echo
        self.requests = []
        self._steps = deque()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{self.prefix}"

    def script(self, *steps):
        self._steps.extend(steps)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="model-emulator", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=64 * 2**20)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=2048).start()
        self.port = self._runner.addresses[0][1]

    async def _handle(self, http):
        route = http.path.removeprefix(self.prefix) if http.path.startswith(self.prefix) else ""
        authorised = http.headers.get("authorization") == f"Bearer {self.key}"
        if (http.method, route) == ("GET", "/models"):
            if not authorised:
                return self._failure(chat, Rejection("Incorrect API key provided.", 401, "invalid_api_key"))
            return web.json_response({"object": "list", "data": [{"id": name} for name in self.models]})
        if http.method != "POST" or route not in self.routes:
            return web.Response(status=404, text="404 page not found")
        raw, wire = await http.read(), WIRES[self.routes[route]]
        headers = {name.lower(): value for name, value in http.headers.items()}
        request = Received(self.routes[route], http.path_qs, headers, raw, json.loads(raw))
        self.requests.append(request)
        try:
            sent = headers.get("authorization", "").removeprefix("Bearer ")
            require(authorised, f"Incorrect API key provided: {sent}", status=401, code="invalid_api_key")
            require(http.content_type == "application/json", "The body must be JSON.", status=415)
            require(request.body.get("stream") is True, "This emulator only streams.")
            require(None not in request.body.values(), "A parameter is null.")
            wire.check(request, self.dialect)
        except Rejection as rejection:
            request.rejection = rejection.message
            return self._failure(wire, rejection)
        step = self._steps.popleft() if self._steps else self.respond(request)
        if isinstance(step, Fail):
            return self._scripted_failure(wire, step)
        try:
            return await (self._raw(http, step) if isinstance(step, Raw) else self._say(http, step, request))
        except asyncio.CancelledError:
            request.abandoned = True
            raise
        except ConnectionError:
            request.abandoned = True
            return web.Response()

    def _failure(self, wire, rejection, headers=None):
        body = wire.error(rejection.message, rejection.status, rejection.code, self.dialect)
        return web.json_response(body, status=rejection.status, headers=headers)

    def _scripted_failure(self, wire, step):
        if step.body is None:
            return self._failure(
                wire, Rejection(status_phrases.get(step.status, "Error"), step.status), step.headers
            )
        if isinstance(step.body, str):
            return web.Response(status=step.status, text=step.body, headers=step.headers)
        return web.json_response(step.body, status=step.status, headers=step.headers)

    async def _say(self, http, say, request):
        events = list(WIRES[request.wire].stream(say, request, self.dialect))
        half = (sum(isinstance(event, Token) for event in events) + 1) // 2
        response = await _begin(http, "text/event-stream")
        await asyncio.sleep(say.wait)
        sent = 0
        for event in events:
            while say.hold and sent == half and not say.hold.is_set():
                await asyncio.sleep(0.005)
            if isinstance(event, Token):
                if sent and say.delay:
                    await asyncio.sleep(say.delay)
                sent += 1
            await response.write(_encode(event, named=request.wire != "chat"))
        if say.ending == "dropped":
            await asyncio.sleep(0.02)  # lets the client read what was sent
            http.transport.abort()
        return response

    async def _raw(self, http, step):
        response = await _begin(http, step.content_type)
        for chunk in step.chunks:
            await response.write(_encode(chunk, named=False))
            await asyncio.sleep(step.delay)
        if step.stay_open:
            await asyncio.Event().wait()
        return response


async def _begin(http, content_type):
    response = web.StreamResponse(headers={"Content-Type": content_type})
    await response.prepare(http)
    return response


def _encode(event, *, named):
    if isinstance(event, bytes):
        return event
    name = f"event: {event['type']}\n" if named else ""
    return f"{name}data: {json.dumps(event, separators=(',', ':'))}\n\n".encode()
