import re

from django.conf import settings

from agents.models import Person
from bots.models import Bot

_HAN = re.compile("[\u4e00-\u9fff]")


def language_of(bot: Bot, person: Person | None, text: str = "", known: str = "") -> str:
    """The language of Mozi's own notices. Platforms do not say which one a sender reads."""
    chosen = (person.language if person else "") or bot.language
    return chosen or ("zh-hans" if _HAN.search(text[:500]) else known or settings.LANGUAGE_CODE)
