import json
import subprocess
import sys
from dataclasses import replace

import pytest

from agents.conversations import post
from agents.models import Conversation, Message
from bots.connector import requests
from bots.models import Delivery, Inbound
from bots.outbox import progress
from bots.platforms.feishu.adapter import FeishuAdapter
from tests.support.emulator import Call, Say
from tests.support.platforms.base import Said
from tests.support.platforms.feishu import Feishu
from tests.support.platforms.traffic import WRITE, settled
from tests.support.process import ROOT
from tests.support.waiting import eventually
from tools import runtime
from tools.hooks import hook

SEVEN_TABLES = "\n\n".join(f"| a{n} | b |\n|---|---|\n| cell{n} | x \\| y |" for n in range(7))


@pytest.fixture
def feishu(add_bot):
    return add_bot(Feishu)


def push(feishu, kind, content, **changes):
    event = feishu.event_for(Said())
    event["message"] |= {"message_type": kind, "content": json.dumps(content), **changes}
    assert feishu.answer_to("im.message.receive_v1", event)["code"] == 200
    settled()


def tables(shown):
    return [element for element in shown.raw.get("body", {}).get("elements", ()) if element["tag"] == "table"]


def test_seven_tables_are_real_tables_across_cards(feishu, model):
    model.script(Say(SEVEN_TABLES))
    feishu.say("tables")
    feishu.wait_for("cell6")
    assert [len(tables(shown)) for shown in feishu.shown] == [3, 3, 1]
    assert tables(feishu.shown[0])[0]["rows"] == [{"c0": "cell0", "c1": "x | y"}]


def test_a_refused_card_arrives_as_text(feishu, model):
    feishu.max_tables = 0
    model.script(Say(SEVEN_TABLES))
    feishu.say("tables")
    settled()
    assert {shown.raw["msg_type"] for shown in feishu.shown} == {"text"}
    assert [line for text in feishu.texts() for line in text.splitlines() if line] == [
        f"• a{n}: cell{n} | b: x | y" for n in range(7)
    ]


def test_a_huge_table_and_escaped_text_stay_within_a_cards_size(feishu):
    feishu.ask("hi")
    rows = "".join(f'| "{n}" | \\\\ 电机 "温度" |\n' for n in range(1200))
    post(Conversation.objects.get().pk, f"| n | note |\n|---|---|\n{rows}")
    settled()
    cells = [row["c0"] for shown in feishu.shown[1:] for table in tables(shown) for row in table["rows"]]
    assert cells == [f'"{n}"' for n in range(1200)]


def test_sends_keep_to_five_a_second_in_a_chat(feishu):
    feishu.ask("hi")
    for number in range(7):
        post(Conversation.objects.get().pk, f"n{number}")
    settled()
    assert feishu.texts()[1:] == [f"n{number}" for number in range(7)]


def test_only_the_mentioned_bot_answers(add_bot, model):
    first, second = add_bot(Feishu), add_bot(Feishu)
    event = first.event_for(Said("hello", group="lab"))
    for feishu in (second, first):
        feishu.answer_to("im.message.receive_v1", event)
    settled()
    assert (len(first.shown), len(second.shown), len(model.requests), Inbound.objects.count()) == (1, 0, 1, 2)


def test_another_bots_message_and_a_mention_of_everyone_are_not_answered(feishu, model):
    event = feishu.event_for(Said("hello", group="lab"))
    event["sender"]["sender_type"] = "app"
    feishu.answer_to("im.message.receive_v1", event)
    feishu.say("@_all lunch", group="lab", mention=False)
    settled()
    assert not model.requests and not feishu.shown


def test_a_post_is_read_in_any_locale_with_its_nulls_links_and_mentions(feishu):
    line = [
        {"tag": "at", "user_id": "@_user_10"},
        None,
        {"tag": "a", "text": " the log", "href": "https://x.example"},
    ]
    content = {
        "zh_cn": {
            "title": "Title",
            "content": [line, None, [{"tag": "code_block", "language": "SH", "text": "ls\n"}]],
        }
    }
    names = (("@_user_1", "One"), ("@_user_10", "Ten"))
    push(
        feishu, "post", content, mentions=[{"key": k, "id": {"open_id": "ou_x"}, "name": n} for k, n in names]
    )
    assert (
        Message.objects.get(role="user").text == "Title\n@Ten[ the log](https://x.example)\n\n```sh\nls\n```"
    )


def test_a_quoted_file_and_forwarded_messages_reach_the_model(feishu, model):
    quoted = feishu.earlier("file", {"file_key": feishu.resource("file", b"a,b"), "file_name": "log.csv"})
    push(feishu, "text", {"text": "plot this"}, parent_id=quoted)
    assert "attachments/log.csv" in model.requests[0].last_user_text
    bundle = feishu.earlier("merge_forward", "Merged and Forwarded Message")
    feishu.history[feishu.earlier("text", {"text": "the arm is stuck"})]["upper_message_id"] = bundle
    push(feishu, "merge_forward", None, message_id=bundle)
    assert "the arm is stuck" in model.requests[1].last_user_text


def test_a_quote_that_cannot_be_fetched_and_a_lost_file_lose_nothing_else(feishu, model):
    lines = [[{"tag": "text", "text": "see\x00 this"}, {"tag": "img", "image_key": "expired"}]]
    push(feishu, "post", {"content": lines}, parent_id="om_withdrawn")
    assert "could not be read" in feishu.texts()[0] and "Echo: see" in feishu.texts()[1]


def test_the_answer_to_a_recalled_message_still_arrives(feishu):
    said = Said("hello", group="lab")
    feishu.recalled.add(said.id)
    feishu.deliver(said)
    feishu.wait_for("Echo: hello", "lab")


def test_fragments_are_joined_in_any_order(feishu):
    payload = feishu.envelope("im.message.receive_v1", feishu.event_for(Said("in pieces")))
    for number in (2, 0, 1):
        feishu.send_frame(
            feishu.frame(payload[number * 200 :][: 200 if number < 2 else None], sum=3, seq=number)
        )
    feishu.wait_for("Echo: in pieces")
    assert feishu.pings and feishu.answers["f"] == {"code": 200}


def test_the_test_names_missing_permissions_and_the_bot_works_without_them(add_bot, model, hold):
    feishu = add_bot(Feishu, streaming=True)
    feishu.scopes = [scope for scope in feishu.scopes if not scope.startswith(("cardkit", "contact"))]
    (problem,) = runtime.wait_for(requests.check(feishu.bot))
    assert problem.endswith("contact:user.base:readonly, cardkit:card:write")
    model.script(Say("one two three four", hold=hold))
    feishu.say("count")
    eventually(lambda: "/open-apis/cardkit/v1/cards" in feishu.calls)
    hold.set()
    feishu.wait_for("one two three four")


def start_stream(add_bot, model, hold, *steps):
    feishu = add_bot(Feishu, streaming=True)
    model.script(*steps or [Say("Working on it. Done", hold=hold)])
    feishu.say("go")
    return feishu, eventually(lambda: [shown for shown in feishu.shown if shown.streaming])[0]


def test_when_feishu_has_closed_a_stream_the_answer_is_a_new_message(add_bot, model, hold):
    feishu, card = start_stream(add_bot, model, hold)
    feishu.stream_seconds = 0
    hold.set()
    assert feishu.wait_for("Done") is not card


def test_a_stream_is_closed_before_it_expires(add_bot, model, hold, monkeypatch):
    feishu, card = start_stream(add_bot, model, hold)
    feishu.closing_failures.append("busy")
    monkeypatch.setattr(progress, "_CLOSING_MARGIN", 600)
    eventually(lambda: not card.streaming)
    hold.set()
    assert feishu.wait_for("Done") is not card and "Working" in card.text


@pytest.mark.parametrize("failure", ["busy", "lost"])
def test_closing_a_card_is_retried_and_shows_nothing_twice(add_bot, model, hold, failure):
    feishu, card = start_stream(add_bot, model, hold)
    feishu.closing_failures.append(failure)
    hold.set()
    settled()
    assert feishu.shown == [card] and (card.text, card.streaming) == ("Working on it. Done", False)
    assert Delivery.objects.values_list("state", "attempts").get() == ("delivered", 1)


def test_a_streamed_answer_ends_with_real_tables(add_bot, model, hold):
    feishu, card = start_stream(add_bot, model, hold, Say(SEVEN_TABLES, hold=hold))
    hold.set()
    feishu.wait_for("cell6")
    eventually(lambda: len(tables(card)) == 3)
    assert len(feishu.shown) == 3 and not card.streaming


def test_a_stream_survives_a_change_of_connection(add_bot, model, hold):
    feishu, card = start_stream(add_bot, model, hold)
    eventually(lambda: Inbound.objects.get().stream)
    feishu.secret = "a-rotated-secret"
    feishu.configure(app_secret=feishu.secret)
    eventually(lambda: feishu.connections == 2)
    hold.set()
    assert feishu.wait_for("Done") is card and len(feishu.shown) == 1


def test_an_approval_closes_the_stream_and_has_its_own_card(add_bot, model, hold):
    first = replace(WRITE, text="I will write the note now.", hold=hold)
    feishu, card = start_stream(add_bot, model, hold, first, Say("Written."))
    hold.set()
    question = feishu.wait_for("note.txt")
    eventually(lambda: not card.streaming)
    assert "approved" in feishu.click(question, "Always allow", "li") and not question.buttons
    assert feishu.wait_for("Written.") not in (card, question)


def test_stop_ends_a_streaming_answer(add_bot, model, hold):
    feishu, _card = start_stream(add_bot, model, hold)
    feishu.say("停止")
    settled()
    eventually(lambda: not any(shown.streaming for shown in feishu.shown))
    assert feishu.texts() and not hold.is_set()


def test_text_that_a_plugin_would_remove_is_not_streamed(add_bot, model, extend):
    class Censor:
        @hook
        def before_sending(self, text):
            return text.replace("secret", "…")

    extend(Censor())
    feishu = add_bot(Feishu, streaming=True)
    model.script(Say("secret " * 10, delay=0.03))
    assert "secret" not in feishu.ask("tell") and not feishu.cards


@pytest.mark.parametrize("streaming", [True, False])
def test_tool_hints_are_optional(add_bot, model, hold, streaming):
    feishu = add_bot(Feishu, streaming=streaming, tool_hints=True)
    model.script(
        Say(calls=[Call("calculator", {"expression": "6*7"})], wait=0.3), Say("It is 42, I think.", hold=hold)
    )
    feishu.say("6*7?")
    eventually(lambda: any("calculator" in shown.text for shown in feishu.shown))
    hold.set()
    assert "calculator" not in feishu.wait_for("It is 42, I think.").text


def test_an_answer_over_the_reply_budget_goes_as_a_file(feishu, model, monkeypatch):
    limits = FeishuAdapter.limits
    monkeypatch.setattr(FeishuAdapter, "limits", lambda *args: replace(limits(*args), reply_budget=2))
    model.script(Say(SEVEN_TABLES))
    feishu.say("tables")
    settled()
    assert [shown.file for shown in feishu.shown] == [None, ("answer.md", SEVEN_TABLES.encode())]
    assert Delivery.objects.get().state == "delivered"


OFFICIAL_CLIENT = """
import sys
from bots.platforms.feishu import sdk
assert not any(name.startswith("lark_oapi.api") for name in sys.modules)
import lark_oapi as lark
from lark_oapi.api.im.v1 import ReplyMessageRequest, ReplyMessageRequestBody

url, app_id, secret = sys.argv[1:]
api = lark.Client.builder().app_id(app_id).app_secret(secret).domain(url).build()

def answer(data):
    message = data.event.message
    body = ReplyMessageRequestBody.builder().msg_type("text").content(message.content).uuid("1").build()
    request = ReplyMessageRequest.builder().message_id(message.message_id).request_body(body).build()
    assert api.im.v1.message.reply(request).success()

handler = lark.EventDispatcherHandler.builder("", "").register_p2_im_message_receive_v1(answer).build()
lark.ws.Client(app_id, secret, lark.LogLevel.ERROR, handler, domain=url).start()
"""


def test_the_sdks_own_clients_work_with_the_emulator_after_our_partial_import(emulate):
    feishu = emulate(Feishu)
    command = [sys.executable, "-c", OFFICIAL_CLIENT, feishu.url, feishu.app_id, feishu.secret]
    with subprocess.Popen(command, cwd=ROOT) as client:
        try:
            eventually(lambda: feishu.connected or client.poll() is not None, 120)
            assert feishu.ask("hello") == "hello"
        finally:
            client.kill()
