"""The bill and the fire drill: a company on Feishu, with priced models."""

import csv
import io
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.urls import reverse
from django.utils import timezone

from agents.models import Conversation, Message, ModelCall, Token, Turn
from agents.wires import client as wire_client
from bots.connector import service, status
from bots.inbox import context
from bots.models import ApiUse, Contact
from memory.models import Collection, Edition, Passage
from mozi_site.apply import apply
from tests.bots.platforms.conftest import add_bot, emulate, hold, short_pauses  # noqa: F401
from tests.memory.test_embeddings import Embedder, embedded
from tests.support.client import User
from tests.support.emulator import Call, Fail, ModelEmulator, Say
from tests.support.factories import group
from tests.support.platforms.base import Said
from tests.support.platforms.feishu import Feishu
from tests.support.platforms.traffic import settled
from tests.support.waiting import eventually

CROWD = [f"colleague{n}" for n in range(50)]
BUSY = [f"engineer{n}" for n in range(5)]
PRICES = {"input_price": 1000, "output_price": 0}  # a thousand tokens cost 1


def paid(text="", *calls):
    return Say(text, calls, input_tokens=1000)


@pytest.fixture
def feishu(add_bot, model):  # noqa: F811
    apply({"providers": [{"name": "lab", "models": [{"id": "big", **PRICES}]}]})
    apply({"memory_settings": [{"agent": "mozi", "consolidate": False}]})  # it would take scripted replies
    model.respond = lambda request: paid("Echo: " + request.last_user_text.splitlines()[0])
    return add_bot(Feishu, allow_from=[f"ou_{name}" for name in ("li", "wang", *CROWD, *BUSY)])


@pytest.fixture
def boss(site, client):
    person = site.user("boss", admin=True).person
    client.force_login(person, "django.contrib.auth.backends.ModelBackend")
    return person


def joins(feishu, name, department):
    feishu.ask("/help", sender=name)
    person = Contact.objects.get(sender_id=f"ou_{name}").identity.person
    person.groups.add(group(department))
    return person


def nightly_job(site, person):
    site.users.append(owner := User(site.url, Token(person=person).issue()))
    job = {"name": "nightly", "kind": "agent", "schedule": {"every": 86400}, "message": "report"}
    job["conversation"] = str(Conversation.objects.get(person=person, kind="chat").pk)
    return owner, owner.http.post("/api/jobs", json=job).raise_for_status().json()


def test_a_loop_stops_at_the_cap_and_the_bill_adds_up(feishu, model, site, boss, client, monkeypatch):
    monkeypatch.setattr(service, "BOOK_SECONDS", 0)
    li, wang = joins(feishu, "li", "R&D"), joins(feishu, "wang", "R&D")
    daily, monthly = {"each_person": True, "period": "day"}, {"group": "R&D", "period": "month"}
    apply({"budgets": [daily | {"amount": 10}, monthly | {"amount": 3000}]})

    model.script(*(paid("", Call("calculator", {"expression": f"{n} + 1"})) for n in range(10)))
    feishu.say("keep counting", sender="wang")
    feishu.wait_for("is used up", "wang")
    warning, stop = feishu.texts("wang")[1:]
    assert "80%" in warning and "10 a day" in stop and len(model.requests) == 10

    model.script(paid("", Call("subagent", {"task": "Read the log."})), paid("Nothing odd."), paid("Read."))
    assert feishu.ask("read the log") == "Read."
    for _time in range(3):
        model.script(paid("word " * 1500))
        feishu.ask("tell me more")
    settled()
    assert "Summarised" in feishu.ask("/compact")
    owner, job = nightly_job(site, li)
    model.script(paid("The nightly report."))
    owner.http.post(f"/api/jobs/{job['id']}/run").raise_for_status()
    feishu.wait_for("The nightly report.")
    settled()

    eventually(lambda: ApiUse.objects.filter(calls=len(feishu.calls)).exists())
    sheet = client.get(reverse("spending"), dict.fromkeys(("first", "last"), timezone.localdate()))
    lines = list(csv.DictReader(io.StringIO(sheet.getvalue().decode("utf-8-sig"))))
    bill = {(line["By"], line["Name"]): Decimal(line["Cost"]) for line in lines if line["Cost"]}
    total = len(model.requests)
    assert bill["Group", "R&D"] == bill["Agent", "mozi"] == total
    assert (bill["Person", wang.username], bill["Person", li.username]) == (10, total - 10)
    assert wang.username.endswith("-Wang")
    assert bill["Job", "nightly"] == bill["Purpose", "summary"] == bill["Purpose", "subagent"] == 1
    counted = [(line["Name"], int(line["Calls"])) for line in lines if line["By"] == "Platform API"]
    assert counted == [(feishu.bot_name, len(feishu.calls))]

    feishu.ask("hello?", sender="wang")
    settled()
    receipts = client.get("/admin/bots/inbound/?q=Wang").text
    assert "is used up" in receipts and len(model.requests) == total


def test_the_fallback_answers_and_a_local_agent_stays_local(feishu, model, site, boss, client, monkeypatch):
    monkeypatch.setattr(wire_client, "BACKOFF_SECONDS", [0.01] * len(wire_client.BACKOFF_SECONDS))
    with ModelEmulator() as vllm, Embedder() as cloud:
        providers = [
            {
                "name": name,
                "preset": "custom-openai",
                "base_url": at.url,
                "api_key": at.key,
                "models": ["big"],
            }
            for name, at in (("vllm", vllm), ("cloud", cloud))
        ]
        manuals = {"name": "manuals", "everyone": True, "agents": ["mozi", "local"]}
        apply(
            {
                "providers": providers,
                "agents": [
                    {"name": "mozi", "fallbacks": ["vllm/big"]},
                    {"name": "local", "model": "vllm/big"},
                ],
                "bots": [{"name": "local", "agent": "local", "platform": "webchat"}],
                "collections": [manuals | {"embedding_provider": "cloud", "embedding_model": "narrow"}],
            }
        )
        model.respond = lambda request: Fail(503)
        vllm.script(Say("The fallback here."))
        assert "The fallback here." in feishu.ask("anyone?")
        settled()

        manual = SimpleUploadedFile("manual.md", b"E-203: reseat the cable.")
        client.post(
            "/admin/memory/document/add/", {"collection": Collection.objects.get().pk, "uploads": manual}
        )
        eventually(lambda: not Edition.objects.filter(state="indexing").exists())
        embedded(Passage)
        before = (len(model.requests), list(cloud.inputs))
        vllm.script(
            Say(calls=[Call("knowledge_search", {"query": "E-203"})]), Say("Reseat it."), Say("A title")
        )
        site.user("zhao", admin=True).chat("local", generate_title=True).ask("What is E-203?")
        eventually(Conversation.objects.filter(title="A title").exists)
        assert "reseat the cable" in vllm.requests[-2].tool_results[0]
        feishu.configure(agent="local")
        vllm.respond = lambda request: Fail(503)
        feishu.ask("and now?")
        settled()
        assert Turn.objects.latest("pk").state == "failed"
        assert all(before) and (len(model.requests), cloud.inputs) == before
        assert set(ModelCall.objects.filter(agent__name="local").values_list("model", flat=True)) == {
            "vllm/big"
        }


def test_fifty_people_are_served_beside_five_long_tasks(feishu, model, hold):  # noqa: F811
    model.script(*(Say("the long task is done", hold=hold) for _name in BUSY))
    for name in BUSY:
        feishu.say("analyse everything", sender=name)
    eventually(lambda: len(model.requests) == len(BUSY))
    burst = [Said(f"I am {name}", sender=name) for name in CROWD]
    for said in burst:
        feishu.push(said)
    eventually(lambda: {said.id for said in burst} <= set(feishu.reactions))
    eventually(lambda: len(feishu.shown) == len(CROWD))
    assert all(feishu.texts(name) == [f"Echo: I am {name}"] for name in CROWD)
    hold.set()
    for name in BUSY:
        feishu.wait_for("the long task is done", name)
    assert set(Counter(feishu.reactions).values()) == {1}


def test_a_cut_connection_is_reported_and_nothing_is_answered_twice(feishu, model, boss, hold, monkeypatch):  # noqa: F811
    monkeypatch.setattr(status, "ALERT_AFTER", timedelta(0))
    model.script(Say("written during the cut", hold=hold))
    before_the_cut = feishu.say("first")
    eventually(lambda: model.requests)
    feishu.is_down = True
    feishu.drop()
    alerts = Message.objects.filter(conversation__person=boss).order_by("pk").values_list("text", flat=True)
    assert "is down" in eventually(alerts.first)
    hold.set()
    eventually(Turn.objects.filter(state="done").exists)
    feishu.is_down = False
    during_the_cut = Said("second")
    for said in (before_the_cut, during_the_cut, during_the_cut):
        feishu.deliver(said)
    feishu.wait_for("Echo: second")
    settled()
    assert feishu.texts() == ["written during the cut", "Echo: second"] and len(model.requests) == 2
    eventually(alerts.filter(text__contains="connected again").exists)


def test_a_name_shows_where_each_message_stopped(feishu, boss, client, monkeypatch):
    feishu.say("no mention", group="lab", mention=False, sender="wang")
    feishu.say("a stranger", sender="eve")
    settled()
    feishu.failures.append("gone")
    feishu.say("undeliverable")
    settled()
    stops = {"Wang": "not to the bot", "Eve": "Access has been requested", "Li": "Answered: Not delivered"}
    with monkeypatch.context() as patch:
        patch.setattr(context, "own_words", lambda *_arguments: 1 / 0)
        assert "went wrong" in feishu.ask("a fault", quote="earlier", sender="engineer1")
    feishu.downloads_open.clear()
    feishu.say(file=("slow.log", b"x"), sender="engineer2")
    eventually(lambda: any("/resources/" in path for path in feishu.calls))
    stops |= {"engineer1": "ZeroDivisionError", "Engineer2": "being fetched"}
    for name, stop in stops.items():
        page = client.get("/admin/bots/inbound/", {"q": name}).text
        assert [words for words in stops.values() if words in page] == [stop]


def test_on_a_spare_machine_bots_and_jobs_start_paused(feishu, site, installation, tmp_path):
    owner, job = nightly_job(site, joins(feishu, "li", "R&D"))
    feishu.ask("last night")
    settled()
    call_command("backup", archive := str(tmp_path / "last-night.tar.gz"))
    assert f"Paused bots: {feishu.bot_name}" in installation.run("restore", archive).stdout
    installation.start()
    site.users.append(there := User(installation.url, owner.token))
    assert job["enabled"] and [restored["enabled"] for restored in there.items("/api/jobs")] == [False]
    assert "Echo: still there?" in there.chat().ask("still there?")
    assert feishu.ask("and here?") == "Echo: and here?" and feishu.connections == 1
