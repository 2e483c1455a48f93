"""The admin and the link page, in Chromium."""

import pytest
from django.contrib.auth.models import Group, Permission
from playwright.sync_api import expect

from bots.models import Bot
from tests.support.platforms.dingtalk import DingTalk
from tests.support.platforms.feishu import Feishu
from tests.support.platforms.traffic import settled


@pytest.fixture
def boss(site):
    return site.user("boss", admin=True)


def test_an_admin_pastes_credentials_tests_them_and_admits_a_sender(emulate, site, boss, log_in):
    feishu = emulate(Feishu)
    page = log_in(boss, "/admin/bots/bot/add/")
    page.fill("[name=name]", "helper")
    page.select_option("[name=agent]", label="mozi")
    expect(page.get_by_label("App ID", exact=True).first).to_be_hidden()
    page.select_option("[name=platform]", "feishu")
    expect(page.locator("[name=dingtalk_app_key]")).to_be_hidden()
    page.fill("[name=feishu_api_url]", feishu.url)
    page.fill("[name=feishu_app_id]", feishu.app_id)
    page.uncheck("[name=feishu_streaming]")
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("This field is required.")).to_be_visible()
    page.fill("[name=feishu_app_secret]", "a-wrong-secret")
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("helper: Feishu refuses the App ID or App Secret")).to_be_visible()
    expect(page.locator("#bot-status")).to_contain_text("Down")
    page.fill("[name=feishu_app_secret]", feishu.secret)
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("helper works")).to_be_visible()
    expect(page.locator("#bot-status")).to_contain_text("Online")
    assert feishu.secret not in page.content()
    page.click("[name=_save]")
    expect(page.locator("#result_list")).to_contain_text("Online")

    assert "requested" in feishu.ask("my private words", sender="eve")
    page.goto(f"{site.url}/admin/bots/contact/")
    page.get_by_role("button", name="Admit").click()
    feishu.wait_for("send your message again", "eve")
    settled()
    feishu.failures.append("gone")
    feishu.say("my private words", sender="eve")
    settled()
    page.goto(f"{site.url}/admin/bots/inbound/?q=Eve")
    expect(page.locator("#result_list")).to_contain_text("Answered: Not delivered")
    assert "private words" not in page.content()
    page.goto(f"{site.url}/admin/bots/delivery/")
    page.get_by_role("button", name="Resend").click()
    feishu.wait_for("Echo: my private words", "eve")
    settled()
    page.goto(f"{site.url}/admin/bots/inbound/?q=Eve")
    expect(page.locator("#result_list")).to_contain_text("Delivered")
    page.goto(f"{site.url}/admin/bots/bot/{Bot.objects.get(name='helper').pk}/delete/")
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_text("deleted successfully")).to_be_visible()


def test_a_new_address_needs_a_superuser_and_the_secret_again(add_bot, site, client):
    ding, manager = add_bot(DingTalk), site.user("manager", is_staff=True).person
    manager.groups.add(role := Group.objects.create(name="bots"))
    role.permissions.set(Permission.objects.filter(codename="view_bot"))
    client.force_login(manager, "django.contrib.auth.backends.ModelBackend")
    address = f"/admin/bots/bot/{ding.bot.pk}/change/"
    assert "bot-status" in client.get(address).text
    role.permissions.add(Permission.objects.get(codename="change_bot"))
    form = {
        "name": "ding",
        "agent": site.agent.pk,
        "platform": "dingtalk",
        "access": "request",
        "enabled": "on",
    }
    form |= {"dingtalk_app_key": ding.key, "dingtalk_api_url": ding.url}
    refused = client.post(address, form | {"dingtalk_api_url": "http://127.0.0.1:9"}).text
    assert "Only a superuser" in refused and "enter this again" in refused
    assert client.post(address, form).status_code == 302
    assert Bot.objects.get(name="ding").values == ding.bot.values


def test_a_person_links_their_account(add_bot, li, log_in):
    ding = add_bot(DingTalk, allow_from=[])
    page = log_in(li, "/preferences")
    page.get_by_role("link", name="Linked accounts").click()
    page.get_by_role("button", name="Get a link code").click()
    code = page.inner_text("#link-code")
    ding.ask(code)
    expect(page.get_by_text("Is this you?")).to_be_visible()
    page.get_by_role("button", name="Yes, link it").click()
    expect(page.get_by_role("cell", name="DingTalk")).to_be_visible()
    ding.wait_for("linked to li")
    assert "From li," in ding.ask("hi")
