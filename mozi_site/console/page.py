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


def _checklist(*, has_chatted: bool) -> list[tuple[str, bool, str]]:
    """It outlasts the first chat, to which the set-up pages lead, until someone else can have one."""
    has_colleagues, has_platform = (
        Person.objects.all()[1:].exists(),
        Bot.objects.exclude(platform=WEBCHAT).exists(),
    )
    if has_chatted and (has_colleagues or has_platform):
        return []
    return [
        (_("Add a provider"), Provider.objects.exists(), reverse("setup-provider")),
        (_("Create an agent"), Agent.objects.exists(), reverse("admin:agents_agent_add")),
        (_("Have a first chat"), has_chatted, reverse("webchat")),
        (_("Add your colleagues"), has_colleagues, reverse("admin:agents_person_changelist")),
        (
            _("Connect Feishu, DingTalk or another platform"),
            has_platform,
            reverse("admin:bots_bot_add"),
        ),
    ]


def fill(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    context["title"] = _("Console")
    if not caller(request).has_perm(PERMISSION):
        return context
    context["statuses"] = sorted(collect("statuses"), key=lambda status: _URGENCY.index(status.level))
    context["checklist"] = _checklist(has_chatted=(has_chatted := Turn.objects.exists()))
    if not has_chatted:
        return context
    by_day = request.GET.get("by") == "day"
    return {**context, "by_day": by_day, "charts": charts(by_day=by_day), "spending": SpendingForm()}
