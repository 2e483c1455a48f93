"""A slash command from a platform."""

from django.db import transaction

from agents.conversations import set_state
from agents.models import Conversation
from agents.slash import running
from bots.chats import THREAD
from bots.inbox.triage import Case
from bots.models import Inbound
from tools.runtime import db


async def run(case: Case) -> None:
    assert case.command
    await running.run(case.command)
    await db(_end, case)


@transaction.atomic
def _end(case: Case) -> None:
    inbound = case.inbound
    if inbound.message and case.conversation:  # what /new or /resume made current belongs to this thread
        own = case.chat.conversations.filter(person=case.conversation.person_id, kind=Conversation.Kind.CHAT)
        for opened in own.filter(current_since__gt=inbound.message.created_at):
            if not Inbound.objects.filter(conversation=opened, pk__gt=inbound.pk).exists():
                set_state(opened.pk, THREAD, inbound.thread or None)
