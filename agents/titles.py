import logging

from agents import live, prompts
from agents.errors import Refused
from agents.model_calls import ask
from agents.models import Conversation, Role
from agents.wires.types import ModelError
from tools.runtime import db

log = logging.getLogger(__name__)


def shorten(text: str, length: int = 60) -> str:
    line = " ".join(text[:1000].split())
    return line if len(line) <= length else line[: length - 1] + "…"


async def generate(conversation: Conversation) -> None:
    """Replace the opening words with a title. If this fails, the next answer tries again."""
    requests = conversation.messages.filter(role=Role.USER, excluded=False).order_by("position")
    opening = await db(requests.values_list("text", flat=True).first)
    try:
        title = await ask(
            conversation, prompts.render("title", text=(opening or conversation.title)[:1000]), "title"
        )
    except (ModelError, Refused) as error:
        log.info("No title for conversation %s: %s", conversation.pk, error)
        return
    await db(
        _store, conversation, shorten(title.partition("\n")[0].strip("\"'“”《》*#. 。")) or conversation.title
    )


def _store(conversation: Conversation, title: str) -> None:
    if Conversation.objects.filter(pk=conversation.pk, wants_title=True).update(
        title=title, wants_title=False
    ):
        live.announce(conversation.pk, {"type": "title", "text": title})
