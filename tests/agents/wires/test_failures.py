import asyncio
import socket
import threading
import time
from dataclasses import replace
from email.utils import formatdate

import pytest

from agents.wires.client import complete, list_models
from agents.wires.errors import Fault, explain
from agents.wires.types import Endpoint, Failure
from tests.agents.wires.talk import chunk
from tests.support.emulator import Fail, Raw, Say


def error(message="", **fields):
    return {"error": {"message": message, **fields}}


OVERFLOWS = [
    error(code="context_length_exceeded"),
    error("Your input exceeds the context window of this model"),
    error("prompt is too long: 210000 tokens > 200000 maximum"),
    error("This endpoint's maximum context length is 8192 tokens"),
    error("Total tokens of image and text exceed max message tokens"),
    error("Range of input length should be [1, 30720]"),
    error(code="1261"),
    error("Prompt exceeds max length"),
    error("Your request exceeded model token limit: 262144"),
    error("invalid params, context window exceeds limit (2013)", code=2013),
    [error("The input token count (1200000) exceeds the maximum number of tokens allowed")],
    error("Please reduce the length of the messages or completion"),
    error("The input (9000 tokens) is longer than the model's context length"),
    error("This model's maximum prompt length is 131072"),
    {"message": "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"},
    error("the request exceeds the available context size"),
    {"error": "The number of tokens to keep is greater than the context length"},
]
COMPLAINTS = [
    *((400, body, Failure.OVERFLOW) for body in OVERFLOWS),
    (413, error(type="request_too_large"), Failure.OVERFLOW),
    (400, error("integer above maximum value"), Failure.REJECTED),
    (400, error("Content Exists Risk"), Failure.FILTERED),
    (400, error(code="data_inspection_failed"), Failure.FILTERED),
    (400, error("The request was rejected because it was considered high risk"), Failure.FILTERED),
    (451, error(), Failure.FILTERED),
    (403, error("Your input was flagged", metadata={"flagged_input": "..."}), Failure.FILTERED),
    (400, error(code="1301"), Failure.FILTERED),
    (400, error(code="InputTextSensitiveContentDetected"), Failure.FILTERED),
    (429, error(code="insufficient_quota"), Failure.BALANCE),
    (400, error(code="Arrearage"), Failure.BALANCE),
    (429, error(code="1113"), Failure.BALANCE),
    (429, error(code="1308"), Failure.BALANCE),
    (429, error(type="exceeded_current_quota_error"), Failure.BALANCE),
    (402, error(), Failure.BALANCE),
    (400, error("Your credit balance is too low"), Failure.BALANCE),
    (403, error(code="AccountOverdueError"), Failure.BALANCE),
    (200, {"base_resp": {"status_code": 1008, "status_msg": "余额不足"}}, Failure.BALANCE),
    (429, error(code="1302"), Failure.THROTTLED),
    (429, error(code="1305"), Failure.THROTTLED),
    (429, error("Please reduce the length of the messages, or wait"), Failure.THROTTLED),
    (400, [error("API key not valid. Please pass a valid API key.")], Failure.KEY),
    (400, error("Model Not Exist"), Failure.NOT_FOUND),
    (529, error(type="overloaded_error"), Failure.SERVER),
    (502, "<html>Bad gateway</html>", Failure.SERVER),
]


async def test_complaints_are_classified(talk, wire):
    kinds = []
    for status, body, _ in COMPLAINTS:
        talk.provider.respond = lambda request, step=Fail(status, body): step  # noqa: B008
        kinds.append((status, body, (await talk.failure()).kind))
    assert kinds == COMPLAINTS


async def test_an_empty_balance_is_not_retried_but_dashscopes_quota_is(talk):
    quota = Fail(429, error("You exceeded your quota", code="insufficient_quota"))
    assert (await talk.failure(quota)).detail == "HTTP 429: You exceeded your quota"
    assert len(talk.provider.requests) == 1

    talk.use("dashscope")
    await talk.step(quota, Say("Fine"))
    assert talk.text == "Fine"


@pytest.mark.parametrize("status", [429, 402])
async def test_retry_after_is_obeyed(talk, status):
    reply = await talk.step(Fail(status, headers={"retry-after-ms": "80", "retry-after": "900"}), Say("Fine"))
    assert reply.total_ms >= 80


def test_retry_after_may_be_a_date():
    fault = Fault("", status=429, headers={"retry-after": formatdate(time.time() + 600, usegmt=True)})
    assert 590 < explain(fault, Endpoint("lab", "", "chat", ""), "lab").retry_after <= 600


async def test_a_long_wait_goes_to_the_fallback_at_once(talk):
    talk.fallbacks = [replace(talk.target, model="small")]
    reply = await talk.step(Fail(429, headers={"retry-after": "20"}))
    assert [request.model for request in talk.provider.requests] == ["big", "small"]
    assert reply.target.model == "small"


async def test_each_target_gets_three_tries_and_the_first_error_is_raised(talk, wire):
    talk.fallbacks = [replace(talk.target, model="small")]
    failure = await talk.failure(*[Fail(503)] * 3, Fail(402))
    assert [request.model for request in talk.provider.requests] == ["big", "big", "big", "small"]
    assert (failure.kind, failure.source) == (Failure.SERVER, "lab/big")


async def test_an_overflow_skips_the_fallbacks(talk):
    talk.fallbacks = [replace(talk.target, model="small")]
    assert (await talk.failure(Fail(400, OVERFLOWS[0]))).kind is Failure.OVERFLOW
    assert len(talk.provider.requests) == 1


@pytest.mark.parametrize("ending", ["unfinished", "dropped"])
async def test_a_broken_stream_is_reset_and_asked_again(talk, wire, ending):
    await talk.step(Say("Half an", ending=ending), Say("Whole"))
    assert {"type": "reset"} in talk.events
    assert talk.shown() == talk.text == "Whole"


@pytest.mark.parametrize(
    ("wire", "event"),
    [
        ("chat", error("Upstream died", code=502)),
        ("chat", chunk({"content": "Ha"}, "network_error")),
        ("chat", b"data: {broken\n\n"),
        ("chat", {"choices": [7]}),
        ("responses", {"type": "error", "code": "server_error", "message": "Sorry"}),
        ("responses", {"type": "response.failed", "response": {"status": "failed", **error("Sorry")}}),
        ("anthropic", {"type": "error", **error("Overloaded", type="overloaded_error")}),
        ("anthropic", {"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}}),
    ],
    indirect=["wire"],
)
async def test_a_failure_after_status_200_is_a_server_failure(talk, wire, event):
    assert (await talk.failure(*[Raw([event])] * 3)).kind is Failure.SERVER


async def test_a_filtered_answer_is_withdrawn(talk, wire):
    assert (await talk.failure(Say("Forbidden", ending="filtered"))).kind is Failure.FILTERED
    assert talk.shown() == ""


async def test_an_empty_answer_is_asked_for_again(talk, wire):
    assert (await talk.failure(Say(), Say(" "), Say(thinking="Hm"))).kind is Failure.EMPTY


@pytest.mark.parametrize(
    "stall", [Say("a b", hold=threading.Event()), Raw([b": wait\n\n"] * 999, delay=0.01)]
)
async def test_a_stalled_stream_times_out(talk, stall):
    talk.use(quirks={"stall_seconds": 0.3})
    await talk.step(stall)
    assert talk.shown() == "Echo: Hi"
    assert talk.provider.requests[0].abandoned


async def test_a_slow_stream_that_keeps_going_does_not_time_out(talk):
    talk.use(quirks={"stall_seconds": 0.5})
    await talk.step(Say("a " * 35, delay=0.02))
    assert talk.text == "a " * 35


async def test_cancelling_hangs_up(talk, wire):
    talk.provider.script(Say("a b c d", hold=threading.Event()))
    started = asyncio.Event()
    task = asyncio.create_task(complete([talk.target], talk.request, lambda event: started.set()))
    await started.wait()
    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    async with asyncio.timeout(5):
        while not talk.sent.abandoned:
            await asyncio.sleep(0.005)


async def test_hundreds_of_streams_are_open_at_once(talk):
    release = threading.Event()
    talk.provider.respond = lambda request: Say("a b", hold=release)
    calls = asyncio.gather(*(complete([talk.target], talk.request, talk.events.append) for _ in range(250)))
    async with asyncio.timeout(30):
        while len(talk.events) < 250:
            await asyncio.sleep(0.01)
    release.set()
    assert {reply.entry.parts[0]["text"] for reply in await calls} == {"a b"}


async def test_a_closed_port_is_unreachable(talk, wire):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        talk.use(wire=wire, base_url=address)
        failure = await talk.failure()
    assert failure.kind is Failure.UNREACHABLE
    assert address in failure.detail


@pytest.mark.parametrize("url", ["", "ftp://127.0.0.1", "http://127.0.0.1:port", "http://[::1", "http://"])
async def test_a_malformed_address_is_named_as_the_cause(talk, url):
    talk.use(base_url=url)
    assert "base URL" in (await talk.failure()).detail


async def test_a_wrong_key_is_named_but_never_repeated(talk, wire, caplog):
    talk.use(wire=wire, api_key="sk-wrong-0123456789")
    failure = await talk.failure()
    assert (failure.kind, failure.detail) == (Failure.KEY, "HTTP 401: Incorrect API key provided: ***")
    assert "sk-wrong" not in caplog.text
    with pytest.raises(type(failure), match="Incorrect API key"):
        await list_models(talk.target.endpoint)


async def test_header_values_are_never_repeated(talk):
    talk.use(headers={"X-Gate": "Token s3cret-value", "X-Debug": "1"})
    failure = await talk.failure(Fail(400, error("s3cret-value is no good in 2017")))
    assert failure.detail == "HTTP 400: *** is no good in 2017"


async def test_a_key_with_foreign_characters_is_named_as_the_cause(talk, wire):
    talk.use(wire=wire, api_key="密钥sk-1")
    assert (await talk.failure()).kind is Failure.KEY


async def test_a_web_page_is_not_an_api(talk, wire):
    failure = await talk.failure(Raw([b"<!doctype html>\n<p>Log in"], content_type="text/html"))
    assert failure.kind is Failure.NOT_FOUND
    assert "web page" in failure.detail


async def test_a_redirect_is_reported_and_not_followed(talk, wire):
    failure = await talk.failure(Fail(307, "", {"Location": talk.provider.url + "/elsewhere"}))
    assert failure.kind is Failure.NOT_FOUND
    assert failure.detail.endswith("/v1/elsewhere")
