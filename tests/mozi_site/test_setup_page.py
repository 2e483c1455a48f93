import re
import threading

from playwright.sync_api import expect

from agents.wires.presets import PRESETS
from tests.support.emulator import Call, Say
from tests.support.factories import PASSWORD
from tests.support.webchat import answers, say


def test_the_first_run_ends_in_a_chat_that_outlives_a_crash(installation, model, page):
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Shanghai"})
    link = re.search(r"http\S+/setup/\S+", installation.start().output.read_text())[0]
    page.goto(link[:-1])
    expect(page.get_by_role("heading")).to_have_text("This is not the set-up link")

    page.goto(link)
    page.get_by_label("Username").fill("admin")
    for name in ("password1", "password2"):
        page.fill(f"[name={name}]", PASSWORD)
    page.get_by_role("button", name="Create account").click()

    page.wait_for_url("**/setup/provider")
    page.get_by_label("Provider").select_option("deepseek")
    expect(page.locator("#defaults")).to_contain_text(PRESETS["deepseek"].base_url)
    expect(page.get_by_label("Base URL")).to_be_hidden()
    page.get_by_label("Provider").select_option("custom-openai")
    page.get_by_label("Base URL").fill(f"{model.url}/chat/completions")
    page.get_by_label("API key").fill("wrong")
    page.get_by_role("button", name="Connect").click()
    expect(page.get_by_label("API key")).to_have_accessible_description(re.compile("refused this key"))
    page.get_by_label("API key").fill(f" {model.key} ")
    page.get_by_role("button", name="Connect").click()
    expect(page.locator("#welcome")).to_contain_text("How can I help, admin?")

    cut_off = Say("one two three four", hold=threading.Event())
    model.script(Say(calls=[Call("calculator", {"expression": "6*7"})]), cut_off, Say("It is 42."))
    say(page, "6*7?")
    expect(page.locator(".live .prose")).to_have_text("one two")
    assert "Asia/Shanghai" in model.requests[-1].last_user_text
    installation.kill()
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    installation.start()
    expect(answers(page)).to_have_text(["It is 42."])
    expect(page.locator(".live")).to_have_count(0)
    expect(page.get_by_text("Reconnecting…")).to_be_hidden()

    page.goto(link)
    expect(page.get_by_role("heading")).to_have_text("Mozi is already set up")
