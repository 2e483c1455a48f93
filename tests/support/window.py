"""A model with a real window: it counts each request, and refuses one that is too long."""

import re

from memory.models import MemorySettings
from tests.support.emulator import Fail, Say

SUMMARY_PROMPT = "Summarise a conversation"


def is_summary(request):
    return request.last_user_text.startswith(SUMMARY_PROMPT)


def count(request):
    """Four bytes of the request to a token, one token to a Chinese character, and 1,000 to a picture."""
    text = (
        re.sub(r"[A-Za-z0-9+/]{300,}={0,2}(?=\")", "", request.raw.decode())
        if request.image_count
        else request.raw.decode()
    )
    wide = len(re.findall(r"[^\x00-\x7f]", text))
    return (len(text) - wide) // 4 + wide + 1000 * request.image_count


class Window:
    def __init__(self, site, tokens=8000, *, stated=None, answer=lambda request: Say("Noted.")):
        site.agent.model.context_window = stated or tokens
        site.agent.model.save()
        site.change_agent(messages_per_minute=0)
        MemorySettings.objects.update_or_create(agent=site.agent, defaults={"consolidate": False})
        self.tokens, self.answer, self.model = {"big": tokens}, answer, site.model
        self.summarise = lambda request: Say(f"Summary {len(self.summaries)}. " + "Things were said. " * 40)
        self.refused, self.summaries, self.steps = [], [], []
        site.model.respond = self

    def __call__(self, request):
        if count(request) > self.tokens[request.model]:
            self.refused.append(request)
            return Fail(400, {"error": {"code": "context_length_exceeded", "message": "Too long."}})
        (self.summaries if is_summary(request) else self.steps).append(request)
        return self.summarise(request) if is_summary(request) else self.answer(request)
