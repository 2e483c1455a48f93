"""What is sent back: repaired history, replayed thinking and images."""

import random
from dataclasses import replace

import pytest

from agents.transcript import Entry, context_part, result_part, text_part
from agents.wires.history import NO_IMAGE, NO_RESULT
from tests.agents.wires.talk import PICTURE, chunk, user
from tests.support.emulator import Call, Fail, Raw, Say

THINKS = Say("Adding.", [Call("add", {"note": "z", "a": 1})], thinking="Private thought")


def call(call_id, name="add"):
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": {}}


def random_entry(rng):
    some_call = call(rng.choice(["a", "b", "", "functions.add:0", "x" * 80]), rng.choice(["add", "fs.read"]))
    some_text = text_part(rng.choice(["", " ", "words"]))
    role = rng.choice(["user", "assistant", "tool"])
    if role == "tool":
        return Entry(role, [result_part(some_call, some_text["text"], is_error=rng.random() < 0.5), PICTURE])
    extras = [PICTURE] if role == "user" else [some_call, some_call, {"type": "thinking", "text": "Hm"}]
    return Entry(role, rng.sample([some_text, *extras], rng.randint(0, len(extras))))


@pytest.mark.parametrize("preset", ["deepseek", "mistral", "gemini", "openai", "anthropic"])
async def test_no_history_is_unanswerable(talk, preset):
    talk.use_vendor(preset, vision=preset != "deepseek")
    rng = random.Random(7)
    for _ in range(40):
        talk.request.entries = [random_entry(rng) for _ in range(rng.randint(0, 9))]
        await talk.step(Say("Fine"))
    assert (len(talk.provider.requests), talk.rejections) == (40, [])


async def test_results_are_put_straight_after_their_calls(talk, wire):
    talk.request.entries += [
        Entry("assistant", [call("late"), call("lost")]),
        user("Hurry", context_part("It is noon.")),
        Entry("tool", [result_part(call("late"), "42")]),
        Entry("tool", [result_part(call("stray"), "43")]),
    ]
    await talk.step()
    assert talk.sent.tool_results == ["42", NO_RESULT]
    assert talk.sent.last_user_text == "Hurry\n\nIt is noon.\n\n[An earlier result of the tool add]\n43"


@pytest.mark.parametrize("preset", ["deepseek", "openrouter", "openai", "anthropic"])
@pytest.mark.parametrize("change", ["nothing", "epoch", "model"])
async def test_thinking_is_replayed_only_to_the_same_model_in_the_same_epoch(talk, preset, change):
    talk.use_vendor(preset)
    await talk.step(THINKS)
    if change == "epoch":
        talk.request.epoch, talk.request.system = "2", "Be thorough."
    elif change == "model":
        talk.target = replace(talk.target, model=talk.target.model + "-next")
    await talk.step()

    assert (b"Private thought" in talk.sent.raw) == (change == "nothing")
    assert talk.rejections == []


async def test_rejected_thinking_is_dropped_once_and_for_all(talk):
    talk.use_vendor("anthropic")
    await talk.step(THINKS)
    talk.request.system = "Changed without a new epoch."
    await talk.step(replace(THINKS, thinking="Later thought"))
    await talk.step()

    assert talk.rejections == ["This block is bound to a different conversation."]
    assert b"Later thought" in talk.sent.raw


async def test_empty_and_redacted_thinking_go_back_in_order(talk):
    talk.use("anthropic")
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "s"},
        {"type": "text", "text": "One"},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "text", "text": "Two"},
    ]
    starts = [{"type": "content_block_start", "index": i, "content_block": b} for i, b in enumerate(blocks)]
    await talk.step(Raw([*starts, {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}]))
    assert talk.text == "One\n\nTwo"
    await talk.step()
    assert talk.provider.requests[1].body["messages"][1]["content"] == blocks


async def test_responses_items_go_back_with_their_phase(talk):
    talk.use_vendor("openai")
    await talk.step(THINKS)
    await talk.step()
    _, reasoning, message, function_call, _ = talk.sent.body["input"]
    assert (message["phase"], function_call["arguments"]) == ("commentary", THINKS.calls[0].json)
    assert reasoning["encrypted_content"]
    assert talk.sent.body["store"] is False


async def test_gemini_gets_its_signature_back_even_if_it_came_first(talk):
    talk.use("gemini")
    extra = {"google": {"thought_signature": "signed"}}
    calls = [{"function": {"name": "add", "arguments": "{}"}}] * 2
    await talk.step(
        Raw([chunk({"tool_calls": [{"extra_content": extra}]}), chunk({"tool_calls": calls}, "stop")])
    )
    await talk.step()
    assert [sent.get("extra_content") for sent in talk.sent.body["messages"][2]["tool_calls"]] == [
        extra,
        None,
    ]


@pytest.mark.parametrize("split", [True, False])
async def test_minimax_thinking_is_separated_on_the_chat_wire(talk, split):
    talk.use_vendor("minimax", wire="chat", quirks={"reasoning_split": split})
    await talk.step(THINKS)
    assert (talk.thinking, talk.text) == ("Private thought", "Adding.")
    await talk.step()
    assert ("reasoning_details" in talk.sent.body["messages"][2]) == split


async def test_claude_is_asked_to_cache_the_system_prompt_and_the_latest_messages(talk):
    talk.use_vendor("anthropic")
    for _ in range(4):
        await talk.step(THINKS)
    marked = ["cache_control" in message["content"][-1] for message in talk.sent.body["messages"]]
    assert marked == [False, False, False, False, True, False, True]
    assert "cache_control" in talk.sent.body["system"][0]


@pytest.mark.parametrize(
    ("model", "expected"), [("anthropic/claude-sonnet-5.6", [0, 5, 7]), ("z-ai/glm", [])]
)
async def test_through_openrouter_only_claude_gets_cache_markers(talk, model, expected):
    talk.use_vendor("openrouter", model=model)
    for _ in range(4):
        await talk.step(THINKS)
    messages = talk.sent.body["messages"]
    assert [n for n, message in enumerate(messages) if "cache_control" in str(message)] == expected
    assert (talk.sent.system, talk.sent.tool_results, talk.rejections) == ("Be brief.", ["done"], [])


@pytest.mark.parametrize("vision", [True, False])
async def test_images_from_people_and_tools(talk, wire, vision):
    talk.use(wire=wire, vision=vision)
    failed = result_part(call("a"), "Failed", is_error=True)
    talk.request.entries = [
        user("See", PICTURE),
        Entry("assistant", [call("a")]),
        Entry("tool", [failed, PICTURE]),
    ]
    await talk.step()
    assert (talk.sent.image_count, talk.sent.raw.count(NO_IMAGE.encode())) == ((2, 0) if vision else (0, 2))


async def test_refused_images_are_dropped_oldest_first(talk, wire):
    talk.request.entries = [user("One", PICTURE), user("Two", PICTURE)]
    talk.provider.respond = lambda request: Fail(400) if request.image_count else Say("I cannot see them")
    await talk.step()
    assert [request.image_count for request in talk.provider.requests] == [2, 1, 0]
