from collections import Counter
from collections.abc import Iterator

from django.conf import settings
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.models import Approval, Process, Turn
from agents.usage import budgets
from tools.status import Status


def statuses() -> Iterator[Status]:
    roles = Counter(
        role for listed in Process.alive().values_list("roles", flat=True) for role in listed.split(",")
    )
    turns = Counter(Turn.objects.filter(active=True).values_list("state", flat=True))
    if roles["worker"]:
        words = _("%(workers)d alive, with %(running)d turns running and %(queued)d queued")
        yield Status(
            _("Workers"),
            words % {"workers": roles["worker"], "running": turns["running"], "queued": turns["queued"]},
        )
    else:
        yield Status(_("Workers"), _("None is running, so nothing is answered. Run: mozi start"), "failed")
    if roles["beat"]:
        yield Status(_("Beat"), _("Running"))
    else:
        command = "mozi start --role beat" if settings.REDIS_URL else "mozi start"
        words = _("Not running, so no job starts. Run: %(command)s") % {"command": command}
        yield Status(_("Beat"), words, "failed")
    if waiting := Approval.objects.filter(state=Approval.State.PENDING).count():
        link = reverse("admin:agents_approval_changelist") + "?state__exact=pending"
        yield Status(_("Approvals"), _("%(count)d waiting") % {"count": waiting}, "warning", link)
    if warning := budgets.warning():
        yield Status(_("Budgets"), warning, "warning", reverse("admin:agents_chatmodel_changelist"))
