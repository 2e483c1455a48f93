from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Case, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST
from unfold.decorators import display

from agents.api.auth import caller
from bots.models import Contact
from bots.people import admission
from tools.admin.base import PEOPLE, ModelAdmin, ReadOnly

Standing = Contact.Standing


def row_button(url: str, label: Any) -> str:
    """Posts the list's own form, which carries the CSRF token."""
    return format_html(
        '<button class="mozi-button" formaction="{}" formmethod="post">{}</button>', url, label
    )


@admin.register(Contact)
class ContactAdmin(ReadOnly, ModelAdmin):
    menu, icon, menu_order = PEOPLE, "person_add", 15
    list_display = ["who", "sender_id", "bot", "person", "shown_standing", "created_at", "decision"]
    list_display_links = None
    list_filter = ["standing", "bot"]
    list_select_related = ["identity__person", "bot"]
    search_fields = ["identity__name", "sender_id", "identity__person__username", "identity__person__name"]
    actions = ["admit", "block", "reset"]
    fields = ["bot", "sender_id", "insider", "standing", "created_at"]

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        return [Case(When(standing=Standing.REQUESTED, then=0), default=1).asc(), "-pk"]

    def has_decide_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("bots.change_contact")

    def get_list_display(self, request: HttpRequest) -> list[str]:
        return self.list_display if self.has_decide_permission(request) else self.list_display[:-1]

    @admin.display(description=_("name"), ordering="identity__name")
    def who(self, contact: Contact) -> str:
        return contact.identity.name

    @admin.display(description=_("person"))
    def person(self, contact: Contact) -> Any:
        return contact.identity.person

    @display(  # type: ignore[untyped-decorator]
        description=_("standing"),
        label={
            Standing.NONE: "",
            Standing.REQUESTED: "warning",
            Standing.ADMITTED: "success",
            Standing.BLOCKED: "danger",
        },
    )
    def shown_standing(self, contact: Contact) -> tuple[str, str]:
        return contact.standing, contact.get_standing_display()

    @admin.display(description="")
    def decision(self, contact: Contact) -> str:
        asks = contact.standing == Standing.REQUESTED
        return row_button(reverse("admin:bots_contact_admit", args=[contact.pk]), _("Admit")) if asks else ""

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.admit_view))
        return [path("<int:contact_id>/admit/", view, name="bots_contact_admit"), *super().get_urls()]

    def admit_view(self, request: HttpRequest, contact_id: int) -> HttpResponse:
        if not self.has_decide_permission(request):
            raise PermissionDenied
        self.admit(request, Contact.objects.filter(pk=contact_id))
        return redirect("admin:bots_contact_changelist")

    @admin.action(description=_("Admit"), permissions=["decide"])
    def admit(self, request: HttpRequest, contacts: QuerySet[Contact]) -> None:
        self._decide(request, contacts, Standing.ADMITTED)

    @admin.action(description=_("Block"), permissions=["decide"])
    def block(self, request: HttpRequest, contacts: QuerySet[Contact]) -> None:
        self._decide(request, contacts, Standing.BLOCKED)

    @admin.action(description=_("Leave to the bot's rules"), permissions=["decide"])
    def reset(self, request: HttpRequest, contacts: QuerySet[Contact]) -> None:
        self._decide(request, contacts, Standing.NONE)

    def _decide(self, request: HttpRequest, contacts: QuerySet[Contact], standing: Standing) -> None:
        for contact in contacts:
            admission.decide(contact, standing.value, caller(request))
            messages.success(request, f"{contact}: {standing.label}")
