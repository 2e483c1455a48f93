"""Following a turn, and answering in OpenAI's format."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import orjson
from channels.layers import get_channel_layer
from django.db.models import Sum
from django.utils.translation import gettext as _

from agents import live
from agents.errors import Refused
from agents.models import Person, Role, Turn
from agents.transcript import calls_of
from agents.turns import lifecycle
from bots.completions.request import ChatRequest, start
from tools import runtime
from tools.runtime import db

POLL_SECONDS = 5  # only matters when the channel layer has lost the ending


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
    turn = Turn.objects.get(pk=turn_id)
    if turn.active:
        return None
    if turn.state != Turn.State.DONE:
        raise Refused(turn.error or _("Stopped."), 502)
    message = turn.messages.filter(role=Role.ASSISTANT).latest("position")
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
    cut_short = turn.messages.filter(role=Role.NOTICE, position__gt=message.position).exists()
    used = turn.model_calls.aggregate(
        **{name: Sum(f"{name}_tokens") for name in ("input", "output", "cached")}
    )
    usage = {
        "prompt_tokens": used["input"],
        "completion_tokens": used["output"],
        "total_tokens": used["input"] + used["output"],
        "prompt_tokens_details": {"cached_tokens": used["cached"]},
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
        self._layer = get_channel_layer()

    async def begin(self, person: Person) -> None:
        self._channel = await self._layer.new_channel()
        await self._layer.group_add(live.conversation_group(self._id), self._channel)
        try:
            self._turn = await db(start, person, self._request, self._id)
        except BaseException:
            await self._leave()
            raise

    async def _leave(self) -> None:
        await self._layer.group_discard(live.conversation_group(self._id), self._channel)

    async def _follow(self) -> AsyncIterator[dict[str, Any] | Answer]:
        answer = None
        receiving = asyncio.ensure_future(self._layer.receive(self._channel))
        try:
            while answer is None:
                event = {"type": "quiet"}
                if (await asyncio.wait([receiving], timeout=POLL_SECONDS))[0]:
                    event = receiving.result().get("event", event)
                    receiving = asyncio.ensure_future(self._layer.receive(self._channel))
                if event["type"] in ("done", "error", "quiet"):
                    answer = await db(_answer, self._turn.pk)
                yield answer or event
        finally:
            receiving.cancel()
            runtime.spawn(self._leave())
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
        yield self._delta({"role": "assistant", "content": ""})
        text = Unrepeated()
        try:
            async for item in self._follow():
                match item:
                    case {"type": "delta", "text": more}:
                        yield self._delta({"content": text.add(more)})
                    case {"type": "reasoning", "text": more}:
                        yield self._delta({"reasoning_content": more})
                    case {"type": "reset"}:
                        text.restart()
                    case {"type": "tool_call"}:
                        yield self._delta({"content": "\n\n"}) if text.sent else b""
                        text = Unrepeated()
                    case {"type": "quiet"}:
                        yield b": working\n\n"
                    case Answer():
                        text.restart()
                        yield self._ending(item, text.add(item.text))
        except Refused as refusal:
            yield _frame(error_body(str(refusal), refusal.status))
        yield b"data: [DONE]\n\n"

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
