import logging
import ssl
from pathlib import Path

import pytest
import trustme
from aiohttp import web
from django.db import OperationalError

from bots.connector import status
from bots.inbox import store
from bots.models import Delivery
from bots.platforms.qq import API_URL, api
from tests.support.emulator import Say
from tests.support.platforms.base import Said
from tests.support.platforms.qq import QQ
from tests.support.platforms.traffic import WRITE, long_answer, png, say_file, settled
from tests.support.waiting import eventually


@pytest.fixture
def qq(add_bot):
    return add_bot(QQ)


def numbers(qq):
    return [(shown.raw.get("msg_id"), shown.raw["msg_seq"]) for shown in qq.shown]


def test_the_parts_of_a_reply_are_numbered(qq, model):
    model.script(Say(f"{'一' * 3000}\n\n{'二' * 3000}"))
    said = qq.say("hi")
    qq.wait_for("二")
    assert numbers(qq) == [(said.id, 1), (said.id, 2)]


def test_an_answer_beyond_the_reply_budget_is_a_file(qq, model):
    qq.unprompted = False
    model.script(Say(long_answer()))
    qq.say("report", group="lab")
    assert eventually(lambda: [s.file for s in qq.shown if s.file]) == [("answer.md", long_answer().encode())]


def test_where_a_group_refuses_files_the_rest_waits_for_its_next_message(qq, model):
    qq.unprompted = qq.group_files = False
    model.script(Say(long_answer()))
    qq.say("report", group="lab")
    eventually(lambda: Delivery.objects.filter(state="held").exists())
    qq.say("go on", group="lab")
    qq.wait_for("Echo: go on", "lab")
    whole = "".join(qq.texts("lab"))
    assert [whole.count(f"第{n}节第97句") for n in range(7)] == [1] * 7 and "全文结束" in whole


def test_a_late_group_answer_goes_unprompted(qq):
    qq.age = 360
    qq.ask("slow task", group="lab")
    assert [body.get("msg_id") for body in qq.posts] == [None]


def test_a_late_answer_that_is_refused_is_held_for_the_next_message(qq):
    qq.age, qq.unprompted = 360, False
    qq.say("slow task", group="lab")
    eventually(lambda: Delivery.objects.filter(state="held").exists())
    assert len(qq.posts) == 1 and not qq.shown
    qq.age = 0
    said = qq.say("and?", group="lab")
    qq.wait_for("Echo: and?", "lab")
    assert "slow task" in qq.shown[0].text and numbers(qq) == [(said.id, 1), (said.id, 2)]


def test_refused_markdown_becomes_text_and_costs_no_reply(qq, model):
    qq.markdown = qq.unprompted = False
    model.script(Say("\n\n".join(f"**{n}** {'字' * 3900}" for n in range(4))))
    qq.say("hi")
    qq.wait_for("3 字")
    assert [text[:3] for text in qq.texts()] == ["0 字", "1 字", "2 字", "3 字"]


def test_an_unregistered_link_arrives_in_a_file(qq, model):
    model.script(Say("See https://unregistered.example/a"))
    qq.say("hi")
    assert b"https://unregistered.example/a" in eventually(lambda: qq.shown)[0].file[1]


def test_a_click_is_acknowledged_with_its_outcome(qq, model):
    model.script(WRITE, Say("Written."))
    qq.say("write it")
    question = qq.wait_for("note.txt")
    assert [qq.click(question, "Approve", name)["code"] for name in ("eve", "li")] == [4, 0]


def test_guild_channels_and_direct_messages(add_bot, model):
    qq = add_bot(QQ, allow_from=["open-li", "open-dm-li"])
    assert qq.ask("a &lt; b", group="channel-1").startswith("Echo: a < b")
    say_file("chart.png", png())
    assert eventually(lambda: [s.file[1] for s in qq.shown if s.is_image]) == [png()]
    assert qq.ask("hi", sender="dm-li").startswith("Echo: hi") and qq.reactions


def test_a_resume_brings_what_was_said_while_the_bot_was_off(qq):
    qq.ask("one")
    qq.configure(enabled=False)
    eventually(lambda: not qq.connected)
    qq.dispatch(*qq.event_for(Said("two")))
    qq.configure(enabled=True)
    qq.wait_for("Echo: two")
    settled()
    assert qq.greetings == ["identify", "resume"] and len(qq.texts()) == 2


@pytest.mark.parametrize(("code", "greeting"), [(4009, "resume"), (4006, "identify"), (4004, "resume")])
def test_a_close_code_says_how_to_come_back(qq, code, greeting):
    qq.close_with(code)
    assert "Echo: back" in qq.ask("back")
    assert qq.greetings == ["identify", greeting]
    assert qq.calls.count("/app/getAppAccessToken") == (2 if code == 4004 else 1)


def test_a_message_that_could_not_be_stored_is_replayed(qq, monkeypatch):
    insert = store._insert

    def fail_once(_messages):
        monkeypatch.setattr(store, "_insert", insert)
        raise OperationalError

    monkeypatch.setattr(store, "_insert", fail_once)
    assert "Echo: hi" in qq.ask("hi")
    assert qq.greetings == ["identify", "resume"]


def test_a_forgotten_session_is_replaced(qq):
    qq.session = "another"
    qq.send_frame('{"op": 7}')
    eventually(lambda: qq.greetings == ["identify", "resume", "identify"])
    assert "Echo: back" in qq.ask("back")


def test_a_gateway_that_stops_answering_heartbeats_is_left(qq):
    qq.heartbeat_ms, qq.answers_heartbeats = 200, False
    qq.close_with(4009)
    eventually(lambda: "heartbeats" in status.current(qq.bot).error)
    assert len(qq.heartbeats) > 1


def test_a_missing_guild_permission_is_named(qq):
    qq.guilds = False
    qq.close_with(4006)
    eventually(lambda: "switch guilds off" in status.current(qq.bot).error)
    qq.configure(guilds=False)
    assert "Echo: hi" in qq.ask("hi")


class UntrustedGateway(QQ):
    async def _gateway(self, request):
        trustme.CA().issue_cert("127.0.0.1").configure_cert(
            tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        )
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        return web.json_response({"url": f"wss://127.0.0.1:{self._runner.addresses[-1][1]}/websocket"})


def test_the_gateways_certificate_is_verified(add_bot):
    qq = add_bot(UntrustedGateway, wait=False)
    eventually(lambda: "TLS" in status.current(qq.bot).error)
    assert not qq.connections


def test_botpy_adds_no_log_of_its_own(qq):
    qq.ask("hi")
    formats = [handler.formatter._fmt for handler in logging.getLogger().handlers if handler.formatter]
    assert not any("\033" in form for form in formats) and not Path("botpy.log").exists()
    assert not logging.getLogger("botpy").isEnabledFor(logging.INFO)


def test_the_sandbox_has_its_own_address():
    assert api.addresses(API_URL, True) == ("https://sandbox.api.sgroup.qq.com", "https://bots.qq.com")
    assert api.addresses(API_URL, False)[0] == API_URL
