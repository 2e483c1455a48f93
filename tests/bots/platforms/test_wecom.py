import os
import threading
from dataclasses import replace

import pytest

from bots.connector import requests, status
from bots.outbox import progress
from bots.platforms.wecom import adapter, session
from tests.support.emulator import Say
from tests.support.platforms.traffic import WRITE, png, say_file, settled
from tests.support.platforms.wecom import WeCom
from tests.support.waiting import eventually
from tools import runtime


@pytest.fixture
def wecom(add_bot):
    return add_bot(WeCom)


@pytest.fixture
def slow_answer(model, monkeypatch):
    monkeypatch.setattr(progress, "PLACEHOLDER_SECONDS", 0)
    model.script(Say("Done", hold=(release := threading.Event())))
    yield release
    release.set()


def test_a_stream_is_closed_before_it_expires_and_the_answer_is_pushed(wecom, slow_answer, monkeypatch):
    monkeypatch.setattr(adapter, "LIMITS", replace(adapter.LIMITS, stream_seconds=10.1, stream_interval=0.1))
    wecom.say("a long job")
    (placeholder,) = eventually(lambda: wecom.shown)
    eventually(lambda: not placeholder.streaming)
    wecom.stream_seconds = 0
    slow_answer.set()
    assert eventually(lambda: wecom.shown[1:])[0].text == "Done"
    assert wecom.commands[-1] == "aibot_send_msg"


def test_a_placeholder_shows_that_the_message_arrived(wecom, model, monkeypatch):
    monkeypatch.setattr(progress, "PLACEHOLDER_SECONDS", 0)
    model.script(Say(calls=WRITE.calls, hold=(release := threading.Event())))
    wecom.say("a long job")
    try:
        assert eventually(lambda: wecom.shown)[0].text == "Working on it…"
    finally:
        release.set()
    wecom.wait_for("note.txt")
    assert not any(shown.streaming for shown in wecom.shown)


def test_a_late_answer_is_pushed_since_a_reply_would_be_accepted_and_not_shown(wecom):
    wecom.age = 16 * 60
    assert "Echo: hi" in wecom.ask("hi")
    assert wecom.commands == ["aibot_subscribe", "aibot_send_msg"]


def test_an_answer_is_pushed_when_its_stream_is_refused(wecom, slow_answer):
    wecom.say("a long job")
    eventually(lambda: wecom.shown)
    wecom.requests.clear()
    slow_answer.set()
    assert wecom.wait_for("Done").raw["msgtype"] == "markdown"


def test_a_clean_close_is_followed_by_a_new_connection(wecom):
    wecom.run(wecom.sockets.pop().close(code=1000))
    assert "Echo: back" in wecom.ask("back")


def test_unanswered_pings_end_the_connection(add_bot, monkeypatch):
    monkeypatch.setattr(session, "PING_SECONDS", 0.05)
    wecom = add_bot(WeCom)
    eventually(lambda: "ping" in wecom.commands)
    monkeypatch.setattr(session, "ANSWER_SECONDS", 0.3)
    wecom.answers_pings = False
    eventually(lambda: wecom.connections > 1)


def test_an_evicted_bot_says_so_and_does_not_fight_back(wecom):
    wecom.run(wecom.evict())
    eventually(lambda: "Another program" in status.current(wecom.bot).error and not wecom.sockets)
    assert wecom.connections == 1


def test_the_test_button_does_not_evict_the_bot(wecom):
    assert runtime.wait_for(requests.check(wecom.bot)) == []
    assert wecom.connections == 1


def test_a_disabled_bot_is_tested_with_a_connection_of_its_own(add_bot):
    wecom = add_bot(WeCom, wait=False, enabled=False)
    assert runtime.wait_for(requests.check(wecom.bot)) == []
    wecom.secret = "reset"
    assert "853000" in runtime.wait_for(requests.check(wecom.bot))[0]


def test_a_large_file_goes_in_chunks(wecom):
    wecom.ask("hi")
    say_file("dump.bin", data := os.urandom(1_200_000))
    assert eventually(lambda: [shown.file for shown in wecom.shown if shown.file]) == [("dump.bin", data)]
    assert wecom.commands.count("aibot_upload_media_chunk") == 3


def test_a_groups_mixed_message_loses_only_the_mention(wecom, model):
    wecom.ask("what is @Wang holding?", group="lab", image=png())
    assert (
        model.requests[0].last_user_text.startswith("what is @Wang holding?")
        and model.requests[0].image_count == 1
    )


def test_a_refused_click_changes_the_card_for_that_person_alone(wecom, model):
    model.script(WRITE, Say("Written."))
    wecom.say("write it", group="lab")
    question = wecom.wait_for("note.txt", "lab")
    assert [wecom.click(question, "Approve", name).get("userids") for name in ("eve", "li")] == [
        ["eve"],
        None,
    ]
    settled()
