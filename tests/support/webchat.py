"""WebChat in a browser, as a person works it."""

import io

from PIL import Image
from playwright.sync_api import expect

from agents.models import Conversation, Message

expect.set_options(timeout=30_000)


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
