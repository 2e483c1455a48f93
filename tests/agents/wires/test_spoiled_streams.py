import json
import random
from dataclasses import astuple

from agents.wires.types import ModelError
from tests.agents.wires.talk import user
from tests.support.emulator import Call, Raw, Say
from tests.support.emulator.server import WIRES
from tests.support.mangling import mangled

GOOD = Say("Two words", [Call("add", {"a": 1})], thinking="Hm")


async def test_any_stream_gives_a_reply_that_can_be_stored_or_a_model_error(talk, wire):
    await talk.step(GOOD)
    events = [event for event in WIRES[wire].stream(GOOD, talk.sent, "") if isinstance(event, dict)]
    replies = 0
    for seed in range(100):
        stream = [f"data: {json.dumps(event)}\n\n" for event in mangled(events, random.Random(seed))]
        talk.provider.respond = lambda request, stream=stream: Raw(["".join(stream).encode()])
        talk.request.entries = [user("Hi")]
        try:
            reply = await talk.step()
        except ModelError:
            continue
        replies += 1
        assert all(isinstance(count, int) and 0 <= count < 2**31 for count in astuple(reply.usage)), seed
        assert all(isinstance(call["id"], str) and isinstance(call["name"], str) for call in talk.calls), seed
        assert all(isinstance(call["arguments"], dict) for call in talk.calls), seed
    assert replies
