import pytest

from agents.conversations import post
from agents.models import Conversation
from bots.connector import requests
from bots.models import Bot, Delivery, Inbound
from tests.support.emulator import Say
from tests.support.platforms.traffic import WRITE, settled
from tests.support.platforms.wecom_app import WeComApp
from tools import runtime


@pytest.fixture
def app(add_bot):
    return add_bot(WeComApp)


def hello(app, **fields):
    return app.event(MsgType="text", Content="hello", MsgId="42", **fields)


def test_the_address_is_verified_by_echoing_a_number_and_nothing_else(app):
    sealed = app.seal("1616140317555161061")
    assert app.request(app.query(sealed) | {"echostr": sealed}).text == "1616140317555161061"
    captured = app.seal(hello(app))
    assert app.request(app.query(captured) | {"echostr": captured}).status_code == 403


def test_forged_stale_and_misdirected_callbacks_are_refused(app):
    sealed, other_company, other_app = (
        app.seal(hello(app)),
        app.seal(hello(app), "ww0"),
        app.seal(hello(app, AgentID=7)),
    )
    attempts = [
        ({}, sealed),
        (app.query(sealed) | {"msg_signature": "0" * 40}, sealed),
        (app.query(other_app), sealed),
        (app.query(sealed, age=400), sealed),
        (app.query(sealed, age=-400), sealed),
        (app.query(other_company), other_company),
        (app.query(other_app), other_app),
        (app.query("AAAA"), "AAAA"),
    ]
    assert [app.request(*attempt).status_code for attempt in attempts] == [403] * len(attempts)
    assert not Inbound.objects.exists()


def test_a_replayed_callback_does_nothing(app, model):
    query = app.query(sealed := app.seal(hello(app)))
    app.request(query, sealed)
    app.wait_for("Echo: hello")
    assert app.request(query, sealed).status_code == 200  # WeCom's own retries look the same
    settled()
    assert len(model.requests) == len(app.shown) == 1


def test_a_long_chinese_reply_is_split_by_bytes(app, model):
    model.script(Say("好" * 700))
    app.ask("hi")
    settled()
    assert len(app.texts()) == 2 and "".join(app.texts()) == "好" * 700


def test_a_token_that_is_always_refused_is_not_retried_without_end(app):
    app.ask("hi")
    settled()
    app.refuses_every_token, app.calls[:] = True, []
    post(Conversation.objects.get().pk, "later")
    settled()
    assert Delivery.objects.filter(state="failed").exists() and len(app.calls) <= 8


def test_the_test_names_an_untrusted_address_and_a_short_key(app):
    app.trusts_ip = False
    assert (
        "trusted IPs" in (problem := runtime.wait_for(requests.check(app.bot))[0])
        and "203.0.113.7" in problem
    )
    app.configure(encoding_aes_key="too-short")
    assert "43" in runtime.wait_for(requests.check(Bot.objects.get(pk=app.bot.pk)))[0]


def test_a_click_replaces_the_buttons(app, model):
    model.script(WRITE, Say("Not written."))
    app.say("write it")
    assert "Li declined" in app.click(app.wait_for("note.txt"), "Decline", "li")
    app.wait_for("Not written.")


def test_a_location_and_a_link_reach_the_model(app):
    app.call_back(
        app.event(MsgType="location", MsgId="1", Location_X="23.1", Location_Y="113.3", Label="广州")
    )
    app.wait_for("广州 (23.1, 113.3)")
    app.call_back(app.event(MsgType="link", MsgId="2", Title="手册", Url="https://docs.example/a"))
    app.wait_for("https://docs.example/a")
