"""One request to one target, streamed into a draft."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any

from agents.events import Emit
from agents.transcript import Entry
from agents.wires import chat, messages, responses
from agents.wires.connections import connect, parse_body
from agents.wires.draft import Draft
from agents.wires.errors import Fault
from agents.wires.jsontext import dumps
from agents.wires.plan import Plan
from agents.wires.sse import EventDecoder
from agents.wires.types import Failure

MAX_STREAM_BYTES = 128 * 2**20
LINGER_SECONDS = 0.5  # how long to wait for a finished stream to close, so that its connection can be reused
_WIRES = {"chat": chat, "responses": responses, "anthropic": messages}


class Exchange:
    def __init__(self, plan: Plan, emit: Emit) -> None:
        wire, prompt = _WIRES[plan.wire], plan.prompt()
        plan.body = _merged(wire.write(prompt), plan.target.endpoint.body)
        self.draft: Draft = wire.Reader(emit, plan.quirks, prompt.toolset)
        self._plan = plan
        self._path: str = wire.PATH
        self._decoder = EventDecoder()

    async def run(self) -> None:
        plan = self._plan
        connection = await connect(plan.target.endpoint, plan.root, plan.quirks.anthropic_version)
        try:
            async with asyncio.timeout(plan.quirks.stall_seconds) as deadline:
                response = await connection.post(self._path, dumps(plan.body))
                try:
                    async with aclosing(response.aiter_bytes()) as chunks:
                        await self._read_stream(chunks, deadline)
                finally:
                    await response.aclose()
        except TimeoutError:
            self._unless_complete(f"The provider sent nothing for {plan.quirks.stall_seconds:g} seconds.")
        except connection.read_errors:
            self._unless_complete("The connection broke during the answer.")

    def finish(self) -> Entry:
        return self._guarded(self.draft.finish, self._plan.request.entries)

    def _unless_complete(self, trouble: str) -> None:
        if not self.draft.ending:
            raise Fault(trouble, kind=Failure.SERVER) from None

    async def _read_stream(self, chunks: AsyncGenerator[bytes], deadline: asyncio.Timeout) -> None:
        draft, decoder = self.draft, self._decoder
        now, patience = asyncio.get_running_loop().time, self._plan.quirks.stall_seconds
        received, extend_at = 0, now() + patience / 20
        async for chunk in chunks:
            received += len(chunk)
            if received > MAX_STREAM_BYTES:
                raise Fault("The answer is endless.", kind=Failure.SERVER, final=True)
            events = self._guarded(self._read_chunk, chunk)
            if decoder.done or draft.closed:
                deadline.reschedule(now() + LINGER_SECONDS)
            elif events and now() > extend_at:  # comments that keep the line open are not progress
                extend_at = now() + patience / 20
                deadline.reschedule(now() + patience)
        self._guarded(self._read_chunk, b"\n\n")
        if not decoder.streamed:
            self._guarded(self._read_plain_body, decoder.plain_body)

    def _read_chunk(self, chunk: bytes) -> bool:
        events = self._decoder.feed(chunk)
        self.draft.read(events)
        self.draft.flush()
        return bool(events)

    def _read_plain_body(self, content: bytes) -> bool:
        body = parse_body(content)
        if isinstance(body, dict):
            self.draft.read_whole(body)
        elif content.strip():
            raise Fault(body, kind=Failure.NOT_FOUND if isinstance(body, str) else None)
        return True

    @staticmethod
    def _guarded[T](read: Callable[[Any], T], data: Any) -> T:
        try:
            return read(data)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Fault(f"The answer is malformed ({type(error).__name__}).", kind=Failure.SERVER) from error


def _merged(body: dict[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Lays the admin's extra body over ours. A null removes a field."""
    for name, value in extra.items():
        if value is None:
            body.pop(name, None)
        elif isinstance(value, Mapping) and isinstance(body.get(name), dict):
            body[name] = _merged(body[name], value)
        else:
            body[name] = value
    return body
