"""Configuration, leases, alerts and what survives a crash."""

import subprocess
import sys
from datetime import timedelta
from uuid import uuid4

import httpx2
import pytest
from aiohttp import web
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from agents.conversations import post
from agents.models import Conversation, Message, ModelCall, Process
from bots import platforms, tasks
from bots.apply import seed_from_environment
from bots.connector import status
from bots.inbox import context, store, triage
from bots.models import ApiUse, Bot, Connection, Delivery, Inbound, Part
from bots.outbox import deliveries
from bots.outbox import store as outbox_store
from bots.platforms import http, registry
from mozi_site.apply import apply, export
from mozi_site.apply_file import BadFile
from tests.support.emulator import Say
from tests.support.factories import AgentFactory, ChatModelFactory
from tests.support.platforms.base import Said, Shown, WebEmulator
from tests.support.platforms.dingtalk import DingTalk
from tests.support.platforms.feishu import Feishu
from tests.support.platforms.speech import Speech
from tests.support.platforms.traffic import settled
from tests.support.process import ROOT
from tests.support.waiting import eventually
from tools.hooks import hook

ENTRY = {
    "name": "ding",
    "agent": "mozi",
    "platform": "DingTalk",
    "app_key": 123,
    "app_secret": "the-app-secret",
}


@pytest.fixture
def agent(db):
    return AgentFactory(name="mozi")


def test_credentials_are_flat_keys_encrypted_and_never_exported(agent):
    entry = ENTRY | {"allow_from": ["a", 7], "streaming": "yes"}
    assert [apply({"bots": [entry]})[0].split()[-1] for _time in range(2)] == ["created", "unchanged"]
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM bots_bot")
        assert "the-app-secret" not in str(cursor.fetchall())
    shown = {"name": "ding", "agent": "mozi", "platform": "dingtalk", "app_key": "123", "streaming": True}
    assert export()["bots"] == [shown | {"allow_from": ["a", "7"]}]
    assert apply({"bots": export()["bots"]})[0].endswith("unchanged")
    assert apply({"bots": [{"name": "ding", "app_secret": "another-secret"}]})[0].endswith("updated")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"app_secret": ""}, "app_secret: This field is required"),
        ({"app_id": "x"}, "app_id: Unknown field. The fields are: .*app_key"),
        ({"platform": "slack"}, "platform: .*slack"),
        ({"api_url": "api.dingtalk.com"}, "api_url: Expected an address"),
        ({"streaming": "maybe"}, "streaming: Expected true or false"),
        ({"allow_from": ["*"]}, "no wildcard"),
        ({"name": "twin", "app_key": "taken"}, "app_key: The bot “first” already uses"),
    ],
)
def test_a_bad_entry_is_named(agent, changes, words):
    apply({"bots": [ENTRY | {"name": "first", "app_key": "taken"}]})
    with pytest.raises(BadFile, match=words):
        apply({"bots": [ENTRY | changes]})


def test_the_environment_seeds_only_an_installation_without_platform_bots(agent, monkeypatch, caplog):
    for name, value in (
        ("FEISHU_APP_ID", "cli_1"),
        ("FEISHU_APP_SECRET", " s3cret "),
        ("DINGTALK_APP_KEY", "k"),
    ):
        monkeypatch.setenv(name, value)
    seed_from_environment()
    monkeypatch.setenv("FEISHU_APP_ID", "cli_2")
    seed_from_environment()
    bot = Bot.objects.get()
    assert (bot.platform, bot.values["app_id"], bot.values["app_secret"]) == ("feishu", "cli_1", "s3cret")
    assert "DINGTALK_APP_SECRET: This field is required" in caplog.text


def test_no_platform_sdk_is_imported_without_a_bot():
    script = (
        "import sys, mozi_site.asgi, mozi_site.urls; print(*{name.split('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout
    sdks = {"lark_oapi", "dingtalk_stream", "botpy", "wechatpy", "neonize", "imapclient", "aiosmtplib"}
    assert "bots" in loaded.split() and sdks.isdisjoint(loaded.split())


def test_a_webchat_answer_costs_the_outbox_no_query(li):
    li.chat().ask("hi")
    answer = Message.objects.select_related("conversation").get(role="assistant")
    with CaptureQueriesContext(connection) as queries:
        deliveries.queue(answer.conversation, answer)
    assert not queries and deliveries.outcome_of(answer).state == "delivered"


def test_a_message_costs_few_queries_beside_its_turn(add_bot, monkeypatch):
    feishu, counts = add_bot(Feishu), {}
    feishu.ask("first contact")
    settled()

    def counted(step):
        def run(*arguments):
            with CaptureQueriesContext(connection) as queries:
                result = step(*arguments)
            counts[step.__name__] = max(len(queries), counts.get(step.__name__, 0))
            return result

        return run

    for name in ("next_work", "store_plan", "mark_sent"):
        monkeypatch.setattr(outbox_store, name, counted(getattr(outbox_store, name)))
    monkeypatch.setattr(triage, "begin", counted(triage.begin))
    feishu.ask("warm")
    settled()
    counts.clear()
    feishu.ask("hi")
    settled()
    assert sum(counts.values()) <= 42, counts


def test_admins_hear_once_that_a_bot_stays_down_and_that_it_is_back(add_bot, site, monkeypatch):
    monkeypatch.setattr(status, "ALERT_AFTER", timedelta(0))
    admin, ding = site.user("boss", admin=True), add_bot(DingTalk)
    ding.is_down = True
    ding.drop()
    told = Message.objects.filter(conversation__person=admin.person).order_by("pk")
    eventually(told.exists)
    ding.is_down = False
    eventually(lambda: told.all().count() == 2)
    assert "is down" in told[0].text and "connected again" in told[1].text


def test_a_silent_connection_is_noticed_without_an_api_call(add_bot, monkeypatch):
    monkeypatch.setattr(http, "HEARTBEAT_SECONDS", 0.3)
    ding = add_bot(DingTalk)
    ding.go_silent()
    eventually(lambda: ding.connections > 1)
    assert set(ding.calls) == {"/v1.0/gateway/connections/open"}


def test_calls_are_counted_and_what_waited_goes_when_the_bot_is_back(add_bot, site, client):
    client.force_login(site.user("boss", admin=True).person, "django.contrib.auth.backends.ModelBackend")
    ding = add_bot(DingTalk)
    ding.ask("hi")
    settled()
    eventually(lambda: ding.reactions)
    ding.configure(enabled=False)
    eventually(lambda: status.current(ding.bot).status == "off")
    assert ApiUse.objects.get().calls == len(ding.calls)
    spending = client.get(reverse("spending"), dict.fromkeys(("first", "last"), timezone.localdate()))
    assert f"Platform API,{ding.bot},{len(ding.calls)}," in spending.getvalue().decode()
    post(Conversation.objects.get().pk, "while it was off")
    ding.configure(enabled=True)
    ding.wait_for("while it was off")


@pytest.mark.parametrize("emulator", [Feishu, DingTalk])
def test_a_message_that_could_not_be_stored_is_not_acknowledged(add_bot, emulator, monkeypatch, caplog):
    platform, said = add_bot(emulator), Said("hello")
    with monkeypatch.context() as patch:
        patch.setattr(store, "_INSERT", "SELECT * FROM no_such_table WHERE %s IN (VALUES {})")
        platform.push(said)
        eventually(lambda: "could not handle an event" in caplog.text)
    platform.deliver(said)
    platform.wait_for("Echo: hello")
    assert said.acks == 1


def test_a_message_that_keeps_failing_does_not_hold_up_its_chat(add_bot, monkeypatch):
    describe = context.describe
    monkeypatch.setattr(
        context, "describe", lambda *args: 1 / 0 if args[1].text == "poison" else describe(*args)
    )
    ding = add_bot(DingTalk)
    ding.say("poison")
    ding.say("next")
    ding.wait_for("Echo: next")
    assert "went wrong" in ding.texts()[0]


def test_in_a_group_a_slow_download_holds_up_only_its_senders_messages(add_bot):
    feishu = add_bot(Feishu)
    feishu.downloads_open.clear()
    feishu.say(file=("log.txt", b"slow"), group="lab")
    feishu.say("read it", group="lab")
    feishu.say("and me?", group="lab", sender="wang")
    feishu.wait_for("Echo: and me?", "lab")
    asked = Message.objects.filter(role="user").order_by("pk")
    assert [message.text for message in asked] == ["and me?"]
    feishu.downloads_open.set()
    settled()
    assert [(message.text, len(message.files)) for message in asked.all()[1:]] == [("", 1), ("read it", 0)]


def test_the_manuals_platform_works_from_its_one_file(add_bot, site, tmp_path, monkeypatch):
    manual = (ROOT / "docs/adding-a-platform.md").read_text()
    (tmp_path / "relay").mkdir()
    (tmp_path / "relay/__init__.py").write_text(manual.split("```")[1].removeprefix("python"))
    monkeypatch.setattr(platforms, "__path__", [*platforms.__path__, str(tmp_path)])
    monkeypatch.setitem(registry.PLATFORMS, "relay", registry.discover()["relay"])

    class Relay(WebEmulator):
        platform, connected = "relay", True
        settings = property(lambda self: {"api_url": self.url, "key": "a-shared-key"})
        sender_id = str

        def routes(self):
            async def take(request):
                self.shown.append(Shown(**await request.json()))
                return web.Response()

            return [web.post("/send", take)]

    relay = add_bot(Relay)
    callback, said = f"{site.url}/bots/{relay.bot_name}/callback", {"id": "1", "from": "li", "text": "hi"}
    for key, answer in (("wrong", 403), ("a-shared-key", 200)):
        assert httpx2.post(callback, json=said, headers={"X-Key": key}, verify=False).status_code == answer
    relay.wait_for("Echo: hi")


def test_tidying_gives_up_what_waits_too_long_and_keeps_the_way_to_each_chat(add_bot, extend):
    reasons = []

    class Listener:
        @hook
        def delivery_failed(self, message, reason):
            reasons.append((message.text, reason))

    extend(Listener())
    ding = add_bot(DingTalk)
    for text in ("one", "two"):
        ding.ask(text)
    settled()
    ding.configure(enabled=False)
    eventually(lambda: status.current(ding.bot).status == "off")
    report = post(Conversation.objects.get().pk, "report")
    long_ago = timezone.now() - timedelta(days=31)
    Inbound.objects.update(received_at=long_ago)
    Delivery.objects.update(queued_at=long_ago)
    tasks.tidy()
    assert (
        reasons == [("report", "The bot was switched off or not running.")] and Inbound.objects.count() == 1
    )
    ding.configure(enabled=True)
    deliveries.resend(report)
    ding.wait_for("report")


def test_transcription_is_priced_and_stops_at_the_speakers_budget(add_bot, emulate):
    speech = emulate(Speech)
    provider = {"provider__name": "speech", "provider__base_url": f"{speech.url}/v1"}
    ChatModelFactory(name="ears", input_price=100_000, output_price=200_000, **provider)
    feishu = add_bot(Feishu, transcription_model="speech/ears")
    apply({"budgets": [{"each_person": True, "period": "day", "amount": 10}]})
    by_tokens = {"type": "tokens", "input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    for speech.usage in ({}, {"usage": by_tokens}, {"usage": {"type": "duration", "seconds": 99.5}}):
        feishu.ask("", voice=b"OggS voice")
        settled()
    calls = ModelCall.objects.filter(purpose="transcription", person=Conversation.objects.get().person)
    estimated, *reported = calls.order_by("pk").values_list("cost", flat=True)
    assert estimated > 0 and reported == [2, 10]
    assert "used up" in feishu.ask("", voice=b"OggS voice") and len(speech.heard) == 3
    speech.usage = {}
    assert "check the camera" in feishu.ask("", voice=b"OggS voice", sender="wang")


def test_deleting_a_bot_does_not_break_its_conversations(add_bot):
    ding = add_bot(DingTalk)
    ding.ask("hi", group="lab")
    settled()
    ding.bot.delete()
    eventually(lambda: not ding.connected)
    assert deliveries.outcome_of(post(Conversation.objects.get().pk, "late")).state == "failed"


def test_in_a_cluster_one_connector_has_the_bot_and_another_takes_over_its_stored_work(
    emulate, cluster, model
):
    feishu = emulate(Feishu)
    bot = {"name": "bot", "agent": "mozi", "platform": "feishu", "allow_from": ["ou_li"], "streaming": True}
    cluster.configure(model, bots=[feishu.settings | bot])
    cluster.start("--role", "worker", "--role", "web")
    first = cluster.start("--role", "connector")
    model.script(Say("word " * 40 + "end", delay=0.08))
    feishu.say("hello\x00", group="lab", thread="t")
    assert feishu.wait_for("end", "lab").updates
    cluster.start("--role", "connector")
    feishu.downloads_open.clear()
    said = feishu.say(file=("log.txt", b"stuck"))
    eventually(lambda: any("/resources/" in path for path in feishu.calls))
    assert feishu.connections == 1
    cluster.kill(first)
    feishu.downloads_open.set()
    feishu.wait_for("attachments/log.txt")
    feishu.deliver(said)
    feishu.say("bye")
    feishu.wait_for("Echo: bye")
    assert (feishu.connections, len(feishu.texts()), len(model.requests)) == (2, 2, 3)


def test_a_connector_that_lost_its_bot_plans_and_sends_nothing_more(add_bot, model, monkeypatch):
    feishu, stored, mark_sent = add_bot(Feishu), [], outbox_store.mark_sent
    usurper = Process.objects.create(pk=uuid4(), pid=1, expires_at=timezone.now() + timedelta(hours=1))

    def lose_the_bot_first(work, external_id):
        stored.append((work, len(work.parts)))
        Connection.objects.update(process=usurper.pk)
        mark_sent(work, external_id)

    monkeypatch.setattr(outbox_store, "mark_sent", lose_the_bot_first)
    model.script(Say("A long paragraph of text.\n\n" * 4000))
    feishu.say("write")
    eventually(lambda: stored and not stored[0][0].parts)
    [(work, planned)] = stored
    keys = set(Part.objects.values_list("key", flat=True))
    outbox_store.store_plan(work, [{"blocks": []}], planner=None, limits=None)
    assert planned > 1 and len(feishu.texts()) == 1 and Delivery.objects.get().state == "pending"
    assert set(Part.objects.values_list("key", flat=True)) == keys


def test_a_message_that_keeps_failing_is_given_up_visibly(add_bot, monkeypatch):
    feishu = add_bot(Feishu)
    monkeypatch.setattr(triage.admission, "contact_for", lambda *_: 1 / 0)
    feishu.say("hello")
    feishu.wait_for("Something went wrong inside Mozi")
    assert Inbound.objects.get().state == "refused"
