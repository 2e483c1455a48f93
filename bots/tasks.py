import time
from datetime import timedelta

from celery import shared_task
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from bots.inbox.context import RECENT_TIME
from bots.models import Delivery, Inbound, LinkCode, Part
from bots.outbox import deliveries
from bots.outbox.sender import PATIENCE

KEPT = timedelta(days=30)  # far beyond the last redelivery of any platform
HELD = timedelta(days=7)
BATCH = 200


@shared_task(name="bots.tidy")
def tidy() -> None:
    now = timezone.now()
    waiting = Q(state=Delivery.State.PENDING, queued_at__lt=now - PATIENCE)
    for delivery in Delivery.objects.filter(waiting | Q(state=Delivery.State.HELD, queued_at__lt=now - HELD)):
        deliveries.give_up(delivery, delivery.error or _("The bot was switched off or not running."))
    Inbound.objects.filter(received_at__lt=now - RECENT_TIME).exclude(overheard="").update(overheard="")
    LinkCode.objects.filter(expires_at__lt=now).delete()
    old = now - KEPT
    _delete(Part.objects.filter(delivery__delivered_at__lt=old))
    _delete(Delivery.objects.filter(message=None, created_at__lt=old))
    # A conversation's latest message stays: it says how to reach the chat.
    newer = Inbound.objects.filter(conversation=OuterRef("conversation"), pk__gt=OuterRef("pk"))
    finished = Inbound.objects.filter(received_at__lt=old).exclude(state=Inbound.State.RECEIVED)
    _delete(finished.filter(Q(conversation=None) | Exists(newer)))


def _delete(rows: QuerySet[Inbound] | QuerySet[Delivery] | QuerySet[Part]) -> None:
    """In short transactions, between which SQLite's other writers get their turn."""
    while batch := list(rows.values_list("pk", flat=True)[:BATCH]):
        rows.model.objects.filter(pk__in=batch).delete()
        time.sleep(0.02)
