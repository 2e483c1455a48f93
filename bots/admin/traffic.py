"""Receipts and deliveries. They show how far a message got, and never its words."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST
from unfold.decorators import display

from agents.errors import Refused
from bots.admin.senders import row_button
from bots.inbox.receipts import stage_of
from bots.models import Delivery, Inbound
from bots.outbox import deliveries
from tools.admin.base import ACTIVITY, ModelAdmin, ReadOnly

State = Delivery.State


@admin.register(Inbound)
class ReceiptAdmin(ReadOnly, ModelAdmin):
    menu, icon, menu_order = ACTIVITY, "receipt_long", 20
    list_display = ["received_at", "contact", "bot", "place", "stage", "why"]
    list_display_links = None
    list_filter = ["state", "bot"]
    list_per_page = 50
    list_select_related = ["contact__identity", "bot", "chat", "message__turn"]
    search_fields = [
        "contact__identity__name",
        "contact__identity__person__username",
        "contact__identity__person__name",
        "contact__sender_id",
        "=external_id",
    ]
    ordering = ["-pk"]
    fields = ["received_at", "bot", "external_id", "contact", "place", "state", "why"]

    @admin.display(description=_("chat"))
    def place(self, inbound: Inbound) -> Any:
        return inbound.chat and (inbound.chat if inbound.chat.is_group else _("private chat"))

    @display(
        description=_("got as far as"),
        label={name: name for name in ("success", "info", "warning", "danger")},
    )  # type: ignore[untyped-decorator]
    def stage(self, inbound: Any) -> tuple[str, str]:
        inbound.stage = stage_of(inbound)
        return inbound.stage.level, str(inbound.stage.name)

    @admin.display(description=_("reason"))
    def why(self, inbound: Any) -> str:
        return str((getattr(inbound, "stage", None) or stage_of(inbound)).reason)


@admin.register(Delivery)
class DeliveryAdmin(ReadOnly, ModelAdmin):
    menu, icon, menu_order = ACTIVITY, "outbox", 25
    list_display = ["created_at", "bot", "chat", "shown_state", "attempts", "error", "again"]
    list_display_links = None
    list_filter = ["state", "bot"]
    list_select_related = ["bot", "chat"]
    search_fields = [
        "chat__title",
        "message__conversation__person__username",
        "message__conversation__person__name",
    ]
    ordering = ["-pk"]
    actions = ["resend"]
    fields = ["created_at", "bot", "chat", "state", "attempts", "error", "delivered_at"]

    def has_resend_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("bots.change_delivery")

    def get_list_display(self, request: HttpRequest) -> list[str]:
        return self.list_display if self.has_resend_permission(request) else self.list_display[:-1]

    @display(  # type: ignore[untyped-decorator]
        description=_("state"),
        label={
            State.DELIVERED: "success",
            State.FAILED: "danger",
            State.HELD: "warning",
            State.PENDING: "info",
        },
    )
    def shown_state(self, delivery: Delivery) -> tuple[str, str]:
        return delivery.state, delivery.get_state_display()

    @admin.display(description="")
    def again(self, delivery: Delivery) -> str:
        stuck = delivery.state in (State.FAILED, State.HELD)
        return (
            row_button(reverse("admin:bots_delivery_resend", args=[delivery.pk]), _("Resend"))
            if stuck
            else ""
        )

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.resend_view))
        return [path("<int:delivery_id>/resend/", view, name="bots_delivery_resend"), *super().get_urls()]

    def resend_view(self, request: HttpRequest, delivery_id: int) -> HttpResponse:
        if not self.has_resend_permission(request):
            raise PermissionDenied
        self.resend(request, Delivery.objects.filter(pk=delivery_id))
        return redirect("admin:bots_delivery_changelist")

    @admin.action(description=_("Resend what has not arrived"), permissions=["resend"])
    def resend(self, request: HttpRequest, chosen: QuerySet[Delivery]) -> None:
        for delivery in chosen.filter(state__in=[State.FAILED, State.HELD]).order_by("pk"):
            try:
                deliveries.requeue(delivery)
            except Refused as refusal:
                messages.error(request, f"{delivery}: {refusal}")
            else:
                self.log_change(request, delivery, "resent")
                messages.success(request, _("%(delivery)s is queued again.") % {"delivery": delivery})
