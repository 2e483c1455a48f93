"""The composer and the sidebar."""

import re
import threading

import pytest
from playwright.sync_api import expect

from agents.conversations import post
from agents.models import Conversation, Message
from tests.support.emulator import Fail, Say
from tests.support.factories import AgentFactory, BotFactory, group
from tests.support.waiting import eventually
from tests.support.webchat import answers, come_back, fill, lose_events, say, set_clock_speed


def test_the_first_message_creates_a_conversation_with_a_generated_title(li, model, log_in):
    model.script(Say("Hello."), Say("A greeting"))
    page = log_in(li)
    page.fill("#text", "hi")
    assert not Conversation.objects.exists()
    say(page, "hi <b>there</b>")
    expect(answers(page)).to_have_text(["Hello."])
    expect(page.locator(".bubble")).to_have_text("hi <b>there</b>")
    expect(page.locator("#conversations a")).to_have_text(["A greeting"])
    expect(page).to_have_title("A greeting · Mozi")
    assert page.url.endswith(f"/c/{Conversation.objects.get().pk}")


def test_the_picker_offers_the_bots_that_one_may_use(site, li, log_in):
    BotFactory(name="hr", agent=AgentFactory(model=site.agent.model))
    BotFactory(name="secret", agent=AgentFactory(model=site.agent.model)).agent.groups.add(group("board"))
    page = log_in(li)
    expect(page.locator("#bots b")).to_have_text(["mozi", "hr"])
    page.click("#bots >> text=hr")
    say(page, "hi")
    assert [conversation["bot"] for conversation in li.items("/api/conversations")] == ["hr"]


def test_a_person_with_no_bot_is_told_so(site, li, log_in):
    site.agent.groups.add(group("board"))
    page = log_in(li)
    expect(page.get_by_text("There is no bot for you yet")).to_be_visible()
    expect(page.locator("#text")).to_be_hidden()


def test_enter_in_an_input_method_and_shift_enter_do_not_send(li, log_in):
    page = log_in(li)
    page.focus("#text")
    keyboard = page.context.new_cdp_session(page)
    keyboard.send("Input.imeSetComposition", {"text": "nihao", "selectionStart": 5, "selectionEnd": 5})
    keyboard.send(
        "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13}
    )
    keyboard.send("Input.insertText", {"text": "你好"})
    page.dispatch_event("#text", "keydown", {"key": "Enter", "keyCode": 229})  # as Safari reports it
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("again")
    page.keyboard.press("Enter")
    expect(answers(page)).to_have_count(1)
    assert [message.text for message in Message.objects.filter(role="user")] == ["你好\nagain"]


def test_a_refused_message_stays_in_the_composer_with_its_files(site, li, log_in):
    site.change_agent(messages_per_minute=1)
    page = log_in(li)
    say(page, "one")
    page.set_input_files("#file-input", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"a"})
    page.fill("#text", "two")
    page.press("#text", "Enter")
    expect(page.locator("#problem")).to_contain_text("1 messages a minute")
    page.reload()
    expect(page.locator("#text")).to_have_value("two")
    expect(page.locator("#attached")).to_contain_text("a.txt")


def test_a_message_whose_receipt_is_lost_is_stored_once(li, page, log_in):
    chat = li.chat()
    set_clock_speed(page, 5)
    lose_events(page, "event => event.type === 'receipt'")
    log_in(li, f"/c/{chat.id}").evaluate("""() => {
        const { fetch } = window;
        window.tries = [];
        window.fetch = async (address, request) => {
            const response = await fetch(address, request);
            if (request.method === "POST" && tries.push(request.body) === 1) throw new TypeError("Lost");
            return response;
        };
    }""")
    say(page, "once")
    eventually(lambda: page.evaluate("tries.length") == 2)
    assert len(set(page.evaluate("tries"))) == 1
    expect(answers(page)).to_have_count(1)
    assert chat.texts("user") == ["once"]


def test_what_is_typed_while_the_page_loads_is_kept(li, log_in):
    page, held = log_in(li), []
    page.route("**/main.js", lambda route: held.append(route))
    page.reload(wait_until="commit")
    page.fill("#text", "early")
    eventually(lambda: page.wait_for_timeout(20) or held)[0].continue_()
    expect(page.locator("#send")).to_be_enabled()
    expect(page.locator("#text")).to_have_value("early")


def test_each_conversation_keeps_its_draft_until_logging_out(li, log_in):
    page = log_in(li, f"/c/{li.chat().id}")
    page.fill("#text", "for the old one")
    page.click("#new")
    expect(page.locator("#text")).to_have_value("")
    page.fill("#text", "for a new one")
    page.go_back()
    expect(page.locator("#text")).to_have_value("for the old one")
    page.click("#account")
    page.click("text=Log out")
    expect(page).to_have_url(re.compile("/login"))
    assert not page.evaluate("Object.keys(localStorage).filter(key => key.startsWith('draft'))")


def test_the_popover_filters_and_runs_commands(li, log_in):
    page = log_in(li)
    page.fill("#text", "/")
    expect(page.locator("[aria-selected=true]")).to_contain_text("/help")
    page.fill("#text", "/st")
    expect(page.locator("#commands [role=option]").first).to_contain_text("/status")
    page.keyboard.press("ArrowDown")
    expect(page.locator("[aria-selected=true]")).to_contain_text("/stop")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.locator(".notice")).to_contain_text("lab/big")
    say(page, "/new")
    expect(page.locator("#welcome")).to_be_visible()
    assert Conversation.objects.count() == 1


def test_a_command_that_opens_another_conversation_is_followed(li, log_in):
    chat = li.chat()
    chat.ask("hi")
    page = log_in(li, f"/c/{chat.id}")
    say(page, "/fork A copy")
    expect(page.locator("#title")).to_have_text("A copy")
    assert chat.id not in page.url


def test_a_failure_names_its_cause_and_can_be_retried(li, model, log_in):
    model.script(Fail(401), Say("First."), Say("Second."))
    page = log_in(li, f"/c/{li.chat().id}")
    say(page, "hi")
    expect(page.locator(".notice.failed")).to_contain_text("refused the API key")
    page.get_by_role("button", name="Retry").click()
    expect(answers(page)).to_have_text(["First."])
    page.get_by_role("button", name="Retry").click()
    expect(answers(page)).to_have_text(["Second."])
    page.click("text=Earlier answer")
    expect(page.locator(".fold-body")).to_have_text("First.")


def test_conversations_are_searched_renamed_and_deleted(li, log_in):
    apples, pears = li.chat(), li.chat()
    apples.ask("about apples")
    pears.ask("about pears")
    page = log_in(li, f"/c/{apples.id}")
    links = page.locator("#conversations a")
    expect(links).to_have_text(["about pears", "about apples"])
    page.keyboard.press("Control+k")
    page.keyboard.type("APPLES")
    expect(links).to_have_text(["about apples"])
    for key in ("ArrowDown", "Tab", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("Fruit\n")
    expect(page.locator("#title")).to_have_text("Fruit")
    page.fill("#search", "")
    expect(links).to_have_count(2)
    links.last.hover()
    page.get_by_role("button", name="Delete").click()
    page.locator("dialog").get_by_role("button", name="Delete").click()
    expect(links).to_have_text(["about pears"])
    expect(page.locator("#welcome")).to_be_visible()
    assert str(Conversation.objects.get().pk) == pears.id


def test_an_answer_that_ends_elsewhere_is_marked_unread(li, model, log_in):
    slow, hold = li.chat(), threading.Event()
    model.script(Say("a slow answer", hold=hold), Say("A quick answer"))
    page = log_in(li, f"/c/{slow.id}")
    say(page, "slow")
    expect(page.locator(".live")).to_be_visible()
    page.click("#new")
    say(page, "quick")
    expect(answers(page)).to_have_text(["A quick answer"])
    row = page.locator(f"a[href='/c/{slow.id}']")
    expect(row.get_by_label("Working…")).to_be_visible()
    hold.set()
    expect(row.get_by_label("Unread")).to_be_visible()
    expect(page).to_have_title(re.compile(r"^\(1\)"))
    row.click()
    expect(answers(page)).to_have_text(["a slow answer"])
    eventually(lambda: not Conversation.objects.filter(unread=True).exists())
    page.click("#new")
    post(slow.id, "A reminder")
    come_back(page)
    expect(row.get_by_label("Unread")).to_be_visible()


def test_a_long_conversation_loads_its_end_and_earlier_messages_on_scrolling(li, log_in):
    chat = li.chat()
    fill(chat.id, [f"Message {number}." for number in range(2000)])
    page = log_in(li, f"/c/{chat.id}")
    expect(page.get_by_text("Message 1999.")).to_be_in_viewport()
    expect(page.locator(".message")).to_have_count(40)
    page.evaluate("document.getElementById('scroller').scrollTop = 0")
    expect(page.locator(".message")).to_have_count(80)
    expect(page.get_by_text("Message 1960.")).to_be_in_viewport()
    say(page, "more")
    expect(answers(page).last).to_contain_text("Echo: more")
    expect(answers(page).last).to_be_in_viewport()


@pytest.mark.parametrize("api", ["clipboard", "none, as on plain HTTP"])
def test_an_answer_is_copied_as_markdown(li, model, page, log_in, api):
    chat = li.chat()
    model.script(Say(f"**{api}**"))
    chat.ask("hi")
    if api != "clipboard":
        page.add_init_script("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    log_in(li, f"/c/{chat.id}")
    page.locator(".assistant").get_by_role("button", name="Copy").click()
    expect(page.locator("#announcer")).to_have_text("Copied")
    page.press("#text", "Control+v")
    expect(page.locator("#text")).to_have_value(f"**{api}**")


def test_on_a_phone_the_sidebar_is_a_drawer_and_nothing_overflows(li, model, page, log_in):
    chat = li.chat()
    model.script(Say(f"{'x' * 300}\n\n```\n{'y' * 300}\n```\n\n{'|wide cell' * 12}|\n{'|-' * 12}|"))
    chat.ask("z" * 300)
    page.set_viewport_size({"width": 360, "height": 700})
    log_in(li)
    expect(page.locator("#sidebar")).to_be_hidden()
    page.click("#open-sidebar")
    page.click("#conversations a")
    expect(page.locator("#sidebar")).to_be_hidden()
    expect(page.locator("table")).to_be_visible()
    assert page.locator("#scroller").evaluate("e => e.scrollWidth <= e.clientWidth && e.clientWidth <= 360")


def test_the_theme_follows_the_system_until_it_is_switched(li, page, log_in):
    page.emulate_media(color_scheme="dark")
    log_in(li)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_plain_turn_needs_no_request_beside_the_socket(li, model, page, log_in):
    chat, requests = li.chat(), []
    chat.ask("first")
    set_clock_speed(page, 0)  # or a slow machine would make the page poll
    page.on("request", lambda request: requests.append(request.url))
    log_in(li, f"/c/{chat.id}")

    def requests_of_a_turn(number):
        requests.clear()
        model.script(Say(f"Answer {number}.", thinking="Let me see."))
        say(page, f"question {number}")
        expect(answers(page).last).to_have_text(f"Answer {number}.")
        eventually(lambda: not page.wait_for_timeout(10) and not li.http.get(chat.path).json()["unread"])
        return requests

    # The first turns may meet the requests that open the page.
    assert any(not requests_of_a_turn(number) for number in range(8)), requests
