import subprocess
import sys

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import Permission
from django.db import connection
from django.test import Client
from yarl import URL

from agents.models import AuditEvent, Person
from bots.models import Bot, Contact, Identity, SignInMethod
from bots.people import admission
from bots.platforms.messages import Sender
from bots.signin import invitations, views
from mozi_site.apply import apply
from mozi_site.apply_file import BadFile
from tests.support.factories import AgentFactory, BotFactory, PersonFactory, group
from tests.support.signin import DingTalkDoor, FeishuDoor, OpenIDDoor, WeComDoor
from tests.support.waiting import eventually, free_port


@pytest.fixture(params=[FeishuDoor, DingTalkDoor, WeComDoor, OpenIDDoor])
def door(request, open_door):
    return open_door(request.param)


def who(client):
    return get_user(client).pk


def test_a_first_sign_in_makes_a_plain_account_and_takes_over_nobody(door, client):
    namesake = PersonFactory(username="li", name="Li", email="li@acme.test", admin=True)
    door.configure(groups=["staff", "later a role"])
    group("later a role").permissions.add(Permission.objects.first())
    assert door.enter(client, next="/memory")["Location"] == "/memory"
    person = Person.objects.exclude(pk=namesake.pk).get(pk=who(client))
    assert (person.name, [g.name for g in person.groups.all()]) == ("Li", ["staff"])
    assert not (person.is_staff or person.is_superuser or person.has_usable_password())
    getattr(door, "tokens", set()).clear()
    door.enter(again := Client())
    assert who(again) == person.pk and Person.objects.count() == 2
    page = again.post("/links", {"do": "unlink", "id": Identity.objects.get().pk}, follow=True)
    assert "only way to log in" in page.text


def test_another_tenant_a_disabled_person_and_a_cancelled_visit_stay_out(door, client):
    door.company = "other"
    assert "not in this company" in door.enter(client).text
    door.company, door.cancels = "acme", True
    assert "cancelled" in door.enter(client).text
    assert not Person.objects.exists()
    door.cancels = False
    door.enter(Client())
    Person.objects.update(is_active=False)
    assert "switched off" in door.enter(client).text
    assert who(client) is None and Person.objects.count() == 1
    assert AuditEvent.objects.filter(action="sign-in failed").count() == 1


def test_a_code_works_once_and_only_in_the_browser_that_asked(door, client):
    callback, other = door.visit(client), Client()
    cookie = client.cookies[views.COOKIE].value
    assert other.get(callback).status_code == 400
    door.visit(other)
    assert other.get(callback).status_code == 400
    assert client.get(callback).status_code == 302
    other.cookies[views.COOKIE] = cookie
    assert "did not accept" in other.get(callback).text
    assert who(other) is None and who(client)


@pytest.mark.parametrize("kind", [FeishuDoor, OpenIDDoor])
def test_pkce_makes_another_visits_code_useless(open_door, kind, client):
    door = open_door(kind)
    code = URL(door.visit(Client())).query["code"]
    assert "did not accept" in client.get(str(URL(door.visit(client)).update_query(code=code))).text
    assert who(client) is None


def test_a_wrong_secret_and_a_dead_service_are_named_without_the_secret(door, client, caplog):
    door.configure(client_secret="not-the-secret")
    assert "did not accept" in door.enter(client).text
    callback = door.visit(client)
    door.configure(url=f"http://127.0.0.1:{free_port()}")
    page = client.get(callback).text
    assert "no usable answer" in page and "not-the-secret" not in page + caplog.text


def test_next_never_leaves_the_site_and_a_visit_expires(open_door, monkeypatch):
    door = open_door(FeishuDoor)
    for onward in ("https://elsewhere.test/", "//elsewhere.test", "/\\elsewhere.test", "javascript:alert(1)"):
        assert door.enter(Client(), next=onward)["Location"] == "/"
    callback = door.visit(client := Client())
    monkeypatch.setattr(views, "ATTEMPT_SECONDS", -1)
    assert "expired" in client.get(callback).text


@pytest.mark.parametrize(
    "claims",
    [{"nonce": "x"}, {"nonce": None}, {"aud": "x"}, {"iss": "https://x.test"}, {"exp": 1}, {"sub": ""}, {}],
    ids=str,
)
def test_an_id_token_is_checked(open_door, client, claims):
    door = open_door(OpenIDDoor)
    door.claims, door.signer = claims, "provider" if claims else "someone else"
    assert "did not accept" in door.enter(client).text and not Person.objects.exists()


def test_openid_providers_differ(open_door):
    door = open_door(OpenIDDoor, tenant="groups = staff")
    door.metadata = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    door.claims = {"groups": ["former staff"]}
    assert door.enter(Client()).status_code == 403
    door.claims = {"groups": ["vpn", "staff"], "aud": [door.client]}
    assert door.enter(Client()).status_code == 302
    door.metadata = {"issuer": "https://other.test"}
    assert "its issuer is" in Client().post("/signin/work").text


def test_guests_of_the_company_are_outsiders(open_door, client):
    ding = open_door(DingTalkDoor)
    ding.external_contacts, ding.strangers = {"li"}, {"wang"}
    for ding.visitor in ("li", "wang"):
        assert "not in this company" in ding.enter(client).text
    wecom = open_door(WeComDoor)
    wecom.company = "linked"
    assert "not in this company" in wecom.enter(client).text


@pytest.mark.parametrize("kind", [FeishuDoor, DingTalkDoor])
def test_a_sender_whom_one_bot_admitted_gets_an_account_only_if_an_admin_meant_it(
    open_door, site, client, kind
):
    door = open_door(kind, create_accounts=False)
    bot = {"name": "chat", "agent": "mozi", "platform": door.platform, "allow_from": [door.sender_id("li")]}
    apply({"bots": [bot | door.settings]})
    assert "Echo: hi" in door.ask("hi")
    assert "no account here" in door.enter(client).text
    door.configure(create_accounts=True)
    Contact.objects.update(standing="blocked")
    assert "no account here" in door.enter(client).text
    Contact.objects.update(standing="none")
    door.enter(client)
    assert who(client) == Person.objects.get().pk == Identity.objects.get().person_id
    Bot.objects.get(name="chat").delete()
    eventually(lambda: not door.connected)


def test_wecom_signs_in_the_person_whom_its_app_knows(open_door, client):
    door = open_door(WeComDoor)
    door.enter(client)
    contact = admission.contact_for(
        BotFactory(platform="wecom-app"), Sender("li", door.corp_id, insider=True)
    )
    assert contact.identity.person_id == who(client)


def test_an_existing_account_is_joined_by_its_owner_or_by_invitation(door, client):
    door.configure(create_accounts=False)
    client.force_login(li := PersonFactory(username="li"))
    assert "Link by signing in" in client.get("/links").text
    door.enter(client, link="")
    door.enter(fresh := Client())
    assert who(fresh) == li.pk
    ((wang, link),) = invitations.invite(None, "wang").items()
    token = link.rpartition("/")[2]
    assert "belongs to another person" in door.enter(Client(), invitation=token).text
    door.visitor = "wang"
    door.enter(fresh := Client(), invitation=token)
    assert who(fresh) == wang.pk and Client().get(link).status_code == 404


def test_only_a_superuser_manages_methods_and_the_secret_stays_hidden(staff, open_door):
    (root, hr), door = staff, open_door(FeishuDoor)
    AgentFactory(name="payroll")
    page = f"/admin/bots/signinmethod/{SignInMethod.objects.get().pk}/change/"
    assert {hr.get(p).status_code for p in (page, "/admin/bots/signinmethod/add/")} == {403}
    assert door.registered in root.get(page).text
    door.scopes.remove("tenant:tenant:readonly")
    form = door.method | {"name": "work", "client_secret": "", "create_accounts": "on", "enabled": "on"}
    shown = root.post(page, form | {"bots_signinmethod_save_and_test": ""}, follow=True).text
    assert "tenant:tenant:readonly" in shown and "no groups: payroll" in shown and door.secret not in shown
    assert root.post(page, form | {"groups": group("admin").pk}).context["errors"]
    with connection.cursor() as cursor:
        cursor.execute("SELECT client_secret FROM bots_signinmethod")
        assert door.secret not in cursor.fetchone()[0]


def test_the_test_button_passes_a_working_method(staff, door):
    chosen = {"action": "test_selected", "_selected_action": SignInMethod.objects.get().pk}
    assert "work answers" in staff[0].post("/admin/bots/signinmethod/", chosen, follow=True).text


@pytest.mark.parametrize(
    "wrong", [{"tenant": ""}, {"tenant": "acme"}, {"url": "http://sso.test"}, {"groups": ["admin"]}], ids=str
)
def test_an_unsafe_method_is_refused(staff, wrong):
    method = {
        "name": "sso",
        "kind": "oidc",
        "client_id": "a",
        "client_secret": "b",
        "url": "https://sso.test",
    }
    with pytest.raises(BadFile, match=next(iter(wrong))):
        apply({"sign_in": [method | {"tenant": "*"} | wrong]})
    assert not SignInMethod.objects.exists()


def test_without_a_method_there_is_no_way_in_and_nothing_is_loaded(transactional_db, client, installation):
    assert "Continue with" not in client.get("/login").text
    assert client.post("/signin/work").status_code == client.get("/signin/work/callback").status_code == 404
    code = "import mozi_site.asgi, mozi_site.urls, sys; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], env=installation.environment, text=True
    ).split()
    assert "bots.signin.views" in loaded and not {"authlib", "joserfc", "requests", "python_calamine"} & set(
        loaded
    )
