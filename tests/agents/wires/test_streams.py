"""Odd streams that real servers send."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.wires.markup import ThinkSplitter
from agents.wires.sse import EventDecoder
from agents.wires.types import Failure, Usage
from tests.agents.wires.talk import chunk, user
from tests.support.emulator import Call, Raw, Say

STOP = chunk({}, "stop")


def said(*pieces):
    return Raw([*(chunk({"content": piece}) for piece in pieces), STOP], delay=0.001)


def piece(arguments, name=None, **fields):
    return chunk({"tool_calls": [{**fields, "function": {"name": name, "arguments": arguments}}]})


CALL_STREAMS = {
    "no index or id": [piece('{"a":1}', "add"), piece('{"a":2}', "add")],
    "one index": [piece('{"a":1}', "add", index=0, id="x"), piece('{"a":2}', "add", index=0, id="y")],
    "one id": [piece('{"a":1}', "add", index=0, id="x"), piece('{"a":2}', "add", index=1, id="x")],
    "one index and id": [piece('{"a":1}', "add", index=0, id="x"), piece('{"a":2}', "add", index=0, id="x")],
    "interleaved": [
        piece('{"a"', "add", index=0, id="x"),
        piece('{"a"', "add", index=1, id="y"),
        piece(":1}", index=0, id=""),
        piece(":2}", index=1, id=""),
    ],
    "name repeated": [
        piece('{"a"', "add", index=0, id="x"),
        piece(":1}", "add", index=0, id="x"),
        piece('{"a":2}', "add", index=1, id="y"),
    ],
    "objects": [piece({"a": 1}, "add", index=0), piece({"a": 2}, "add", index=1)],
}


@pytest.mark.parametrize("shape", CALL_STREAMS)
async def test_parallel_calls_stay_apart(talk, shape):
    await talk.step(Raw([*CALL_STREAMS[shape], STOP]))

    assert [(call["name"], call["arguments"]) for call in talk.calls] == [
        ("add", {"a": 1}),
        ("add", {"a": 2}),
    ]
    assert talk.calls[0]["id"] != talk.calls[1]["id"]


async def test_a_repeated_id_is_replaced_however_random_it_looks(talk, wire):
    say = Say(calls=[Call("add", id="call_" + "k" * 24)], thinking="Hm")
    await talk.step(say)
    first = talk.calls[0]["id"]
    await talk.step(say)
    assert first == say.calls[0].id != talk.calls[0]["id"]
    await talk.step()
    assert talk.rejections == []


@pytest.mark.parametrize(
    ("sent", "arguments"),
    [("", {}), (None, {}), (json.dumps('{"a": 1}'), {"a": 1}), ('{"note": "x\ny"}', {"note": "x\ny"})],
)
async def test_loose_arguments_are_understood(talk, wire, sent, arguments):
    await talk.step(Say(calls=[Call("add", sent)]))

    assert talk.calls[0]["arguments"] == arguments
    assert "error" not in talk.calls[0]


@pytest.mark.parametrize(
    "sent", ['{"a": 1, "no', "[1]", '{"a": NaN}', '{"a":' * 300 + "1" + "}" * 300], ids=len
)
async def test_bad_arguments_are_an_error_and_the_conversation_goes_on(talk, wire, sent):
    await talk.step(Say(calls=[Call("add", sent)], thinking="Hm"))
    assert talk.calls[0]["arguments"] == {}
    assert "valid JSON object" in talk.calls[0]["error"]

    await talk.step()
    assert talk.rejections == []


async def test_no_call_of_a_reply_that_was_cut_off_may_run(talk, wire):
    reply = await talk.step(Say(calls=[Call("add", {"a": 1}), Call("add", '{"a": 2')], ending="length"))

    assert reply.truncated
    assert ["cut this reply off" in call["error"] for call in talk.calls] == [True, True]


async def test_text_that_was_cut_off_is_kept(talk, wire):
    reply = await talk.step(Say("Once upon", ending="length"))
    assert (talk.text, reply.truncated) == ("Once upon", True)


async def test_nul_and_half_an_emoji_never_reach_storage(talk, wire):
    await talk.step(Say("a\0b \ud83d c\ud83d", [Call("add", {"note\0": "x\0\udc00"})], thinking="t\0"))

    assert talk.text == talk.shown() == "a\ufffdb \ufffd c\ufffd"
    assert talk.calls[0]["arguments"] == {"note\ufffd": "x\ufffd\ufffd"}
    talk.request.entries.append(user("half \ud83d"))
    await talk.step()
    assert talk.text == "Echo: half \ufffd"


async def test_an_emoji_split_between_chunks_is_joined(talk):
    await talk.step(said("Hi \ud83d", "\ude00"))
    assert talk.text == talk.shown() == "Hi 😀"


async def test_framing_that_is_legal_but_rare(talk):
    chunks = [
        b'\xef\xbb\xbfdata:{"choices":[{"delta":{"content":"A"}}]}\r\n\r\n: keep-alive\r\n\r\ndata:\n\n',
        b'data: {"choices":\ndata: [{"delta":{"content":"B"}}]}\n\n',
        chunk(None),
        {"choices": [], "usage": {"prompt_tokens": 9, "prompt_tokens_details": {"cache_write_tokens": 4}}},
        b'data: {"choices":[{"finish_reason":"eos"}]}',
    ]
    reply = await talk.step(Raw(chunks, content_type="text/plain"))
    assert (talk.text, reply.usage) == ("AB", Usage(input_tokens=9, cache_write_tokens=4))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.text(max_size=8), min_size=1, max_size=5), st.integers(1, 30))
def test_events_do_not_depend_on_where_reads_end(texts, size):
    stream = "".join(f"data: {json.dumps([text], ensure_ascii=False)}\r\n\r\n" for text in texts).encode()
    decoder = EventDecoder()
    events = [event for at in range(0, len(stream), size) for event in decoder.feed(stream[at : at + size])]
    assert events == [[text] for text in texts]


async def test_tokens_that_arrive_together_are_emitted_together(talk):
    await talk.step(Raw([f"data: {json.dumps(chunk({'content': 'a'}))}\n\n".encode() * 50, STOP]))
    assert talk.events == [{"type": "delta", "text": "a" * 50}]


async def test_a_server_that_never_closes_does_not_hold_the_answer(talk):
    await talk.step(Raw([chunk({"content": "Hi"}, "stop"), b"data: [DONE]\n\n"], stay_open=True))
    assert talk.text == "Hi"


async def test_a_reply_that_ignores_streaming_is_read(talk, wire):
    call = {"id": "1", "function": {"name": "add", "arguments": '{"a": 1}'}}
    body = {
        "chat": {"choices": [{"message": {"content": "Hi", "tool_calls": [call]}}]},
        "responses": {
            "output": [
                {"type": "message", "content": [{"text": "Hi"}]},
                {"type": "function_call", **call["function"]},
            ]
        },
        "anthropic": {
            "content": [
                {"type": "text", "text": "Hi"},
                {"type": "tool_use", "name": "add", "input": {"a": 1}},
            ]
        },
    }[wire]
    await talk.step(Raw([json.dumps(body, indent=1).encode()], content_type="application/json"))
    assert (talk.shown(), talk.calls[0]["arguments"]) == ("Hi", {"a": 1})


@pytest.mark.parametrize("size", range(1, 12))
def test_think_tags_are_found_wherever_chunks_end(size):
    text, splitter = "\n<think>a < b</th?</think>\n\nYes <think>", ThinkSplitter()
    pairs = [splitter.split(text[at : at + size], last=False) for at in range(0, len(text), size)]
    assert ["".join(side) for side in zip(*pairs, strict=True)] == ["a < b</th?", "Yes <think>"]


@pytest.mark.parametrize(
    ("pieces", "thinking", "text"),
    [
        (["<thi", "nk>Hm</", "think>\nYes"], "Hm", "Yes"),
        (["Hm\n</thi", "nk>\n\nYes"], "Hm", "Yes"),
        (["<think>Never ", "closed"], "", "Never closed"),
        (["<", "th"], "", "<th"),
        (["Close it with </think> at the end."], "", "Close it with </think> at the end."),
        (["```\n</think>\n```"], "", "```\n</think>\n```"),
    ],
)
async def test_inline_thinking(talk, pieces, thinking, text):
    await talk.step(said(*pieces))
    assert (talk.thinking, talk.text) == (talk.shown("reasoning"), talk.shown()) == (thinking, text)


@pytest.mark.parametrize(
    "markup",
    [
        '{"name": "add", "arguments": {"a": 1, "note": "2"}}',
        "<function=add>\n<parameter=a>\n1\n</parameter>\n<parameter=note>\n2\n</parameter>\n</function>",
        "add\n<arg_key>a</arg_key>\n<arg_value>1</arg_value><arg_key>note</arg_key><arg_value>2</arg_value>",
    ],
)
async def test_a_call_written_as_text_becomes_a_call(talk, markup):
    await talk.step(said("Adding.\n<tool_", f"call>\n{markup}\n</tool_call>"))

    assert talk.text == talk.shown() == "Adding."
    assert [call["arguments"] for call in talk.calls] == [{"a": 1, "note": "2"}]


@pytest.mark.parametrize(
    "text",
    [
        '```\n<tool_call>{"name": "add"}</tool_call>',
        '<tool_call>{"name": "add"}</tool_call> is what the page says.',
        '<tool_call>{"name": "never_offered"}</tool_call>',
    ],
)
async def test_quoted_call_markup_stays_text(talk, text):
    await talk.step(said(text))
    assert (talk.text, talk.calls) == (text, [])


async def test_stepfun_may_leave_the_answer_in_its_reasoning(talk):
    talk.use_vendor("stepfun")
    await talk.step(Say(thinking="It is four."))
    assert (talk.text, talk.shown(), talk.thinking) == ("It is four.", "It is four.", "")


async def test_a_length_ending_with_no_output_means_a_full_context(talk, wire):
    assert (await talk.failure(Say(ending="length"))).kind is Failure.OVERFLOW


async def test_thinking_that_uses_up_the_cap_is_not_paid_for_again(talk, wire):
    error = await talk.failure(Say(thinking="Long thoughts", ending="length"))
    assert (error.kind, len(talk.provider.requests)) == (Failure.EMPTY, 1)
    assert "output cap" in error.detail
