import json

import pytest

from agents.conversations import post
from agents.models import Conversation
from bots.connector import requests, status
from bots.models import Delivery
from tests.support.emulator import Say
from tests.support.platforms.base import Said
from tests.support.platforms.dingtalk import MESSAGES, DingTalk
from tests.support.platforms.traffic import WRITE, settled
from tests.support.waiting import eventually
from tools import runtime


@pytest.fixture
def ding(add_bot):
    return add_bot(DingTalk)


@pytest.mark.parametrize(("group", "api"), [("", "oToMessages/batchSend"), ("lab", "groupMessages/send")])
def test_after_the_webhook_has_expired_the_robot_api_is_used(ding, group, api):
    ding.webhook_seconds = 0
    ding.ask("hello", group=group)
    post(Conversation.objects.get().pk, "Your reminder")
    ding.wait_for("Your reminder", group or "li")
    assert ding.calls.count(f"/v1.0/robot/{api}") == 2


def test_a_late_answer_to_an_outsider_is_held_for_their_next_message(add_bot):
    ding = add_bot(DingTalk, allow_from=["$:LWCP_v1:$eve"])
    ding.webhook_seconds = 0
    ding.say("first", sender="eve", outsider=True)
    eventually(lambda: Delivery.objects.filter(state="held").exists())
    ding.webhook_seconds = 600
    ding.say("second", sender="eve", outsider=True)
    ding.wait_for("Echo: second", "eve")
    assert [text.split()[1] for text in ding.texts("eve")] == ["first", "second"]


def test_a_webhook_on_another_host_is_not_called(ding):
    data = ding.data_for(Said("hello"))
    data["sessionWebhook"] = data["sessionWebhook"].replace("127.0.0.1", "localhost")
    ding.answer_to("CALLBACK", MESSAGES, data)
    ding.wait_for("Echo: hello")
    assert "/robot/sendBySession" not in ding.calls


def test_a_quote_is_read_in_each_of_its_shapes(ding, model):
    card = {
        "cardContent": [
            {"elementType": "LIST", "children": [{"elementType": "TEXT", "value": "Budget is 40"}]}
        ]
    }
    shapes = [
        {"content": "Budget is 40"},
        {"text": "Budget is 40"},
        {"richText": [{"msgType": "text", "content": "Budget is 40"}]},
        json.dumps({"text": "Budget is 40"}),
        "Budget is 40",
        card,
    ]
    earlier = ding.say("Budget is 40")
    for replied in [*({"msgType": "text", "content": shape} for shape in shapes), {"msgId": earlier.id}]:
        settled()
        data = ding.data_for(Said()) | {
            "text": {"content": "explain", "isReplyMsg": True, "repliedMsg": replied}
        }
        ding.answer_to("CALLBACK", MESSAGES, data)
        settled()
        assert 'this message: "Budget is 40"' in model.requests[-1].last_user_text
    assert len(model.requests) == 8


def test_pings_are_echoed_and_a_disconnect_notice_reconnects_at_once(ding):
    assert json.loads(ding.answer_to("SYSTEM", "ping", {"opaque": "123"})["data"]) == {"opaque": "123"}
    ding.push_frame("SYSTEM", "disconnect", {"reason": "connection is expired"})
    eventually(lambda: ding.connections == 2 and len(ding.sockets) == 1)
    assert "Echo: hi" in ding.ask("hi") and not status.current(ding.bot).error


def test_tables_become_lines_and_line_breaks_are_kept(ding, model):
    model.script(Say("one\ntwo\n\n| motor | heat |\n|---|---|\n| 3 | 81 |"))
    assert ding.ask("hi") == "one  \ntwo\n\n- motor: 3 | heat: 81"


def test_without_the_card_permission_an_approval_is_asked_in_words(ding, model):
    ding.permissions.remove("Card.Instance.Write")
    assert runtime.wait_for(requests.check(ding.bot))[0].endswith(": Card.Instance.Write")
    model.script(WRITE)
    ding.say("write it")
    assert not ding.wait_for("note.txt").buttons


def test_an_unconfirmed_send_is_repeated_only_once(ding):
    ding.failures.extend(["lost"] * 5)
    ding.say("hi")
    settled()
    assert len(ding.shown) == 2 and Delivery.objects.get().state == "failed"
