"""What holds on every platform. A test runs on each emulator that has the abilities it needs."""

import asyncio
import re

import pytest
from django.utils.module_loading import import_string

from agents.conversations import post
from agents.models import Approval, Conversation, Message
from bots.connector import requests, status
from bots.models import Bot, Contact, Delivery, Inbound
from bots.outbox import deliveries
from bots.platforms.email import mailbox
from tests.support.emulator import Say
from tests.support.factories import ChatModelFactory
from tests.support.platforms import EMULATORS
from tests.support.platforms.base import Said
from tests.support.platforms.speech import Speech
from tests.support.platforms.traffic import WRITE, long_answer, png, say_file, settled
from tests.support.waiting import eventually
from tools import runtime

needs = pytest.mark.needs


@pytest.fixture(autouse=True)
def mail_without_delay(monkeypatch):
    """Dovecot announces a mail half a second late. The tests of email wait for that."""
    monkeypatch.setattr(mailbox, "IDLE_SECONDS", 0.1)


def test_a_message_delivered_again_gets_one_turn_and_one_reply(platform, model, hold):
    model.script(Say("你好，李。", hold=hold))
    said = platform.say("你好 hello")
    eventually(lambda: model.requests)
    platform.deliver(said)
    hold.set()
    platform.wait_for("你好，李。")
    platform.deliver(said)
    assert "/new" in platform.ask("/help")
    settled()
    assert len(model.requests) == 1 and model.requests[0].last_user_text.startswith("你好 hello")
    assert len(platform.texts()) == 2


def test_an_unknown_sender_costs_no_model_call(platform, model):
    assert "requested" in platform.ask("hello", sender="eve")
    platform.say("hello?", sender="eve")
    settled()
    assert len(platform.texts("eve")) == 1 and not model.requests
    assert Contact.objects.get().standing == "requested"


@needs("outsiders")
def test_the_organisation_may_talk_and_outsiders_may_not(add_bot, kind):
    platform = add_bot(kind, access="organisation")
    assert "Echo: hi" in platform.ask("hi", sender="chen")
    assert "requested" in platform.ask("hi", sender="eve", outsider=True)


@needs("groups")
def test_in_a_group_it_knows_who_speaks_and_what_was_said(platform, model):
    model.script(Say("Motor 3 is hot."), Say("As I told Li."))
    assert "Motor 3 is hot." in platform.ask("which motor is hot?", group="lab")
    assert "As I told Li." in platform.ask("really?", group="lab", sender="wang")
    seen = model.requests[1].last_user_text
    assert seen.startswith("really?") and "which motor is hot?" in seen and "Motor 3 is hot." in seen
    first, second = Conversation.objects.all()
    assert first.space == second.space and first.person != second.person and first.space.chat.is_group


@needs("groups", "overhears")
def test_in_a_group_it_answers_only_when_mentioned(platform, model):
    platform.say("lunch is at noon", group="lab", sender="wang", mention=False)
    platform.ask("when is lunch?", group="lab")
    settled()
    assert len(model.requests) == len(platform.shown) == 1
    assert "lunch is at noon" in model.requests[0].last_user_text


@needs("groups", "replies")
def test_a_reply_to_the_bot_needs_no_mention(platform, model):
    model.script(Say("Budget is 40."), Say("In yuan."))
    platform.say("budget?", group="lab")
    answer = platform.wait_for("Budget is 40.", "lab")
    settled()
    platform.say("in what?", group="lab", sender="wang", mention=False, reply_to=answer)
    platform.wait_for("In yuan.", "lab")
    assert 'replies to this message: "Budget is 40."' in model.requests[1].last_user_text


@needs("threads")
def test_each_thread_has_its_own_conversation_and_gets_its_own_answers(platform, model):
    for thread, text in (("a", "about arms"), ("b", "about legs"), ("a", "and more")):
        platform.ask(text, thread=thread)
    assert [shown.thread for shown in platform.shown] == ["a", "b", "a"]
    history = str(model.requests[2].messages)
    assert "about arms" in history and "about legs" not in history


@needs("quotes")
def test_a_quote_reaches_the_model(platform, model):
    platform.ask("explain", quote="Budget is 40")
    assert "Budget is 40" in model.requests[0].last_user_text


@needs("images")
def test_a_picture_reaches_the_model(platform, model):
    platform.ask("", image=png())
    assert model.requests[0].image_count == 1


@needs("files")
def test_a_file_is_fetched_after_the_acknowledgement_and_keeps_its_place(platform, model):
    platform.downloads_open.clear()
    platform.say(file=("电机 温度.csv", "电机,温度\n3,81\n".encode("gbk")))
    platform.say("plot it")
    platform.downloads_open.set()
    settled()
    first, second = Message.objects.filter(role="user").order_by("position")
    assert (first.files[0]["name"], first.files[0]["size"], second.text) == ("电机 温度.csv", 15, "plot it")
    assert "attachments/电机 温度.csv" in str(model.requests[0].messages)


@needs("files")
def test_an_oversized_file_is_explained(platform, model, settings):
    settings.MAX_UPLOAD_BYTES = 20_000
    answer = platform.ask("", file=("big.bin", b"x" * 30_000))
    assert re.search(r"(big\.bin|file)\W* could not be read", answer)  # a platform may not give its name
    assert "Echo: hi" in platform.ask("hi")
    assert len(model.requests) == 1


@needs("transcripts")
def test_the_platforms_transcript_is_used(platform):
    assert "Echo: 查一下相机" in platform.ask("", voice=b"OggS voice", transcript="查一下相机")


@needs("voice")
def test_voice_needs_a_transcription_model(platform, site, model, emulate):
    assert "transcription model" in platform.ask("", voice=b"OggS voice")
    speech = emulate(Speech)
    ChatModelFactory(name="whisper-1", provider__name="speech", provider__base_url=f"{speech.url}/v1")
    platform.configure(transcription_model="speech/whisper-1")
    assert "Echo: check the camera" in platform.ask("", voice=b"OggS voice")
    assert speech.heard == [("whisper-1", b"OggS voice")]


@needs("unknown kinds")
def test_an_unknown_kind_of_message_is_explained(platform, model):
    assert platform.ask("", unknown_kind=True)
    assert Inbound.objects.get().state == "refused" and not model.requests


def test_garbage_never_drops_the_connection(platform):
    connections = platform.connections
    platform.push_garbage()
    assert "Echo: still there?" in platform.ask("still there?")
    assert platform.connections == connections


@needs("reactions")
def test_a_sign_shows_that_the_message_arrived(platform, model, hold):
    model.script(Say("Slow answer.", hold=hold))
    said = platform.say("hello")
    eventually(lambda: said.id in platform.reactions)


def test_a_long_chinese_answer_with_code_and_seven_tables_arrives_whole_and_in_order(platform, model):
    answer = long_answer()
    assert len(answer) > 20_000
    model.script(Say("ready"))
    platform.ask("report")
    post(Conversation.objects.get().pk, answer, role="assistant")
    settled()
    assert set(Delivery.objects.values_list("state", flat=True)) == {"delivered"}
    parts = [shown.file[1].decode() if shown.file else shown.text for shown in platform.shown]
    pieces = r"标题\d|第\d节第\d+句：电机温度正常，继续观察一段时间再作判断。|"
    pieces += r"电机\d[甲乙]|\d\d\.5度|    check_\d_\d\(motor, limit=80\)|全文结束"
    assert re.findall(pieces, "\n".join(parts)) == re.findall(pieces, answer)
    assert all(part.count("```") % 2 == 0 for part in parts)


def test_model_text_never_becomes_a_mention_of_everyone(platform, model):
    tags = '<at id=all></at> <at user_id="all">x</at> <@all> <qqbot-at-everyone /> @all @everyone @所有人'
    model.script(Say(f"**Hi** {tags}"), Say(f"Hi {tags}"))
    for text in (platform.ask("one"), platform.ask("two")):
        assert not re.search(r"<at |<@|<qqbot|@all|@everyone|@所有人", text)
    assert not any(shown.mentions_all for shown in platform.shown)


@needs("sends files")
def test_a_file_is_sent(platform):
    platform.ask("hi")
    say_file("结果 表.csv", b"a,b\n1,2\n")
    assert eventually(lambda: [s.file for s in platform.shown if s.file]) == [("结果 表.csv", b"a,b\n1,2\n")]


@needs("sends images")
def test_a_picture_is_sent_as_a_picture(platform):
    platform.ask("hi")
    say_file("chart.png", png())
    assert eventually(lambda: [s.file[1] for s in platform.shown if s.is_image]) == [png()]


def test_failed_sends_are_retried_in_order(platform):
    platform.ask("hi")
    settled()
    platform.failures.extend(["busy", "throttled", "busy"])
    for text in ("first", "second"):
        post(Conversation.objects.get().pk, text)
    settled()
    assert [text.strip() for text in platform.texts()[1:]] == ["first", "second"] and not platform.failures


@needs("idempotent")
def test_a_send_whose_answer_was_lost_is_not_shown_twice(platform):
    platform.failures.append("lost")
    platform.ask("hi")
    settled()
    assert len(platform.shown) == 1 and Delivery.objects.get().state == "delivered"


def test_what_cannot_be_delivered_is_kept_and_can_be_resent(platform, model):
    platform.failures.append("gone")
    platform.say("hi")
    settled()
    answer = Message.objects.get(role="assistant")
    outcome = deliveries.outcome_of(answer)
    assert outcome.state == "failed" and outcome.reason and not platform.shown
    deliveries.resend(answer)
    platform.wait_for("Echo: hi")
    settled()
    assert deliveries.outcome_of(answer).state == "delivered" and len(model.requests) == 1


@needs("tokens")
def test_a_refused_token_is_replaced(platform):
    platform.ask("hi")
    platform.expire_tokens()
    post(Conversation.objects.get().pk, "later")
    say_file("chart.png", png())
    settled()
    assert set(Delivery.objects.values_list("state", "attempts")) == {("delivered", 0)}


def test_an_approval_is_answered_in_words(platform, model):
    model.script(WRITE, Say("Written."))
    platform.say("write it")
    platform.wait_for("note.txt")
    platform.say("同意")
    platform.wait_for("Written.")
    assert Approval.objects.get().state == "approved"


@needs("buttons")
def test_only_an_entitled_persons_click_counts(platform, model):
    model.script(Say("Hello."), WRITE, Say("Written."))
    platform.ask("hi", sender="wang")
    platform.say("write it")
    question = platform.wait_for("note.txt")
    for stranger in ("wang", "eve"):
        platform.click(question, "Approve", stranger)
    assert Approval.objects.get().state == "pending"
    platform.click(question, "Approve", "li")
    platform.wait_for("Written.")


@needs("streaming")
def test_an_answer_is_streamed_into_one_message(add_bot, kind, model, hold):
    platform = add_bot(kind, **kind.streaming_settings)
    model.script(Say("one two three four five six", hold=hold))
    platform.say("count")
    (shown,) = eventually(lambda: [s for s in platform.shown if s.streaming and "one" in s.text])
    assert "six" not in shown.text
    hold.set()
    assert platform.wait_for("one two three four five six") is shown
    settled()
    assert len(platform.shown) == 1


@needs("streaming")
@pytest.mark.parametrize("was_shown", [True, False])
def test_a_stream_that_is_cut_off_as_it_opens_is_not_left_unfinished(
    add_bot, kind, model, hold, monkeypatch, was_shown
):
    platform = add_bot(kind, **kind.streaming_settings)
    adapter, cut = import_string(platform.bot.declared.adapter), []
    open_stream = adapter.open_stream

    async def dying(*arguments):
        monkeypatch.setattr(adapter, "open_stream", open_stream)
        if was_shown:
            await open_stream(*arguments)
        cut.append(True)
        raise asyncio.CancelledError

    monkeypatch.setattr(adapter, "open_stream", dying)
    model.script(Say("one two three four five six", hold=hold))
    platform.say("count")
    eventually(lambda: cut)
    hold.set()
    platform.wait_for("one two three four five six")
    settled()
    assert not any(shown.streaming for shown in platform.shown)
    assert [text for text in platform.texts() if text != "…"] == ["one two three four five six"]
    assert len(platform.shown) == 1 or "idempotent" not in kind.abilities


@needs("socket")
def test_a_dropped_connection_comes_back(platform):
    connections = platform.connections
    platform.drop()
    eventually(lambda: platform.connections > connections and status.current(platform.bot).error)
    assert "Echo: back?" in platform.ask("back?")
    eventually(lambda: status.current(platform.bot).status == "online")


@needs("socket")
def test_stopping_one_bot_leaves_the_other_connected(add_bot, kind):
    first, second = add_bot(kind), add_bot(kind)
    assert "Echo: one" in first.ask("one")
    first.configure(enabled=False)
    eventually(lambda: not first.connected)
    assert "Echo: two" in second.ask("two")
    assert second.connections == 1 and status.current(first.bot).status == "off"


@needs("credentials")
def test_wrong_credentials_are_named_and_mending_them_takes_effect(add_bot, kind):
    platform = add_bot(kind, wait=False, **kind.wrong_settings)
    assert runtime.wait_for(requests.check(platform.bot))
    platform.configure(**platform.settings)
    assert runtime.wait_for(requests.check(Bot.objects.get(pk=platform.bot.pk))) == []
    assert "Echo: hi" in platform.ask("hi")
    assert len(platform.shown) == 1


def test_one_turn_and_one_reply_across_a_kill(emulate, installation, model, hold):
    """On every platform at once, since starting the servers is most of the work."""
    platforms, bots = [emulate(kind) for kind in EMULATORS], []
    for platform in platforms:
        platform.site_url, platform.bot_name = installation.url, f"on-{platform.platform}"
        bot = {"name": platform.bot_name, "agent": "mozi", "platform": platform.platform}
        bots.append(bot | platform.settings | {"allow_from": [platform.sender_id("li")]})
        installation.environment |= platform.environment
    installation.configure(model, bots=bots)
    installation.start()
    for platform in platforms:
        platform.set_up(installation.run)
    for step in (Say("The one answer.", hold=hold), Say("The one answer."), Say("The end.")):
        model.script(*[step] * len(platforms))
    before = [(platform.deliver(Said("hello")), platform.connections) for platform in platforms]
    eventually(lambda: len(model.requests) == len(platforms))
    installation.kill()
    installation.start()
    for platform, (said, connections) in zip(platforms, before, strict=True):
        eventually(lambda p=platform, n=connections: p.connections > n or "socket" not in p.abilities)
        platform.deliver(said)
        platform.wait_for("The one answer.")
    for platform in platforms:
        platform.ask("bye")
        assert [text.strip() for text in platform.texts()] == ["The one answer.", "The end."], platform
        asked = [text.split()[0] for role, text in model.requests[-1].messages if role == "user"]
        assert asked == ["hello", "bye"], platform
