"""Following a turn, and answering in OpenAI's format."""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass
from typing import Any

import orjson
from channels.layers import get_channel_layer
from django.utils.translation import gettext as _

from agents import live
from agents.errors import Refused
from agents.hooks import hooks
from agents.models import Message, Person, Role, Turn
from agents.transcript import calls_of
from agents.turns import lifecycle
from bots import signals
from bots.completions.request import ChatRequest, start
from tools import rows, runtime
from tools.runtime import db

POLL_SECONDS = 5  # only matters when the channel layer has lost the ending
_QUIET: dict[str, Any] = {"type": "quiet"}
_ENDINGS = ("done", "error")
_DONE = b"data: [DONE]\n\n"

_TURN = rows.Select(Turn, "id = %s")
_LAST_SAID = rows.Select(Message, "turn_id = %s AND role IN ('assistant', 'notice') ORDER BY position DESC")
_USED = (
    "SELECT COALESCE(SUM(input_tokens), 0), COALESCE(SUM(output_tokens), 0), COALESCE(SUM(cached_tokens), 0) "
    "FROM agents_modelcall WHERE turn_id = %s"
)


def error_body(text: str, status: int) -> dict[str, Any]:
    kinds = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
    kind = kinds.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return {"error": {"message": text, "type": kind, "param": None, "code": None}}


@dataclass
class Answer:
    text: str
    thinking: str
    calls: list[dict[str, Any]]
    finish_reason: str
    usage: dict[str, Any]


def _answer(turn_id: int) -> Answer | None:
    if not (turn := _TURN.first(turn_id)):
        raise Refused(_("This conversation has been deleted."), 404)
    if turn.active:
        return None
    if turn.state != Turn.State.DONE:
        raise Refused(turn.error or _("Stopped."), 502)
    last = _LAST_SAID(turn_id)
    message = next(said for said in last if said.role == Role.ASSISTANT)
    own = {schema["name"] for schema in turn.options.get("client_tools", ())}
    calls = [
        {
            "id": c["id"],
            "type": "function",
            "function": {"name": c["name"], "arguments": orjson.dumps(c["arguments"]).decode()},
        }
        for c in calls_of(message.parts)
        if c["name"] in own
    ]
    cut_short = last[0] is not message  # a notice follows it
    [(sent, written, cached)] = rows.execute(_USED, turn_id)
    usage = {
        "prompt_tokens": sent,
        "completion_tokens": written,
        "total_tokens": sent + written,
        "prompt_tokens_details": {"cached_tokens": cached},
    }
    thinking = "".join(part["text"] for part in message.parts if part["type"] == "thinking")
    return Answer(
        message.text, thinking, calls, "tool_calls" if calls else "length" if cut_short else "stop", usage
    )


class Exchange:
    def __init__(self, request: ChatRequest) -> None:
        self._request = request
        self._id = uuid.uuid4()
        self._head = {"id": f"chatcmpl-{self._id.hex}", "created": int(time.time()), "model": request.model}
        self._events: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

    async def begin(self, person: Person) -> None:
        async with AsyncExitStack() as stack:
            channel = await stack.enter_async_context(signals.subscribed(live.conversation_group(self._id)))
            self._turn = await db(start, person, self._request, self._id)
            self._listening = asyncio.create_task(self._listen(channel, stack.pop_all()))

    async def _listen(self, channel: str, subscription: AsyncExitStack) -> None:
        """Apart from the client, whose slow reading would otherwise fill the channel and lose text."""
        async with subscription:
            while True:
                event = (await get_channel_layer().receive(channel)).get("event", _QUIET)
                self._events.put_nowait(event)
                if event["type"] in _ENDINGS:
                    self._stop_listening()

    def _stop_listening(self) -> None:
        if not self._listening.cancelling():
            self._listening.cancel()

    async def _follow(self) -> AsyncGenerator[dict[str, Any] | Answer]:
        answer = None
        try:
            yield {"type": "start"}
            while answer is None:
                event = _QUIET
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        event = await self._events.get()
                if event is _QUIET or event["type"] in _ENDINGS:
                    answer = await db(_answer, self._turn.pk)
                yield answer or event
        finally:
            self._stop_listening()
            if answer is None:  # the client has gone, so nobody would read the rest
                runtime.spawn(db(lifecycle.stop, self._id))

    async def whole(self) -> dict[str, Any]:
        [answer] = [item async for item in self._follow() if isinstance(item, Answer)]
        message: dict[str, Any] = {
            "role": "assistant",
            "content": answer.text or (None if answer.calls else ""),
        }
        message |= {
            key: value
            for key, value in (("tool_calls", answer.calls), ("reasoning_content", answer.thinking))
            if value
        }
        choice = {"index": 0, "message": message, "finish_reason": answer.finish_reason}
        return {**self._head, "object": "chat.completion", "choices": [choice], "usage": answer.usage}

    async def stream(self) -> AsyncIterator[bytes]:
        text = Unrepeated()
        # Where a plugin rewrites answers, live text would show what it removes, and could not be taken back.
        is_live = not hooks.before_sending.get_hookimpls()
        try:
            async with aclosing(self._follow()) as items:
                async for item in items:
                    match item:
                        case {"type": "start"}:
                            yield self._delta({"role": "assistant", "content": ""})
                        case {"type": "delta", "text": more} if is_live:
                            yield self._delta({"content": text.add(more)})
                        case {"type": "reasoning", "text": more}:
                            yield self._delta({"reasoning_content": more})
                        case {"type": "reset"}:
                            text.restart()
                        case {"type": "tool_call"} if text.sent:
                            yield self._delta({"content": "\n\n"})
                            text = Unrepeated()
                        case {"type": "quiet" | "delta"}:
                            yield b": working\n\n"
                        case Answer():
                            text.restart()
                            yield self._ending(item, text.add(item.text)) + _DONE
        except Refused as refusal:
            yield _frame(error_body(str(refusal), refusal.status)) + _DONE

    def _ending(self, answer: Answer, rest: str) -> bytes:
        frames = [self._delta({"content": rest})] if rest else []
        frames += [self._delta({"tool_calls": [{"index": n, **call}]}) for n, call in enumerate(answer.calls)]
        frames.append(self._delta({}, answer.finish_reason))
        if self._request.stream_options and self._request.stream_options.include_usage:
            frames.append(
                _frame(
                    {**self._head, "object": "chat.completion.chunk", "choices": [], "usage": answer.usage}
                )
            )
        return b"".join(frames)

    def _delta(self, delta: dict[str, Any], finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return _frame({**self._head, "object": "chat.completion.chunk", "choices": [choice]})


def _frame(body: dict[str, Any]) -> bytes:
    return b"data: " + orjson.dumps(body) + b"\n\n"


class Unrepeated:
    """This format cannot take text back. A retried step goes on only if it says the same again."""

    def __init__(self) -> None:
        self.sent = ""
        self._position = 0

    def restart(self) -> None:
        self._position = 0

    def add(self, text: str) -> str:
        known = self.sent[self._position : self._position + len(text)]
        if not text.startswith(known):
            raise Refused(
                _("The answer changed after part of it had been sent. Send the request again."), 502
            )
        self._position += len(text)
        self.sent += text[len(known) :]
        return text[len(known) :]
