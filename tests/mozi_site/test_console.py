import csv
import io
import threading
from datetime import timedelta

import httpx2
import pytest
from django.contrib.auth.models import Group
from django.utils import timezone
from playwright.sync_api import expect

from agents import people, retention
from agents.models import AuditEvent, ChatModel, Conversation, HourlyCount, ModelCall, Person, Retention, Turn
from tests.support.emulator import Call, Say
from tests.support.factories import PASSWORD, PersonFactory, group
from tests.support.waiting import eventually
from tools import configuration


@pytest.fixture
def root(site):
    return site.user("root", admin=True)


def test_the_console_goes_from_a_checklist_to_charts_and_what_needs_attention(site, root, li, log_in, model):
    page = log_in(root, "/control")
    expect(page.get_by_role("link", name="Have a first chat")).to_be_visible()
    li.chat().ask("hi")
    model.script(Say(calls=[Call("bash", {"command": "true"})]))
    (chat := li.chat()).send("run it")
    chat.until("approval")
    eventually(HourlyCount.objects.filter(name="turns").exists)
    page.reload()
    expect(page.get_by_role("img", name="Turns: 1", exact=True)).to_be_visible()
    expect(page.get_by_text("1 alive")).to_be_visible()
    page.get_by_role("link", name="1 waiting").click()
    expect(page.locator("#result_list")).to_contain_text("bash")


def test_spending_opens_rightly_in_excel(site, root, client, model):
    ChatModel.objects.update(input_price=1000, output_price=0)
    configuration.changed()
    model.respond = lambda request: Say("Fine.", input_tokens=3000)
    chat = site.user("li", groups=["研发", "=1+1"]).chat()
    chat.ask("one")
    chat.ask("two")
    client.force_login(root.person)
    day = timezone.localdate()
    data = client.get(
        "/control/spending.csv", {"first": day - timedelta(1), "last": day + timedelta(1)}
    ).content
    assert data.startswith(b"\xef\xbb\xbf")
    costs = {(row[0], row[1]): row[6:7] for row in csv.reader(io.StringIO(data.decode("utf-8-sig")))}
    for key in (("Group", "研发"), ("Group", "'=1+1"), ("Person", "li"), ("Agent", "mozi")):
        assert costs[key] == ["6.000000"]
    assert client.get("/control/spending.csv", {"first": "soon"}).status_code == 400


def test_metrics_need_a_token_with_the_permission(site, root, li):
    li.chat().ask("hi")
    assert (httpx2.get(f"{site.url}/metrics").status_code, li.http.get("/metrics").status_code) == (401, 403)
    eventually(lambda: "mozi_turns_total 1.0" in root.http.get("/metrics").text)


@pytest.mark.parametrize(
    ("role", "opens"),
    [
        ("member", ""),
        ("agent manager", "agent/add"),
        ("auditor", "auditevent"),
        ("admin", "agent/add auditevent provider/add person/add"),
    ],
)
def test_what_each_role_opens(db, client, role, opens):
    people.create_roles()
    client.force_login(PersonFactory(groups=[role]))
    pages = ["agent/add", "auditevent", "provider/add", "person/add", "conversation"]
    assert [p for p in pages if client.get(f"/admin/agents/{p}/").status_code == 200] == opens.split()


def test_an_admin_cannot_hand_out_a_permission_that_they_lack(db, client):
    people.create_roles()
    group("readers").permissions.add(people.Permission.objects.get(codename="view_conversation"))
    client.force_login(PersonFactory(groups=["admin"]))
    for name in ("readers", "auditor"):
        form = {"username": name, "usable_password": "false", "groups": Group.objects.get(name=name).pk}
        client.post("/admin/agents/person/add/", form)
    assert [p.username for p in Person.objects.filter(username__in=["readers", "auditor"])] == ["auditor"]
    assert client.get(f"/admin/agents/person/{PersonFactory().pk}/password/").status_code == 403


def test_disabling_a_person_stops_their_turns_and_is_audited_like_sign_ins(root, li, client, model):
    model.script(Say("one two three four", hold=(hold := threading.Event())))
    li.chat().post("write")
    client.post("/login", {"username": "root", "password": "wrong"})
    client.post("/login", {"username": "root", "password": PASSWORD})
    client.post(
        "/admin/agents/person/", {"action": "disable", "_selected_action": [li.person.pk, root.person.pk]}
    )
    eventually(Turn.objects.filter(state="cancelled").exists)
    hold.set()
    assert [p.username for p in Person.objects.filter(is_active=True)] == ["root"]
    recorded = AuditEvent.objects.filter(actor="root").order_by("pk")
    assert [event.action for event in recorded] == ["sign-in failed", "signed in", "changed"]


def test_nothing_is_deleted_until_a_retention_period_is_set(li):
    old, new = li.chat(), li.chat()
    old.ask("hi")
    long_ago = timezone.now() - timedelta(days=31)
    Conversation.objects.filter(pk=old.id).update(updated_at=long_ago)
    ModelCall.objects.update(at=long_ago)
    new.ask("hi")
    retention.enforce()
    assert (Conversation.objects.count(), ModelCall.objects.count()) == (2, 2)
    for kind in ("conversations", "model_calls"):
        Retention.objects.create(kind=kind, days=30)
    retention.enforce()
    assert (str(Conversation.objects.get().pk), ModelCall.objects.count()) == (new.id, 1)


def test_the_checklist_outlasts_the_admins_own_first_chat(site, root, client):
    client.force_login(root.person)
    root.chat().ask("hi")
    page = client.get("/control").text
    assert "Add your colleagues" in page and "Download CSV" in page
    site.user("li")
    assert "Add your colleagues" not in client.get("/control").text
