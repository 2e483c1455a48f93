from django.conf import settings
from django.utils.translation import gettext as _

from agents.models import Person
from tools.hooks import hook
from tools.status import Status

_UTC = ("UTC", "Etc/UTC")


@hook
def statuses() -> list[Status]:
    """A container or a rented server runs on UTC, where everyone's "nine o'clock" would be hours off."""
    zones = (
        Person.objects.filter(is_superuser=True).exclude(time_zone__in=["", *_UTC]).values_list("time_zone")
    )
    if settings.TIME_ZONE not in _UTC or not (found := zones.first()):
        return []
    words = _("Budgets, and people with no time zone of their own, follow UTC. Start Mozi with TZ=%(zone)s.")
    return [Status(_("Time zone"), words % {"zone": found[0]}, "warning")]
