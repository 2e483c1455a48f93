"""WebChat in a browser, as a person works it."""

import io

from PIL import Image
from playwright.sync_api import expect

from agents.models import Conversation, Message


def say(page, text):
    """Send a message, and wait until the server has it."""
    page.fill("#text", text)
    expect(page.locator("#send")).to_be_enabled()
    page.press("#text", "Enter")
    expect(page.locator("#text")).to_have_value("")


def answers(page):
    return page.locator(".assistant:not(.live) > .prose")


def come_back(page):
    """Returning to the tab refreshes it at once, which spares a test the wait for its timer."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange', {bubbles: true}))")


def lose_events(page, chosen):
    """The page never gets the events for which the script `chosen(event, socket)` is true.

    This happens inside the page: a socket that Playwright relays can keep the browser from closing.
    """
    page.add_init_script(f"""{{
        const chosen = {chosen};
        window.lost = [];
        window.WebSocket = class extends WebSocket {{
            constructor(address) {{
                super(address);
                this.addEventListener("message", (message) => {{
                    if (!chosen(JSON.parse(message.data), this)) return;
                    lost.push(message.data);
                    message.stopImmediatePropagation();
                }});
            }}
        }};
    }}""")


def set_clock_speed(page, factor):
    """Makes the page's timers run faster, or at 0 not at all."""
    page.add_init_script(f"""{{
        const now = performance.now.bind(performance);
        performance.now = () => now() * {factor};
        for (const name of ["setTimeout", "setInterval"]) {{
            const start = window[name];
            window[name] = (work, delay) => {factor} && start(work, delay / {factor});
        }}
    }}""")


def png():
    output = io.BytesIO()
    Image.new("RGB", (40, 30), "teal").save(output, "PNG")
    return output.getvalue()


def fill(conversation_id, texts):
    """Store a history in which the person and the bot take turns."""
    Message.objects.bulk_create(
        Message(
            conversation_id=conversation_id,
            position=number + 1,
            role=("user", "assistant")[number % 2],
            parts=[{"type": "text", "text": text}],
            text=text,
        )
        for number, text in enumerate(texts)
    )
    Conversation.objects.filter(pk=conversation_id).update(length=len(texts))
