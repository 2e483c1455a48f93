import re

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.db import transaction
from django.test import Client
from django.utils import timezone

from agents.models import AuditEvent, Person, Token
from bots.models import Identity, Invitation
from bots.people import admission, linking
from tests.support.factories import PASSWORD, PersonFactory, group

NEW = "a long new password"
CHOSEN = {"new_password1": NEW, "new_password2": NEW}


def link_in(text):
    return (found := re.search(r"/invitation/[\w-]{43}", text)) and found[0]


def invite(browser, username="li", **form):
    return link_in(browser.post("/admin/bots/invitation/add/", {"username": username, **form}).text)


def reader_role():
    (role := group("readers")).permissions.add(Permission.objects.get(codename="view_conversation"))
    return role


def test_a_link_lets_one_person_in_once(staff, client):
    link = invite(staff[1], name="李雷", groups=[group("member").pk])
    stored = str([*Invitation.objects.values(), *AuditEvent.objects.values()])
    assert link.rpartition("/")[2] not in stored
    assert "李雷" in client.get(link).text
    assert "too short" in client.post(link, dict.fromkeys(CHOSEN, "abc")).text
    assert client.post(link, CHOSEN)["Location"] == "/"
    li = get_user(client)
    assert (li.username, li.groups.get().name, li.check_password(NEW)) == ("li", "member", True)
    assert Client().post(link, CHOSEN).status_code == 404


@pytest.mark.parametrize(
    "change",
    [
        lambda li: Invitation.objects.update(expires_at=timezone.now()),
        lambda li: Person.objects.filter(username="li").update(is_active=False),
        lambda li: Person.objects.filter(username="hr").update(is_active=False),
        lambda li: Person.objects.get(username="hr").groups.clear(),
        lambda li: Person.objects.filter(username="li").update(is_superuser=True),
        lambda li: li.groups.add(reader_role()),
        lambda li: Token(person=li).issue(),
        lambda li: Client().force_login(li),
    ],
    ids=[
        "expired",
        "disabled",
        "inviter disabled",
        "inviter demoted",
        "superuser",
        "promoted",
        "token",
        "used",
    ],
)
def test_a_link_ends_when_its_inviter_could_no_longer_make_it(staff, client, change):
    link = invite(staff[1])
    change(Person.objects.get(username="li"))
    assert client.post(link, CHOSEN).status_code == 404
    assert not Person.objects.get(username="li").has_usable_password()


def test_an_invitation_gives_no_right_and_no_account_that_the_inviter_lacks(staff, client):
    root, hr = staff
    assert not invite(hr, groups=[reader_role().pk]) and not Person.objects.filter(username="li").exists()
    assert not invite(hr, "two words")
    wang = PersonFactory(username="wang")
    Person.objects.create_user("chen")
    assert not invite(hr, "WANG") and not invite(hr, "chen")
    link = invite(root, "wang")
    renew = {"action": "renew", "_selected_action": Invitation.objects.get().pk}
    assert "may not" in hr.post("/admin/bots/invitation/", renew, follow=True).text
    renewed = link_in(root.post("/admin/bots/invitation/", renew).text)
    assert client.get(link).status_code == 404 and client.post(renewed, CHOSEN).status_code == 302
    wang.refresh_from_db()
    assert wang.check_password(NEW) and not wang.check_password(PASSWORD)
    client.force_login(PersonFactory(groups=["auditor"]))
    assert client.post("/admin/bots/invitation/add/", {"username": "x"}).status_code == 403
    assert client.get("/admin/bots/invitation/upload/").status_code == 403


def test_a_link_does_not_follow_its_person_into_another_account(staff, client):
    identity = Identity.objects.create(platform="feishu", external_id="on_li")
    link = invite(staff[0], transaction.atomic(admission.person_of)(identity).username)
    linking.link(identity, PersonFactory())
    assert client.get(link).status_code == 404


def test_the_command_prints_a_link_that_an_admin_can_withdraw(staff, client, capsys):
    call_command("people", "invite", "li")
    link = link_in(capsys.readouterr().out)
    assert client.get(link).status_code == 200
    chosen = {"action": "delete_selected", "post": "yes", "_selected_action": Invitation.objects.get().pk}
    staff[1].post("/admin/bots/invitation/", chosen)
    assert client.get(link).status_code == 404
