"""Deleting what is older than an admin wants to keep. With no Retention row, nothing is."""

import time
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from agents.conversations import locked
from agents.errors import Refused
from agents.models import AuditEvent, Conversation, ModelCall, Retention
from agents.turns import lifecycle
from tools.apply import Section

BATCH = 500
PAUSE_SECONDS = 0.02  # lets SQLite's other writers in


def enforce() -> None:
    for rule in Retention.objects.all():
        before = timezone.now() - timedelta(days=rule.days)
        if rule.kind == Retention.Kind.CONVERSATIONS:
            idle = Conversation.objects.filter(updated_at__lt=before, root=None).exclude(turns__active=True)
            for conversation_id in list(idle.values_list("pk", flat=True)):
                with suppress(Refused), locked(conversation_id) as conversation:
                    if conversation.updated_at < before:
                        lifecycle.delete_conversation(conversation_id)
                time.sleep(PAUSE_SECONDS)
        else:
            old = (AuditEvent if rule.kind == Retention.Kind.AUDIT else ModelCall).objects.filter(
                at__lt=before
            )
            while old.filter(pk__in=list(old.values_list("pk", flat=True)[:BATCH])).delete()[0]:
                time.sleep(PAUSE_SECONDS)


class Periods(Section[Retention]):
    name = "retention"
    model = Retention
    key = "kind"
    fields = ("days",)
