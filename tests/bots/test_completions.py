import base64
import io
import json
import threading

import openai
import pytest
from PIL import Image

from agents.errors import Refused
from agents.models import Conversation, Turn
from bots.completions.reply import Unrepeated
from tests.support.emulator import Call, Fail, Say
from tests.support.waiting import eventually
from tools.hooks import hook

HI = [{"role": "user", "content": "hi"}]
WEATHER = {
    "type": "function",
    "function": {"name": "my_weather", "parameters": {"type": "object", "properties": {}}},
}


@pytest.fixture
def client(li):
    with openai.OpenAI(base_url=f"{li.url}/v1", api_key=li.token) as made:
        yield made


@pytest.fixture(params=["whole", "streamed"])
def complete(request, client):
    def call(messages, **options):
        if request.param == "whole":
            return client.chat.completions.create(model="mozi", messages=messages, **options)
        options["stream_options"] = {"include_usage": True}
        with client.chat.completions.stream(model="mozi", messages=messages, **options) as stream:
            stream.until_done()
            return stream.current_completion_snapshot

    return call


def test_models_are_the_bots(client):
    assert [model.id for model in client.models.list()] == ["mozi"]


def test_the_messages_sent_are_the_history(li, complete, model):
    model.script(Say("Your name is Li."))
    history = [
        {"role": "system", "content": "Be brief."},
        *HI,
        {"role": "assistant", "content": "Hello, Li."},
    ]
    reply = complete(
        [*history, {"role": "user", "content": [{"type": "text", "text": "my name?"}]}], temperature=0
    )
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("Your name is Li.", "stop")
    assert reply.usage.total_tokens > 0
    [request] = model.requests
    assert "Be brief." in request.system and b"Hello, Li." in request.raw and request.body["temperature"] == 0
    assert Conversation.objects.get().space.person == li.person


def test_the_agents_tools_run_here_and_one_that_needs_approval_is_declined(site, complete, model):
    site.agent.toolrule_set.create(tool="current_time", decision="ask")
    model.script(Say(calls=[Call("calculator", {"expression": "6*7"}), Call("current_time", {})]), Say("42"))
    message = complete(HI).choices[0].message
    assert (message.content, message.tool_calls) == ("42", None)
    assert model.requests[1].tool_results[0] == "42" and "Declined" in model.requests[1].tool_results[1]


def test_the_clients_tools_come_back_as_calls(complete, model):
    model.script(Say(calls=[Call("my_weather", {"city": "深圳"})]), Say("Sunny."))
    choice = complete(HI, tools=[WEATHER]).choices[0]
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, json.loads(call.function.arguments)) == ("tool_calls", {"city": "深圳"})
    used = {
        "id": call.id,
        "type": "function",
        "function": {"name": "my_weather", "arguments": call.function.arguments},
    }
    more = [
        {"role": "assistant", "tool_calls": [used]},
        {"role": "tool", "tool_call_id": call.id, "content": "sun"},
    ]
    assert complete(HI + more, tools=[WEATHER]).choices[0].message.content == "Sunny."
    assert model.requests[1].tool_results == ["sun"]


def test_an_image(complete, model):
    Image.new("RGB", (8, 8)).save(data := io.BytesIO(), "PNG")
    url = f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"
    complete([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}])
    assert b"data:image/" in model.requests[0].raw


def test_only_the_rewritten_answer_is_sent(complete, model, extend):
    class Censor:
        @hook
        def before_sending(self, text):
            return text.replace("secret", "…")

    extend(Censor())
    model.script(Say("The secret is out."))
    assert complete(HI).choices[0].message.content == "The … is out."


def test_a_failure_is_an_error_that_the_client_does_not_retry(complete, model):
    model.script(Fail(402))
    with pytest.raises(openai.APIError, match="balance"):
        complete(HI)
    assert Turn.objects.count() == 1


def test_bad_requests(li, client):
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model="gpt", messages=HI)
    with pytest.raises(openai.BadRequestError, match="messages"):
        client.chat.completions.create(model="mozi", messages=[])
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    assert not Conversation.objects.exists()


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (r'{"a": "\ud800"}', 200),
        ('{"a": NaN}', 400),
        ('{"a": 1e999}', 400),
        (f'{{"a": {"[" * 2000}{"]" * 2000}}}', 400),
    ],
    ids=["surrogate", "nan", "infinite", "deep"],
)
def test_a_calls_arguments_are_checked_like_a_body(li, arguments, status):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": arguments}}
    history = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "x"},
    ]
    sent = li.http.post("/v1/chat/completions", json={"model": "mozi", "messages": [*HI, *history]})
    assert sent.status_code == status


def test_a_client_that_hangs_up_stops_the_turn(client, model):
    model.script(Say("one two three four five six", hold=(hold := threading.Event())))
    with client.chat.completions.create(model="mozi", messages=HI, stream=True) as stream:
        next(chunk for chunk in stream if chunk.choices[0].delta.content)
    eventually(Turn.objects.filter(state="cancelled").exists)
    hold.set()


def test_a_retried_step_is_never_sent_twice_or_spliced():
    text = Unrepeated()
    text.add("Hello wo")
    text.restart()
    assert [text.add("Hello"), text.add(" world")] == ["", "rld"]
    text.restart()
    with pytest.raises(Refused):
        text.add("Goodbye")
