"""Who may talk, and linking a platform's sender to an account."""

import re

import pytest
from django.test import Client

from agents.conversations import post, tell
from agents.models import Approval, Conversation, Message, Person, Space, ToolRule
from agents.models.conversation import workspace_folder
from bots.models import Contact, Delivery, Identity, Inbound
from bots.outbox import deliveries
from bots.people import admission, codes
from tests.support.emulator import Call, Say
from tests.support.factories import group
from tests.support.platforms.dingtalk import DingTalk
from tests.support.platforms.feishu import Feishu
from tests.support.platforms.traffic import WRITE, settled


@pytest.fixture
def ding(add_bot):
    return add_bot(DingTalk)


def browser_of(user):
    (client := Client()).force_login(user.person, "django.contrib.auth.backends.ModelBackend")
    return client


def new_code(client):
    return re.search(r"LINK-\w+-\w+", client.post("/links", {"do": "code"}).text)[0]


def confirm(client):
    offered = re.search(r'name="id" value="(\d+)"', client.get("/links/offer").text)[1]
    return client.post("/links", {"do": "confirm", "id": offered}, follow=True).text


def link(platform, user, sender):
    client = browser_of(user)
    assert "confirm" in platform.ask(new_code(client), sender=sender)
    page = confirm(client)
    settled()
    return page


def test_a_listed_sender_needs_no_account_or_group_until_they_are_removed(ding, site, model):
    site.agent.groups.add(group("engineers"))
    assert "Echo: hi" in ding.ask("hi")
    person = site.agent.people.get()
    assert not (person.groups.exists() or person.has_usable_password() or person.is_staff)
    ding.configure(allow_from=[ding.sender_id("wang")])
    assert not site.agent.people.exists() and not person.chats.exists()
    assert deliveries.outcome_of(post(Conversation.objects.get().pk, "a job's result")).state == "failed"
    assert "requested" in ding.ask("again")
    assert len(model.requests) == 1 and ding.connections == 1


def test_a_grant_that_an_admin_made_or_another_bot_needs_stays(add_bot, site):
    site.agent.groups.add(group("engineers"))
    first, second = add_bot(Feishu), add_bot(Feishu)
    for platform in (first, second):
        platform.ask("hi")
    assert Person.objects.count() == Space.objects.count() == 1
    first.configure(allow_from=[])
    assert site.agent.people.count() == 1
    second.bot.delete()
    assert not site.agent.people.exists()


def test_the_organisation_still_needs_the_agents_groups(add_bot, site, model):
    site.agent.groups.add(group("hr"))
    assert "requested" in add_bot(DingTalk, access="organisation").ask("hi", sender="chen")
    assert not model.requests


def test_an_outsider_with_an_insiders_staff_id_is_someone_else(ding, model):
    ding.ask("hi")
    assert "requested" in ding.ask("hi", outsider=True)
    assert Identity.objects.count() == 2 and len(model.requests) == 1


def test_admitting_and_blocking(ding, site, model):
    admin = site.user("boss", admin=True).person
    site.agent.groups.add(group("engineers"))
    ding.ask("hello", sender="eve")
    admission.decide(Contact.objects.get(), "admitted", admin)
    ding.wait_for("send your message again", "eve")
    assert "Echo: thanks" in ding.ask("thanks", sender="eve")
    admission.decide(Contact.objects.get(), "blocked", admin)
    ding.say("more", sender="eve")
    settled()
    assert len(ding.texts("eve")) == 3 and len(model.requests) == 1 and not site.agent.people.exists()


def test_a_disabled_person_is_refused_everywhere(ding, model):
    model.script(WRITE)
    ding.say("write it")
    question = ding.wait_for("note.txt")
    person = Person.objects.get()
    person.is_active = False
    person.save()
    ding.click(question, "Approve", "li")
    assert "switched off" in ding.ask("yes")
    ding.say("hello", group="lab")
    settled()
    assert Approval.objects.get().state != "approved" and len(model.requests) == 1


def test_a_linked_person_has_one_space_on_every_platform(add_bot, site, li, model):
    site.agent.groups.add(engineers := group("engineers"))
    li.person.groups.add(engineers)
    li.chat().ask("from the web")
    for platform in (add_bot(DingTalk, allow_from=[]), add_bot(Feishu, allow_from=[])):
        assert "Linked." in link(platform, li, "li")
        assert "Echo: hi" in platform.ask("hi")
    assert Space.objects.get().conversations.count() == 3 and Person.objects.count() == 1
    assert not Message.objects.filter(text__contains="LINK-").exists()
    assert not Inbound.objects.filter(payload__contains="LINK-").exists()


def test_linking_keeps_what_both_had(ding, site, li, model):
    site.allow("write_file")
    web = li.chat()
    for ask, name in ((web.ask, "web"), (ding.ask, "ding")):
        remember = Call("memory_store", {"content": f"{name} looks after arm-07"})
        write = [Call("write_file", {"path": path, "content": name}) for path in ("note.txt", f"{name}.txt")]
        model.script(Say(calls=[remember, *write]), Say(f"Kept by {name}."))
        assert f"Kept by {name}." in ask("keep this")
    ding.ask("in the group", group="lab")
    settled()
    assert "Linked." in link(ding, li, "li")
    space = Space.objects.get(person__isnull=False)
    assert list(Person.objects.all()) == [li.person] == [space.person]
    files = {path.name: path.read_text() for path in workspace_folder(space.pk).glob("*.txt")}
    assert files == {"note.txt": "web", "note-dingtalk.txt": "ding", "web.txt": "web", "ding.txt": "ding"}
    found = li.items("/api/memories", agent="mozi", q="arm-07")
    assert sorted(memory["text"].split()[0] for memory in found) == ["ding", "web"]
    ding.ask("and now?")
    assert "Kept by ding." in str(model.requests[-1].messages) and li.person.chats.count() == 3


def test_nothing_is_linked_until_the_codes_owner_confirms(ding, li, model):
    client = browser_of(li)
    code = new_code(client)
    assert "confirm" in ding.ask(f"　{code.lower()} ", sender="eve")
    assert "wrong, used or expired" in ding.ask(code, sender="mallory")
    assert "Eve" in client.get("/links").text
    assert "requested" in ding.ask("what do you know?", sender="eve")
    client.post("/links", {"do": "cancel"})
    assert (
        "expired"
        in client.post("/links", {"do": "confirm", "id": Contact.objects.first().pk}, follow=True).text
    )
    assert not li.person.identities.exists() and not model.requests


def test_a_code_said_in_a_group_is_void_and_reaches_no_model(add_bot, li, model):
    feishu, code = add_bot(Feishu), new_code(browser_of(li))
    assert "void" in feishu.ask(code, group="lab", mention=False)
    assert "wrong, used or expired" in feishu.ask(code, sender="eve")
    feishu.ask("what was said?", group="lab", sender="wang")
    assert "LINK-" not in str(model.requests[0].messages)


def test_guessing_codes_is_throttled(ding, li):
    code = new_code(browser_of(li))
    for _guess in range(codes.TRIES_AN_HOUR):
        ding.ask("LINK-AAAA-AAAA", sender="eve")
    assert "Too many" in ding.ask(code, sender="eve")
    assert codes.offered_to(li.person) is None


def test_someone_elses_identity_cannot_be_taken_over(ding, site, li):
    link(ding, li, "li")
    assert "another person" in link(ding, site.user("wang"), "li")
    assert Identity.objects.get().person == li.person


def test_after_unlinking_the_chat_learns_nothing_more(ding, li, model):
    link(ding, li, "li")
    ding.ask("my secret is 42")
    settled()
    earlier = Conversation.objects.get()
    browser_of(li).post("/links", {"do": "unlink", "id": Identity.objects.get().pk})
    shown = len(ding.shown)
    tell(li.person.pk, "private notice")
    assert deliveries.outcome_of(post(earlier.pk, "a job's result")).state == "failed"
    ding.ask("what is my secret?")
    assert (
        "42" not in str(model.requests[-1].messages[1:]).replace(":42", "") and len(ding.shown) == shown + 1
    )
    assert Message.objects.filter(conversation__person=li.person, text="my secret is 42").exists()


def test_an_approval_for_someone_else_is_asked_in_private(ding, site, model):
    chen = site.user("chen", groups=["leads"])
    link(ding, chen, "chen")
    ding.ask("hi", sender="chen")
    ToolRule.objects.create(tool="write_file", decision="ask", approvers=group("leads"))
    model.script(WRITE, Say("Written."))
    assert "leads" in ding.ask("write it", group="lab")
    question = ding.wait_for("note.txt", "chen")
    assert "not yours" in ding.click(question, "Approve", "li")
    assert "not yours" in ding.click(question, "Approve", "chen", corp="other")
    assert "chen approved" in ding.click(question, "Approve", "chen")
    ding.wait_for("Written.", "lab")
    assert not any("note.txt" in text for text in ding.texts("lab")) and not question.buttons


def test_nothing_private_is_shown_in_a_group(ding, model):
    ding.ask("/memory add my salary is 9000")
    ding.ask("the password is swordfish")
    for text in ("/memory", "/sessions", "what did I tell you?"):
        ding.ask(text, group="lab")
    for secret in ("salary", "swordfish"):
        assert secret not in str(ding.texts("lab")) + str(model.requests[-1].messages)


def test_the_message_tool_reaches_only_the_requesters_chats_after_approval(ding, model):
    ding.ask("hi", group="lab")
    ding.ask("hi", group="board", sender="wang")
    model.script(
        *(Say(calls=[Call("message", {"chat": c, "text": "Tests passed."})]) for c in ("board", "lab"))
    )
    model.script(Say("Sent."))
    ding.say("tell them")
    ding.wait_for("To: lab")
    assert "lab" in model.requests[-1].tool_results[0] and "board" not in model.requests[-1].tool_results[0]
    assert len(ding.texts("lab")) == 1
    ding.say("yes")
    assert ding.wait_for("Tests passed.", "lab").text.startswith("From Li:")
    assert len(ding.texts("board")) == 1


def test_in_a_group_the_message_tool_names_none_of_the_persons_other_groups(ding, model):
    ding.ask("hi", group="layoffs")
    model.script(Say(calls=[Call("message", {"chat": "?", "text": "x"})]), Say("No."))
    ding.ask("where can you write?", group="lab")
    assert "layoffs" not in model.requests[-1].tool_results[0]


def test_leaving_a_group_ends_the_membership(add_bot):
    feishu = add_bot(Feishu)
    feishu.ask("hi", group="lab")
    feishu.answer_to(
        "im.chat.member.user.deleted_v1", {"chat_id": "oc_lab", "users": [{"user_id": {"open_id": "ou_li"}}]}
    )
    assert not Person.objects.get().chats.exists()


def test_a_flood_is_refused_a_few_times_and_then_in_silence(ding, site, model):
    site.change_agent(messages_per_minute=1)
    for number in range(8):
        ding.say(f"message {number}")
    settled()
    assert len(model.requests) == 1 and Delivery.objects.filter(message=None).count() == 3
