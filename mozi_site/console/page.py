"""/control, which is also the admin's front page."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.api.auth import caller
from agents.models import Agent, Person, Provider, Turn
from bots.models import WEBCHAT, Bot
from mozi_site.console.charts import charts
from mozi_site.console.spending import PERMISSION, SpendingForm
from tools.hooks import collect

_URGENCY = ["failed", "warning", "ok"]


def _checklist() -> list[tuple[str, bool, str]]:
    return [
        (_("Add a provider"), Provider.objects.exists(), reverse("setup-provider")),
        (_("Create an agent"), Agent.objects.exists(), reverse("admin:agents_agent_add")),
        (_("Have a first chat"), False, reverse("webchat")),
        (_("Add your colleagues"), Person.objects.count() > 1, reverse("admin:agents_person_changelist")),
        (
            _("Connect Feishu, DingTalk or another platform"),
            Bot.objects.exclude(platform=WEBCHAT).exists(),
            reverse("admin:bots_bot_add"),
        ),
    ]


def fill(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    context["title"] = _("Console")
    if not caller(request).has_perm(PERMISSION):
        return context
    context["statuses"] = sorted(collect("statuses"), key=lambda status: _URGENCY.index(status.level))
    if not Turn.objects.exists():
        return {**context, "checklist": _checklist()}
    by_day = request.GET.get("by") == "day"
    return {**context, "by_day": by_day, "charts": charts(by_day=by_day), "spending": SpendingForm()}
