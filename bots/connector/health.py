"""The bots' lines on the console and in `mozi doctor`."""

from collections.abc import Iterator
from typing import Literal

from django.urls import reverse
from django.utils.translation import gettext as _

from bots.connector import status
from bots.models import Connection, Contact, Delivery
from bots.models.bot import platform_bots
from tools.status import Status

_LEVELS: dict[str, Literal["ok", "failed"]] = {
    Connection.Status.ONLINE: "ok",
    Connection.Status.DOWN: "failed",
}


def statuses() -> Iterator[Status]:
    for bot in platform_bots().values():
        if bot.enabled:
            connection = status.current(bot)
            text = connection.get_status_display()
            if connection.status == Connection.Status.OFF:
                text = _("Not connected. Start Mozi without --web-only, or with --role connector.")
            elif connection.status == Connection.Status.DOWN:
                text = f"{text}: {connection.error}"
            link = reverse("admin:bots_bot_change", args=[bot.pk])
            yield Status(
                _("Bot %(name)s") % {"name": bot}, text, _LEVELS.get(connection.status, "warning"), link
            )
    if count := Contact.objects.filter(standing=Contact.Standing.REQUESTED).count():
        link = reverse("admin:bots_contact_changelist")
        yield Status(_("Senders"), _("%(count)d asking for access") % {"count": count}, "warning", link)
    if count := Delivery.objects.filter(state=Delivery.State.FAILED).count():
        link = reverse("admin:bots_delivery_changelist") + "?state__exact=failed"
        yield Status(_("Deliveries"), _("%(count)d not delivered") % {"count": count}, "warning", link)
