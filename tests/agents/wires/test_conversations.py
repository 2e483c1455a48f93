import pytest

from agents.wires.presets import PRESETS
from tests.agents.wires.talk import user
from tests.support.emulator import Call, Say


async def test_a_reply_streams_and_is_returned_whole(talk, wire):
    reply = await talk.step(Say("Hello there, 你好", thinking="Greet back", delay=0.002))

    assert (talk.text, talk.thinking) == ("Hello there, 你好", "Greet back")
    assert (talk.shown(), talk.shown("reasoning")) == (talk.text, talk.thinking)
    assert (talk.sent.system, talk.sent.last_user_text, talk.sent.tool_names) == ("Be brief.", "Hi", ["add"])
    assert 0 <= reply.first_token_ms < reply.total_ms
    assert not reply.truncated


@pytest.mark.parametrize("preset", PRESETS)
async def test_every_preset_completes_a_tool_loop_without_one_refusal(talk, preset):
    talk.use_vendor(preset)
    talk.request.temperature, talk.request.max_output_tokens, talk.request.reasoning_effort = (
        0.2,
        9000,
        "high",
    )
    calls = [Call("add", {"note": "二", "a": 1}), Call("add", {"a": 2})]

    reply = await talk.step(Say("On it.", calls, "Two sums", input_tokens=100, cached_tokens=60))
    assert [call["arguments"] for call in talk.calls] == [{"note": "二", "a": 1}, {"a": 2}]
    assert (talk.text, talk.thinking) == ("On it.", "Two sums")
    assert (reply.usage.input_tokens, reply.usage.cached_tokens, reply.usage.output_tokens) == (100, 60, 6)
    ids = [call["id"] for call in talk.calls]

    await talk.step(Say(calls=calls))
    assert talk.sent.tool_results == ["done", "done"]
    assert len({*ids, *(call["id"] for call in talk.calls)}) == 4

    talk.request.entries.append(user("And hurry"))
    await talk.step(Say("Three.", thinking="Done"))
    talk.request.entries.append(user("Thanks"))
    await talk.step()
    assert talk.text == "Echo: Thanks"
    assert talk.rejections == []
