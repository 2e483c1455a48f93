"""A conversation with the emulator, kept as the turn loop would keep it."""

import json

import pytest

from agents.transcript import Entry, calls_of, result_part, text_of, text_part
from agents.wires.client import complete
from agents.wires.presets import PRESETS
from agents.wires.types import Endpoint, ModelError, Request, Target

ADD = {
    "name": "add",
    "description": "Adds.",
    "parameters": {"type": "object", "properties": {"a": {"type": "integer"}, "note": {"type": "string"}}},
}
SAME_VENDOR = {
    "ark-coding": "ark",
    "byteplus": "ark",
    "zhipu-coding": "zhipu",
    "zai": "zhipu",
    "kimi-coding": "moonshot",
    "azure": "openai",
}
PICTURE = {"type": "image", "media_type": "image/png", "data": "aGVsbG8="}


def user(text, *more):
    return Entry("user", [text_part(text), *more])


def chunk(delta=None, finish=None):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


class Talk:
    def __init__(self, provider):
        self.provider = provider
        self.request = Request("Be brief.", [user("Hi")], [ADD], epoch="1")
        self.events = []
        self.fallbacks = []
        self.use()

    def use(self, preset="custom-openai", *, model="", wire="", vision=True, **settings):
        row = PRESETS[preset]
        settings = {"base_url": self.provider.url, "api_key": self.provider.key, **settings}
        endpoint = Endpoint("lab", preset, wire or row.wire, **settings)
        self.target = Target(endpoint, model or row.default_model or "big", vision=vision)

    def use_vendor(self, preset, **settings):
        self.provider.dialect = SAME_VENDOR.get(preset, preset)
        self.use(preset, **settings)

    async def step(self, *script):
        self.provider.script(*script)
        self.events.clear()
        reply = await complete([self.target, *self.fallbacks], self.request, self.events.append)
        # Stored as jsonb would store it: keys reordered, and only what UTF-8 can hold.
        stored = json.dumps(
            [reply.entry.parts, reply.entry.replay], sort_keys=True, ensure_ascii=False
        ).encode()
        assert b"\\u0000" not in stored.replace(b"\\\\", b"")
        self.request.entries.append(Entry("assistant", *json.loads(stored)))
        self.calls, self.text = calls_of(reply.entry.parts), text_of(reply.entry.parts)
        self.thinking = "".join(part["text"] for part in reply.entry.parts if part["type"] == "thinking")
        self.request.entries += [Entry("tool", [result_part(call, "done")]) for call in self.calls]
        return reply

    async def failure(self, *script):
        with pytest.raises(ModelError) as caught:
            await self.step(*script)
        return caught.value

    def shown(self, kind="delta"):
        """What a screen that obeys `reset` would hold."""
        text = ""
        for event in self.events:
            text = "" if event["type"] == "reset" else text + (event["text"] if event["type"] == kind else "")
        return text

    @property
    def sent(self):
        return self.provider.requests[-1]

    @property
    def rejections(self):
        return [request.rejection for request in self.provider.requests if request.rejection]
