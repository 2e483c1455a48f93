"""A slash command from a platform. Its receipt says that it is running, so that it is never run twice."""

from django.db import transaction
from django.utils.translation import gettext as _

from agents import intake
from agents.conversations import set_state
from agents.models import Conversation
from bots.chats import THREAD
from bots.inbox.triage import Case
from bots.models import Inbound
from bots.outbox import deliveries
from tools.runtime import db

State = Inbound.State


async def run(case: Case) -> None:
    assert case.command
    await intake.run_command(*case.command)
    await db(_end, case)


@transaction.atomic
def _end(case: Case) -> None:
    inbound = case.inbound
    Inbound.objects.filter(pk=inbound.pk).update(state=State.ACCEPTED)
    if inbound.message and case.conversation:  # what /new or /resume made current belongs to this thread
        own = case.chat.conversations.filter(person=case.conversation.person_id, kind=Conversation.Kind.CHAT)
        for opened in own.filter(current_since__gt=inbound.message.created_at):
            if not Inbound.objects.filter(conversation=opened, pk__gt=inbound.pk).exists():
                set_state(opened.pk, THREAD, inbound.thread or None)


@transaction.atomic
def report_interrupted(bot_id: int) -> None:
    """If a command's process died before it answered, say so."""
    for inbound in Inbound.objects.filter(bot=bot_id, state=State.COMMAND).select_related("message"):
        asked = inbound.message
        if asked and not asked.conversation.messages.filter(pk__gt=asked.pk).exists():
            deliveries.reply(
                inbound, _("That command was interrupted by a restart. Check, and send it again.")
            )
        Inbound.objects.filter(pk=inbound.pk).update(state=State.ACCEPTED)
