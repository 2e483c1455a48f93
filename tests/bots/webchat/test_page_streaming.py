"""Answers as they are written, and as Markdown."""

import threading

import pytest
from playwright.sync_api import expect

from tests.support.emulator import Call, Say
from tests.support.webchat import answers, lose_events, say, set_clock_speed

WORDS = [f"word{number}" for number in range(60)]
WHOLE, HALF = " ".join(WORDS), " ".join(WORDS[:30])
DOCUMENT = """# 标题

结论：**“编码器”**需要更换，见 https://example.com/a，谢谢。

1. one

2. two

   more
3. three

| a | b |
|---|--:|
| 1 | 2 |
-3 | *4*

```python
def f():

    return 1
```

It costs $5 or $10, and $HOME/$USER has \\(x^2\\).

$$
a
- b
$$

> quoted

The end."""


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def chat(li):
    return li.chat()


@pytest.fixture
def open_chat(li, chat, log_in):
    return lambda: log_in(li, f"/c/{chat.id}")


def test_thinking_and_tool_steps_are_live_and_fold(model, hold, open_chat):
    step = Say(thinking=WHOLE, calls=[Call("calculator", {"expression": "6*7"})], hold=hold)
    model.script(step, Say("It is 42."))
    say(page := open_chat(), "6*7?")
    expect(page.locator(".live .thinking .fold-body")).to_contain_text(HALF, use_inner_text=True)
    hold.set()
    expect(answers(page)).to_have_text(["It is 42."])
    expect(page.locator(".live, details[open]")).to_have_count(0)
    page.click(".tool summary")
    expect(page.locator(".tool .output")).to_have_text("42")
    page.click(".thinking summary")
    expect(page.locator(".thinking .fold-body")).to_have_text(WHOLE)


def test_a_streamed_answer_stays_in_place_when_it_ends(model, hold, open_chat):
    model.script(
        Say(WHOLE, hold=hold), Say("[Late][1]\n\na\n\nb\n\nc\n\n[1]: https://example.com/", delay=0.02)
    )
    say(page := open_chat(), "hi")
    expect(page.locator(".live .prose")).to_have_text(HALF)
    streamed = page.locator(".live .prose").element_handle()
    hold.set()
    expect(answers(page)).to_have_text([WHOLE])
    assert streamed.is_visible()
    say(page, "again")
    expect(answers(page).get_by_role("link", name="Late")).to_be_visible()


def test_a_reload_mid_answer_shows_what_was_written_and_then_the_rest(model, hold, open_chat):
    model.script(Say(WHOLE, hold=hold))
    say(page := open_chat(), "hi")
    expect(page.locator(".live .prose")).to_have_text(HALF)
    page.reload()
    expect(page.locator(".live .prose")).to_have_text(HALF)
    hold.set()
    expect(answers(page)).to_have_text([WHOLE])
    expect(page.locator(".live")).to_have_count(0)
    expect(page.locator("#stop")).to_be_hidden()


@pytest.mark.parametrize("fault", ["true", "!socket.close()"], ids=["a frame is lost", "the socket drops"])
def test_the_page_catches_up_mid_answer(model, hold, page, open_chat, fault):
    set_clock_speed(page, 5)
    lose_events(page, f"(event, socket) => event.type === 'delta' && !lost.length && {fault}")
    model.script(Say(WHOLE, hold=hold))
    say(open_chat(), "hi")
    expect(page.locator(".live .prose")).to_have_text(HALF)
    assert page.evaluate("lost")
    hold.set()
    expect(answers(page)).to_have_text([WHOLE])


def test_the_answer_arrives_even_if_the_socket_says_nothing(model, hold, page, open_chat):
    set_clock_speed(page, 5)
    lose_events(page, "() => true")
    model.script(Say(WHOLE, hold=hold))
    say(open_chat(), "hi")
    expect(page.locator("#stop")).to_be_visible()
    hold.set()
    expect(answers(page)).to_have_text([WHOLE])


def test_text_from_a_step_that_is_retried_is_withdrawn(model, hold, open_chat):
    model.script(Say("A false start", ending="dropped"), Say(WHOLE, hold=hold))
    say(page := open_chat(), "hi")
    expect(page.locator(".live .prose")).to_have_text(HALF)


def test_stop_keeps_the_text_so_far_and_a_queued_message_is_answered(model, hold, open_chat):
    model.script(Say(WHOLE, hold=hold), Say("Next."))
    say(page := open_chat(), "hi")
    expect(page.locator(".live .prose")).to_have_text(HALF)
    say(page, "and this")
    expect(page.locator(".user").last).to_contain_text("Queued")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".bubble, .prose")).to_have_text(["hi", HALF, "Stopped.", "and this", "Next."])


def test_markdown_is_rendered(model, chat, open_chat):
    model.script(Say(DOCUMENT))
    chat.ask("hi")
    answer = answers(open_chat())
    expect(answer.locator("strong")).to_have_text("“编码器”")
    expect(answer.locator("a")).to_have_attribute("href", "https://example.com/a")
    expect(answer.locator("td")).to_have_text(["1", "2", "-3", "4"])
    expect(answer.locator(".hljs-keyword")).to_have_text(["def", "return"])
    expect(answer.locator("math")).to_have_count(2)
    expect(answer).to_contain_text("It costs $5 or $10, and $HOME/$USER has")


def test_markdown_built_a_character_at_a_time_is_the_same_and_keeps_its_earlier_blocks(open_chat):
    grown, whole, kept = open_chat().evaluate(
        """async (text) => {
            const { GrowingMarkdown, markdown } = await import("/static/mozi/webchat/markdown.js");
            const first = markdown(text);
            for (const loadedLater of ["math", ".hljs-keyword"]) {
                while (!first.querySelector(loadedLater)) await new Promise(requestAnimationFrame);
            }
            const growing = new GrowingMarkdown();
            let heading;
            for (let end = 1; end <= text.length; end++) {
                growing.show(text.slice(0, end));
                if (end === 100) heading = growing.element.firstChild;
            }
            const markup = (element) => element.innerHTML.replace(/(?<=<\\/tr>|<tbody>)\\s+/g, "");
            return [markup(growing.element), markup(markdown(text)), heading === growing.element.firstChild];
        }""",
        DOCUMENT,
    )
    assert grown == whole
    assert kept


@pytest.mark.parametrize("mark", [">", "_"])
def test_an_answer_that_runs_away_is_shown_as_text(model, chat, open_chat, mark):
    model.script(Say(mark * 20_000 + "**deep**"))
    chat.ask("hi")
    expect(answers(open_chat())).to_contain_text("**deep**")


def test_an_answer_can_run_nothing_and_load_nothing(site, model, chat, page, open_chat):
    markup = "<img src=/leak onerror=alert(1)> <script>alert(1)</script>"
    links = f"![chart]({site.url}/leak?secret=1) ![b](/leak) [run](javascript:alert(1))"
    model.script(Say(f"{markup}\n\n{links}"))
    chat.ask("hi")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    answer = answers(open_chat())
    expect(answer).to_contain_text(markup)
    expect(answer.locator("img, script, [href^=javascript]")).to_have_count(0)
    expect(answer.get_by_role("link", name="chart")).to_have_attribute("rel", "noopener noreferrer")
    assert not [url for url in requested if "leak" in url]
