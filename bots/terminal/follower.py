"""Following one conversation. Stored messages are what is shown; the socket adds live text, and says when to look."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass

import aiohttp

from bots.terminal.client import Client, Json

PAGE = 200
QUIET_SECONDS = 3  # events can be lost, so a busy conversation is looked at this often anyway


@dataclass(frozen=True)
class Stored:
    message: Json


@dataclass(frozen=True)
class Writing:
    text: str  # all of the current step so far


@dataclass(frozen=True)
class Settled:
    """Everything stored has been given, and `state`, `mode` and `approvals` are current."""


@dataclass(frozen=True)
class CommandEnded:
    leads_to: str  # another conversation, after /new, /resume or /fork


Update = Stored | Writing | Settled | CommandEnded


def calls_in(message: Json) -> list[Json]:
    return [part for part in message["parts"] if part["type"] == "tool_call"]


class Follower:
    def __init__(self, client: Client, conversation: str, *, replay: int = 0) -> None:
        """`replay` is how many earlier messages to give first."""
        self._client, self.conversation = client, conversation
        self.state, self.mode, self.bot = "idle", "", ""
        self.approvals: dict[int, Json] = {}
        self.command_failed = False
        self._replay, self._offset = replay, -1
        self._inbox: asyncio.Queue[Json] = asyncio.Queue()
        self._text, self._number = "", 0
        self._ended: set[int] = set()
        # A stored step can be read before its live text has arrived. Until its calls are heard of, that text is old.
        self._shown_early: set[str] = set()
        self._heard_early: set[str] = set()
        self._gap_in: int | None = None  # the turn whose live text has a gap

    def expect(self) -> None:
        """Something has been sent, so the conversation counts as busy until the server says otherwise."""
        self.state = "queued"

    def look(self) -> None:
        self._inbox.put_nowait({"type": "look"})

    async def updates(self) -> AsyncGenerator[Update]:
        while True:
            socket = await self._client.listen(self.conversation)
            reader = asyncio.create_task(self._read(socket))
            try:
                for update in await self._refresh():
                    yield update
                self._shown_early.clear()
                self._heard_early.clear()
                self._text, self._number = "", 0  # the server repeats the current step to a new listener
                while (event := await self._next())["type"] != "closed":
                    for update in await self._take(event, socket):
                        yield update
            finally:
                reader.cancel()
                await socket.close()

    async def _read(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        async for frame in socket:
            if frame.type is aiohttp.WSMsgType.TEXT:
                self._inbox.put_nowait(frame.json())
        self._inbox.put_nowait({"type": "closed"})

    async def _next(self) -> Json:
        try:
            async with asyncio.timeout(None if self.state == "idle" else QUIET_SECONDS):
                return await self._inbox.get()
        except TimeoutError:
            return {"type": "look"}

    async def _take(self, event: Json, socket: aiohttp.ClientWebSocketResponse) -> list[Update]:
        kind, number = event["type"], event.get("seq", self._number)
        missed, self._number = number > self._number + 1, number
        if kind in ("delta", "reasoning", "reset"):
            if missed and kind != "reset":
                with suppress(ConnectionError):
                    await socket.send_json({"type": "repeat"})
            if kind == "reset":
                self._gap_in = None
            elif missed or self._gap_in == event["turn"]:  # nothing fits until the step is repeated
                self._gap_in = event["turn"]
                return []
            if kind == "reasoning" or self._shown_early or event["turn"] in self._ended:
                return []
            self.state = "running"
            self._text = self._text + event["text"] if kind == "delta" else ""
            return [Writing(self._text)]
        if kind == "tool_call":
            self._gap_in = None
            _pair(event["id"], self._shown_early, self._heard_early)
        elif kind == "decided":
            self.approvals.pop(event["id"], None)
        elif kind == "error" and event.get("command"):
            self.command_failed = True
        updates = await self._refresh()
        if event.get("command"):
            return [*updates, CommandEnded(event.get("conversation", ""))]
        if kind in ("done", "error"):
            self._shown_early.clear()
        return updates

    async def _refresh(self) -> list[Update]:
        first, updates = self._offset < 0, list[Update]()
        while True:
            offset = -max(self._replay, 1) if first else self._offset
            path = f"/conversations/{self.conversation}/messages?limit={PAGE}&offset={offset}"
            page = await self._client.request("GET", path)
            placed = [message for message in page["items"] if not message["queued"]]
            self._offset = (max(0, page["count"] + offset) if first else offset) + len(placed)
            if self._replay or not first:
                updates += map(self._note, placed)
            if len(placed) < PAGE:
                break
        self.state, self.mode, self.bot = (page["conversation"][key] for key in ("state", "mode", "bot"))
        if self.state == "idle" and self.approvals:  # a turn's ending closes its approvals without an event
            still_open = {item["id"] for item in (await self._client.request("GET", "/approvals"))["items"]}
            self.approvals = {key: value for key, value in self.approvals.items() if key in still_open}
        return [*updates, Settled()]

    def _note(self, message: Json) -> Stored:
        if (approval := message["approval_details"]) and approval["state"] == "pending":
            self.approvals[approval["id"]] = approval
        if message["turn"] and message["role"] in ("assistant", "notice"):
            self._text = ""
            for call in calls_in(message):
                _pair(call["id"], self._heard_early, self._shown_early)
            if not calls_in(message):
                self._ended.add(message["turn"])
        return Stored(message)


def _pair(call_id: str, waiting: set[str], alone: set[str]) -> None:
    if call_id in waiting:
        waiting.remove(call_id)
    else:
        alone.add(call_id)
