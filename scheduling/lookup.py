"""The jobs that can be seen from a conversation: the speaker's own, and in a group only that group's."""

import re

from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.models import Conversation
from scheduling import jobs
from scheduling.models import Job

SOONEST_FIRST = (F("wake_at").asc(nulls_last=True), "-pk")


def visible(conversation: Conversation) -> QuerySet[Job]:
    own = jobs.with_chats().filter(
        owner=conversation.person_id, chat__route__bot__agent=conversation.agent_id
    )
    own = own.filter(chat=conversation.chat) if conversation.space.chat_id else own
    return own.order_by(*SOONEST_FIRST)


def find(conversation: Conversation, name_or_id: str) -> Job:
    own, wanted = visible(conversation), name_or_id.strip()
    number = re.fullmatch(r"#?(\d{1,18})", wanted)
    found = list((number and own.filter(pk=int(number[1]))) or own.filter(name__iexact=wanted)[:10])
    found = [job for job in found if job.wake_at] or found
    if len(found) > 1:
        numbers = ", ".join(f"#{job.pk}" for job in found)
        raise Refused(_("Several jobs have that name. Use a number: %s.") % numbers, 409)
    if not found:
        raise Refused(_("There is no such job."), 404)
    return found[0]


def first_page(found: QuerySet[Job], size: int) -> tuple[list[Job], int]:
    """The first jobs, and how many more there are."""
    return list(found[:size]), max(0, found.count() - size)
