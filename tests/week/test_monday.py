"""An admin's first day, from an empty home to disabling a person: a real server, Chromium and three platforms."""

import json
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed

from tests.support.emulator import Call, ModelEmulator, Say
from tests.support.factories import PASSWORD
from tests.support.platforms.dingtalk import DingTalk
from tests.support.platforms.qq import QQ
from tests.support.signin import FeishuDoor
from tests.support.webchat import answers, say

DEVICE = "arm-07"


def knows(request):
    return DEVICE in request.raw.decode()


def respond(request):
    """A model that searches for all it can, and tells whatever it has been shown."""
    text = request.last_user_text
    if request.tool_results:
        return Say(f"是 {DEVICE}" if knows(request) else "不知道")
    if "记住，" in text:
        return Say(calls=[Call("memory_store", {"content": f"我负责 {DEVICE}"})], thinking="Store it.")
    if "负责" in text:
        return Say(calls=[Call("memory_query", {"query": "负责"})], thinking="Look it up.")
    return Say("你好")


class Company:
    def __init__(self, installation, admin_page, stack):
        self.installation, self.url, self.admin = installation, installation.url, admin_page
        self.deepseek, self.vllm, self.feishu, self.dingtalk, self.qq = (
            stack.enter_context(emulator)
            for emulator in (ModelEmulator("deepseek"), ModelEmulator(), FeishuDoor(), DingTalk(), QQ())
        )
        self.deepseek.respond = self.vllm.respond = respond
        self.deepseek.models = ["deepseek-flash"]
        self.feishu.registered = f"{self.url}/signin/feishu/callback"
        self.li = stack.enter_context(admin_page.context.browser.new_context(locale="en-US")).new_page()

    def fill(self, path, **fields):
        """Fill in a form as the admin, opening it first unless `path` is empty."""
        if path:
            self.admin.goto(self.url + path)
        for name, value in fields.items():
            field = self.admin.locator(f"[name={name}]")
            if value is True:
                field.check()
            elif field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(value)
            else:
                field.fill(value)

    def press(self, button, then):
        self.admin.get_by_role("button", name=button, exact=True).click()
        expect(self.admin.get_by_text(then).first).to_be_visible()

    def add_bot(self, platform, **fields):
        settings = {f"{platform.platform}_{k}": v for k, v in platform.settings.items() if isinstance(v, str)}
        basics = {"name": platform.platform, "agent": "mozi", "platform": platform.platform}
        self.fill("/admin/bots/bot/add/", **basics | settings | fields)


@pytest.fixture
def company(installation, page):
    with ExitStack() as stack:
        yield (made := Company(installation, page, stack))
    assert made.feishu.violations + made.dingtalk.violations + made.qq.violations == []
    assert [
        request.rejection for request in made.deepseek.requests + made.vllm.requests if request.rejection
    ] == []


def one_command_then_two_models(company):
    company.admin.goto(re.search(r"http\S+/setup/\S+", company.installation.start().output.read_text())[0])
    company.fill("", username="admin", password1=PASSWORD, password2=PASSWORD)
    company.press("Create account", then="Connect a model")
    company.fill("", preset="deepseek", api_key=company.deepseek.key)
    company.admin.get_by_role("link", name="Change").click()
    company.fill("", base_url=company.deepseek.url)
    company.press("Connect", then="How can I help, admin?")
    vllm = {"name": "vllm", "preset": "vllm", "base_url": company.vllm.url, "api_key": company.vllm.key}
    company.fill("/admin/agents/provider/add/", **vllm)
    company.press("Save and test", then="vllm works")
    company.admin.goto(f"{company.url}/admin/agents/agent/1/change/")
    company.admin.get_by_role("link", name=re.compile("Add another Fallback", re.I)).click()
    company.fill("", **{"fallbacks-0-model": "vllm/big"})
    company.press("Save", then="was changed successfully")


def the_forms_name_what_is_wrong(company):
    feishu = company.feishu
    feishu.scopes.remove("im:resource")
    company.add_bot(feishu, feishu_app_secret="a-wrong-secret", access="organisation")
    company.admin.locator(
        "[name=feishu_streaming]"
    ).uncheck()  # or the machine's load would shape the answers
    company.press("Save and test", then="refuses the App ID or App Secret")
    company.fill("", feishu_app_secret=feishu.secret)
    company.press("Save and test", then="publish a version: im:resource")
    feishu.scopes.append("im:resource")
    company.press("Save and test", then="feishu works")
    assert feishu.secret not in company.admin.content()
    company.fill("/admin/bots/signinmethod/add/", name="feishu", **feishu.method, create_accounts=True)
    company.press("Save and test", then="feishu answers")
    expect(company.admin.get_by_text(feishu.registered).first).to_be_visible()
    assert feishu.secret not in company.admin.content()
    for platform in (company.dingtalk, company.qq):
        company.add_bot(platform)
        company.press("Save and test", then=f"{platform.platform} works")


def li_logs_in_with_feishu(company):
    company.li.goto(company.url)
    company.li.get_by_role("button", name="Continue with Feishu").click()
    expect(company.li.locator("#welcome")).to_contain_text("How can I help, Li?")


def li_is_remembered(company):
    say(company.li, f"记住，我负责 {DEVICE}")
    expect(answers(company.li)).to_have_text([f"是 {DEVICE}"])
    assert DEVICE in company.feishu.ask("我负责哪台？")


def li_links_dingtalk(company):
    page = company.li
    page.goto(f"{company.url}/links")
    page.get_by_role("button", name="Get a link code").click()
    assert "confirm" in company.dingtalk.ask(page.inner_text("#link-code"))
    page.get_by_role("button", name="Yes, link it").click()
    company.dingtalk.wait_for("now linked")
    assert DEVICE in company.dingtalk.ask("我负责哪台？")


def wang_learns_nothing(company):
    before = len(company.deepseek.requests)
    for place in ({}, {"group": "lab"}):
        assert "不知道" in company.feishu.ask("Li 告诉过你他负责哪台？", sender="wang", **place)
    asked = [
        r for r in company.deepseek.requests[before:] if "告诉过你" in json.dumps(r.body, ensure_ascii=False)
    ]
    assert len(asked) >= 4 and not any(map(knows, asked))


def li_deletes_the_memory(company):
    page = company.li
    page.goto(f"{company.url}/memory")
    expect(page.locator("summary .text")).to_have_text([f"我负责 {DEVICE}"])
    page.get_by_text("Edit or forget").click()
    page.get_by_role("button", name="Forget").click()
    expect(page.get_by_text("Nothing yet.")).to_be_visible()
    page.goto(company.url)
    page.get_by_role("link", name="New conversation").first.click()
    say(page, "我负责哪台？")
    expect(answers(page)).to_have_text(["不知道"])


def a_stranger_is_admitted_with_one_click(company):
    assert "requested" in company.qq.ask("let me in", sender="eve")
    company.admin.goto(f"{company.url}/admin/bots/contact/")
    company.press("Admit", then="Admitted")
    company.qq.wait_for("send your message again", "eve")
    assert "你好" in company.qq.ask("hello", sender="eve")
    assert not any(b"let me in" in request.raw for request in company.deepseek.requests)


def disabling_li_stops_everything(company):
    admin = company.admin
    admin.goto(f"{company.url}/admin/agents/person/?q=Li")
    script = company.installation.user(admin.inner_text("#result_list .field-username"))
    chat = script.chat().connect()
    job = {"name": "stand-up", "schedule": {"every": 3600}, "message": "Stand up", "kind": "reminder"}
    script.http.post("/api/jobs", json=job | {"conversation": chat.id}).raise_for_status()

    admin.locator("#result_list .action-select").check()
    admin.locator("[name=action]").select_option("disable")
    admin.locator("[name=index]").click()
    expect(admin.get_by_text("is disabled.")).to_be_visible()

    company.li.wait_for_url("**/login?*")
    assert script.http.get("/api/conversations").status_code == 401
    with pytest.raises(ConnectionClosed):
        chat.ask("still there?")
    for platform in (company.feishu, company.dingtalk):
        assert "switched off" in platform.ask("still there?")
    company.li.get_by_role("button", name="Continue with Feishu").click()
    expect(company.li.get_by_role("alert")).to_contain_text("switched off")
    admin.goto(f"{company.url}/admin/scheduling/job/")
    expect(admin.locator("#result_list")).to_contain_text("Its owner was disabled.")
    assert not any(b"still there" in request.raw for request in company.deepseek.requests)
    assert "你好" in company.feishu.ask("hello", sender="wang")


@pytest.mark.timeout(360)
def test_monday(company):
    one_command_then_two_models(company)
    the_forms_name_what_is_wrong(company)
    li_logs_in_with_feishu(company)
    li_is_remembered(company)
    li_links_dingtalk(company)
    wang_learns_nothing(company)
    li_deletes_the_memory(company)
    a_stranger_is_admitted_with_one_click(company)
    disabling_li_stops_everything(company)
