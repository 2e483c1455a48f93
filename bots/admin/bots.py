from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import OuterRef, QuerySet, Subquery, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST
from unfold.decorators import display
lazy import segno

from agents.errors import Refused
from bots.admin.form import PLATFORM_OF, BotForm
from bots.connector import requests, status
from bots.models import ApiUse, Bot, Connection, Contact, Delivery, Inbound
from tools import runtime
from tools.admin.base import AGENTS, TestableAdmin, is_superuser

Status = Connection.Status
_PLATFORM_ONLY = ["access", "allow_from", "language", "tool_hints", "transcription_model"]
COLOURS = {
    Status.ONLINE: "success",
    Status.DOWN: "danger",
    Status.WAITING: "warning",
    Status.CONNECTING: "info",
    Status.OFF: "",
}


@admin.register(Bot)
class BotAdmin(TestableAdmin):
    menu, icon, menu_order = AGENTS, "forum", 20
    form = BotForm
    list_display = ["name", "platform", "agent", "enabled", "state", "last_message", "api_calls"]
    list_select_related = ["agent"]
    search_fields = ["name"]
    fields = ["name", "agent", "platform", *PLATFORM_OF, *_PLATFORM_ONLY, "enabled"]
    conditional_fields = {
        **{name: f"platform == '{platform}'" for name, platform in PLATFORM_OF.items()},
        **dict.fromkeys(_PLATFORM_ONLY, "platform != 'webchat'"),
    }
    change_form_outer_before_template = "bots/admin_panel.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Bot]:
        month = ApiUse.objects.filter(bot=OuterRef("pk"), day__gte=timezone.localdate().replace(day=1))
        latest = Inbound.objects.filter(bot=OuterRef("pk")).order_by("-received_at")
        return Bot.objects.annotate(
            month_calls=Subquery(month.values("bot").annotate(total=Sum("calls")).values("total")),
            last_message_at=Subquery(latest.values("received_at")[:1]),
        ).order_by("name")

    def get_fields(self, request: HttpRequest, obj: Bot | None = None) -> list[str]:
        editable = self.has_change_permission(request, obj) if obj else True
        return [name for name in self.fields if editable or name not in PLATFORM_OF]

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, *args, **kwargs)
        form.by_superuser = is_superuser(request)
        if "allow_from" in form.base_fields:
            form.base_fields["allow_from"].widget.attrs["rows"] = 3
        return form

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Its senders, receipts and deliveries cannot be deleted on their own, but they do go with it.
        return [str(bot) for bot in objs], {Bot._meta.verbose_name_plural: len(objs)}, set(), []

    @display(description=gettext_lazy("state"), label=COLOURS)  # type: ignore[untyped-decorator]
    def state(self, bot: Bot) -> tuple[str, str] | None:
        connection = status.current(bot) if bot.declared else None
        return (connection.status, connection.get_status_display()) if connection else None

    @admin.display(description=gettext_lazy("last message"), ordering="last_message_at")
    def last_message(self, bot: Any) -> Any:
        return bot.last_message_at

    @admin.display(description=gettext_lazy("API calls this month"), ordering="month_calls")
    def api_calls(self, bot: Any) -> Any:
        return bot.month_calls

    def test_row(self, request: HttpRequest, row: Bot) -> None:
        if not row.declared:
            messages.info(request, _("A WebChat bot has no credentials to test."))
        elif problems := runtime.wait_for(requests.check(row)):
            for problem in problems:
                messages.error(request, f"{row}: {problem}")
        else:
            messages.success(
                request, _("%(bot)s works: the platform accepts its credentials.") % {"bot": row}
            )

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("<int:bot_id>/status/", guarded(self.status_view), name="bots_bot_status"),
            path("<int:bot_id>/act/", guarded(require_POST(self.act_view)), name="bots_bot_act"),
            *super().get_urls(),
        ]

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        stored = (
            self.get_queryset(request).filter(pk=context["original"].pk).first()
            if context["original"]
            else None
        )
        if stored and stored.declared:
            context["live"] = self._live(request, stored)
        return super().render_change_form(request, context, *args, **kwargs)

    def _live(self, request: HttpRequest, bot: Bot) -> dict[str, Any]:
        connection, may_change = status.current(bot), self.has_change_permission(request, bot)
        callback = reverse("bot-callback", args=[bot.name])
        return {
            "bot": bot,
            "connection": connection,
            "colour": COLOURS.get(Status(connection.status)),
            "may_change": may_change,  # whoever scans the code decides whose account the bot is
            "qr": _qr_image(connection.qr) if connection.qr and may_change else "",
            "callback": settings.PUBLIC_URL + callback
            if settings.PUBLIC_URL
            else request.build_absolute_uri(callback),
            "requests": bot.contacts.filter(standing=Contact.Standing.REQUESTED).count(),
            "undelivered": bot.deliveries.filter(state=Delivery.State.FAILED).count(),
        }

    def status_view(self, request: HttpRequest, bot_id: int) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        bot = get_object_or_404(self.get_queryset(request), pk=bot_id)
        return render(request, "bots/admin_status.html", {"live": self._live(request, bot)})

    def act_view(self, request: HttpRequest, bot_id: int) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        bot, action = get_object_or_404(Bot, pk=bot_id), request.POST.get("action", "")
        try:
            status.request_action(bot, action, request.POST.get("value", "").strip())
        except Refused as refusal:
            messages.error(request, str(refusal))
        else:
            self.log_change(request, bot, action)
        return redirect("admin:bots_bot_change", bot.pk)


def _qr_image(text: str) -> str:
    return segno.make(text, micro=False).svg_data_uri(scale=4, light="white")
