import pytest
from django.contrib.auth.models import Permission
from playwright.sync_api import expect

from agents.models import Agent, AuditEvent, Provider, Token
from tests.support.emulator import Call, Say
from tests.support.factories import PASSWORD, PersonFactory, group


@pytest.fixture
def root(site):
    return site.user("root", admin=True)


def test_a_provider_is_added_and_tested_and_its_key_is_never_shown(root, log_in, model):
    page = log_in(root, "/admin/agents/provider/add/")
    page.fill("[name=name]", "second")
    page.select_option("[name=preset]", "deepseek")
    page.fill("[name=base_url]", model.url.removesuffix("/v1") + "/v1/chat/completions ")
    page.fill("[name=api_key]", "sk-wrong-key")
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("refused the API key")).to_be_visible()
    page.fill("[name=api_key]", f" {model.key} \n")
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("second works")).to_be_visible()
    expect(page.get_by_text("Its models:")).to_be_visible()
    assert model.key not in page.content()

    page.fill("[name=base_url]", "http://127.0.0.1:9/v1")
    page.click("[name=_save]")
    expect(page.get_by_text("The address has changed")).to_be_visible()
    assert model.key not in page.content()
    page.fill("[name=base_url]", model.url)
    with page.expect_navigation():
        page.click("[name=_save]")
    assert Provider.objects.get(name="second").api_key == model.key


def test_a_conversation_shows_its_steps_as_text_and_reading_it_is_audited(root, li, log_in, model):
    model.script(Say(calls=[Call("calculator", {"expression": "6*7"})]), Say("<b>42</b>"))
    chat = li.chat()
    chat.ask("6*7?")
    turn = log_in(root, f"/admin/agents/conversation/{chat.id}/change/").locator(".mozi-turn")
    for shown in ("calculator", "<b>42</b>", "lab/big", "first token after"):
        expect(turn).to_contain_text(shown)
    assert AuditEvent.objects.get(action="conversation read").subject == "li"


def test_a_token_is_shown_once(root, li, client):
    client.force_login(root.person)
    shown = client.post("/admin/agents/token/add/", {"person": li.person.pk, "name": "script"}).context[
        "token"
    ]
    assert Token.holder(shown) == li.person
    assert shown not in client.get(f"/admin/agents/token/{Token.objects.last().pk}/change/").text


def test_staff_cannot_raise_their_own_rights(site, root, client):
    manager = PersonFactory(is_staff=True)
    manager.user_permissions.set(Permission.objects.filter(content_type__app_label__in=["agents", "auth"]))
    client.force_login(manager)
    for target in (manager, root.person):
        assert (
            client.post(f"/admin/agents/person/{target.pk}/change/", {"is_superuser": "on"}).status_code
            == 403
        )
    assert client.get(f"/admin/agents/person/{root.person.pk}/password/").status_code == 403
    shown = client.post("/admin/agents/token/add/", {"person": root.person.pk}).context["token"]
    assert Token.holder(shown) == manager
    assert (
        'name="shell_unconfined"'
        not in client.get(f"/admin/agents/agent/{Agent.objects.get().pk}/change/").text
    )
    assert 'name="permissions"' not in client.get(f"/admin/auth/group/{group('staff').pk}/change/").text


def test_a_person_is_deleted_with_their_conversations_and_files(root, li, client, home):
    chat = li.chat()
    chat.ask("hi", attachments=[chat.upload("a.txt", b"a").json()["id"]])
    client.force_login(root.person)
    assert client.post(f"/admin/agents/person/{li.person.pk}/delete/", {"post": "yes"}).status_code == 302
    assert not [path for path in home.rglob("*") if path.is_file()]


@pytest.mark.parametrize("path", ["/login", "/admin/login/"])
def test_logins_are_throttled(db, client, path):
    PersonFactory(username="li", admin=True)
    PersonFactory(username="wang", admin=True)
    for _ in range(5):
        client.post(path, {"username": "li", "password": "guess"})
    assert client.post(path, {"username": "li", "password": PASSWORD}).status_code == 429
    assert client.post(path, {"username": "wang", "password": PASSWORD}).status_code == 302


def test_a_group_is_offered_only_permissions_that_grant_something(site, client):
    client.force_login(site.user("root", admin=True).person)
    form = client.get("/admin/auth/group/add/").context["adminform"].form
    offered = set(form.fields["permissions"].queryset.values_list("codename", flat=True))
    assert offered >= {"change_agent", "add_toolrule", "view_status", "others_memories", "view_modelcall"}
    assert not offered & {"view_attachment", "add_process", "view_session"}
