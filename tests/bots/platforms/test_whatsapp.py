import io
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group, Permission
from django.core.management import CommandError, call_command

from bots.connector import status
from bots.formatting.blocks import parse
from bots.models import Contact, Inbound
from bots.platforms.messages import Incoming, Sender
from bots.platforms.whatsapp import adapter, markup
from bots.platforms.whatsapp.session import folder_of
from tests.support.platforms.base import Said
from tests.support.platforms.traffic import settled
from tests.support.platforms.whatsapp import LIDS, OWN_LID, OWN_PHONE, WhatsApp, jid
from tests.support.waiting import eventually


@pytest.fixture
def whatsapp(add_bot):
    return add_bot(WhatsApp)


@pytest.fixture
def unlinked(add_bot):
    emulator = add_bot(WhatsApp, wait=False)
    emulator.scans_at_once = False
    eventually(lambda: "No phone is linked" in status.current(emulator.bot).instructions)
    return emulator


def mozi(*arguments):
    call_command("whatsapp", *arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


def test_linking_status_and_logout_by_command(unlinked, monkeypatch):
    monkeypatch.setenv("MOZI_SECRET_KEY", "not-for-the-child")
    name, folder, output = unlinked.bot_name, folder_of(unlinked.bot.pk), io.StringIO()
    assert "No phone is linked" in mozi("status", name) and not unlinked.connections
    with ThreadPoolExecutor() as threads:
        linking = threads.submit(call_command, "whatsapp", "link", name, stdout=output)
        eventually(lambda: "█" in output.getvalue())
        assert status.current(unlinked.bot).qr == "2@the-qr-code"
        unlinked.run(unlinked.scan())
        linking.result()
    assert output.getvalue().endswith("Linked.\n") and mozi("status", name) == "Online.\n"
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (folder, folder / "store.db"))
    assert "MOZI_SECRET_KEY" not in unlinked.child_environment
    with pytest.raises(CommandError, match="already linked"):
        mozi("link", name)
    assert mozi("logout", name) == "Logged out.\n"
    assert not unlinked.linked and not folder.exists()


def test_linking_in_the_admin(unlinked, site, log_in):
    page = log_in(site.user("boss", admin=True), f"/admin/bots/bot/{unlinked.bot.pk}/change/")
    page.get_by_role("button", name="Link by QR code").click()
    page.get_by_alt_text("QR code").wait_for()
    unlinked.run(unlinked.scan())
    page.locator("#bot-status", has_text="Online").wait_for()
    page.locator("#content").get_by_role("button", name="Log out").click()
    page.locator("#bot-status", has_text="No phone is linked").wait_for()
    assert not unlinked.linked


def test_only_someone_who_may_change_the_bot_sees_its_code_or_acts(unlinked, site, client):
    viewer, address = site.user("viewer", is_staff=True).person, f"/admin/bots/bot/{unlinked.bot.pk}"
    viewer.groups.add(role := Group.objects.create(name="bots"))
    role.permissions.set(Permission.objects.filter(codename="view_bot"))
    client.force_login(viewer, "django.contrib.auth.backends.ModelBackend")
    status.request_action(unlinked.bot, "link")
    eventually(lambda: status.current(unlinked.bot).qr)
    for page in (client.get(f"{address}/{name}/").text for name in ("status", "change")):
        assert "Last message" in page and "QR code" not in page
    assert client.post(f"{address}/act/", {"action": "logout"}).status_code == 403
    role.permissions.add(Permission.objects.get(codename="change_bot"))
    assert 'alt="QR code"' in client.get(f"{address}/status/").text
    assert "no such action" in client.post(f"{address}/act/", {"action": "fly"}, follow=True).text


def test_linking_by_pairing_code(unlinked):
    with pytest.raises(CommandError, match="country code"):
        mozi("link", unlinked.bot_name, "--phone", "0138")
    status.request_action(unlinked.bot, "pair", "＋1 (555) 000-0001")
    eventually(lambda: "ABCD-1234" in status.current(unlinked.bot).instructions)
    unlinked.run(unlinked.scan())
    assert "Echo: hi" in unlinked.ask("hi") and unlinked.paired_phones == ["15550000001"]


def test_a_code_that_nobody_scans_is_given_up(unlinked, monkeypatch):
    status.request_action(unlinked.bot, "link")
    eventually(lambda: status.current(unlinked.bot).qr)
    monkeypatch.setattr(adapter, "PATIENCE_SECONDS", 0.1)
    unlinked.run(unlinked._write("qr", "2@the-last-code"))
    eventually(
        lambda: "No phone is linked" in status.current(unlinked.bot).instructions and not unlinked.sockets
    )


def test_a_mention_matches_the_lid_or_the_number_without_its_device(whatsapp, model):
    for mention in ("123@lid", OWN_LID, OWN_PHONE, "15550000001@s.whatsapp.net"):
        text = f"@{mention.split('@')[0].split(':')[0]} hello"
        content = {"extendedTextMessage": {"text": text, "contextInfo": {"mentionedJID": [mention]}}}
        whatsapp.send_event(said := Said(group="lab"), content)
        whatsapp.confirm_stored(said, f"lab@g.us {said.id}")
        settled()
    assert len(whatsapp.shown) == 3 and all(r.last_user_text.startswith("hello") for r in model.requests)


def test_a_number_and_its_lid_are_one_person_until_they_leave_the_group(whatsapp):
    whatsapp.ask("by number")
    whatsapp.ask("by lid", group="lab")
    group = Inbound.objects.latest("pk").chat
    assert (
        Contact.objects.get().sender_id == f"{LIDS['li']}@lid"
        and group.title == "Lab"
        and group.members.exists()
    )
    whatsapp.run(whatsapp.emit("GroupInfoEv", JID=jid("lab", "g.us"), Leave=[jid(LIDS["li"], "lid")]))
    eventually(lambda: not group.members.exists())


def test_own_messages_statuses_reactions_and_old_backlog_get_no_answer(whatsapp, model):
    whatsapp.send_event(Said("mine"), IsFromMe=True)
    whatsapp.send_event(Said("my day"), Chat=jid("status", "broadcast"))
    whatsapp.send_event(Said(), {"reactionMessage": {"text": "👍"}})
    whatsapp.send_event(Said("last week"), age=7 * 86_400)
    assert "Echo: hi" in whatsapp.ask("hi")
    assert len(model.requests) == 1 and Inbound.objects.count() == 2


def test_a_panic_restarts_that_account_alone(add_bot):
    first, second = add_bot(WhatsApp), add_bot(WhatsApp)
    first.drop()
    eventually(lambda: "panic: runtime error" in status.current(first.bot).error)
    assert "Echo: two" in second.ask("two") and "Echo: one" in first.ask("one")
    assert (first.connections, second.connections) == (2, 1)


def test_a_message_that_the_server_died_before_storing_is_answered(whatsapp):
    left = Incoming("m", f"{LIDS['li']}@lid", Sender("8613800000001"), "left behind")
    (folder_of(whatsapp.bot.pk) / "1.message").write_text(left.dumps())
    whatsapp.drop()
    whatsapp.wait_for("Echo: left behind")
    assert not list(folder_of(whatsapp.bot.pk).glob("*.message"))


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ("LoggedOutEv", "logged this device out"),
        ("StreamReplacedEv", "Another program"),
        ("TemporaryBanEv", "banned"),
        ("ClientOutdatedEv", "Upgrade"),
    ],
)
def test_the_end_of_a_session_is_shown_to_admins(whatsapp, event, words):
    whatsapp.run(whatsapp.emit(event))
    eventually(lambda: words in status.current(whatsapp.bot).error)
    assert folder_of(whatsapp.bot.pk).exists() == (event != "LoggedOutEv")


def test_deleting_a_bot_deletes_its_session(whatsapp):
    folder = folder_of(whatsapp.bot.pk)
    whatsapp.bot.delete()
    eventually(lambda: not whatsapp.connected and not folder.exists())


def test_markdown_becomes_whatsapps_marks():
    markdown = "# Plan\n\n**Hot** and *new*, ~~old~~, 2 * 3 * 4, `**x**`, [docs](https://a.example)\n\n```py\na**b**c\n```"
    assert markup.render(parse(markdown, adapter.LIMITS.style)) == (
        "*Plan*\n\n*Hot* and _new_, ~old~, 2 * 3 * 4, `**x**`, docs (https://a.example)\n\n```\na**b**c\n```"
    )
