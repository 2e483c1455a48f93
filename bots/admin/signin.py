from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.errors import Refused
from agents.models import Agent
from bots.models import SignInMethod
from bots.signin.providers import provider_of
from bots.signin.views import redirect_uri
from tools.admin.base import PEOPLE, TestableAdmin, is_superuser


@admin.register(SignInMethod)
class SignInMethodAdmin(TestableAdmin):
    menu, icon, menu_order = PEOPLE, "login", 25
    list_display = ["name", "kind", "create_accounts", "enabled"]
    autocomplete_fields = ["groups"]
    conditional_fields = {
        "agent_id": "kind == 'wecom'",
        "tenant": "kind != 'wecom'",
        "groups": "create_accounts == true",
    }

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_superuser(request)

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission

    def get_readonly_fields(self, request: HttpRequest, obj: SignInMethod | None = None) -> list[str]:
        return ["callback"] if obj else []

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if method := super().get_object(request, *args, **kwargs):
            method.redirect_uri = redirect_uri(request, method)
        return method

    @admin.display(description=gettext_lazy("redirect address"))
    def callback(self, method: Any) -> str:
        return str(method.redirect_uri)

    def save_model(
        self, request: HttpRequest, obj: SignInMethod, form: forms.ModelForm[SignInMethod], change: bool
    ) -> None:
        super().save_model(request, obj, form, change)
        if "name" in form.changed_data:
            words = {"service": obj.title, "url": redirect_uri(request, obj)}
            messages.info(request, _("Register this redirect address with %(service)s: %(url)s") % words)
        open_agents = Agent.objects.filter(groups=None).values_list("name", flat=True)
        if obj.enabled and obj.create_accounts and open_agents:
            warning = _("Everyone in the tenant can now use these agents, which have no groups: %s.")
            messages.warning(request, warning % ", ".join(open_agents))

    def test_row(self, request: HttpRequest, row: SignInMethod) -> None:
        try:
            provider_of(row).check()
        except Refused as refusal:
            messages.error(request, f"{row}: {refusal}")
        else:
            verdict = _("%(method)s answers. To try the rest, link your own account under Linked accounts.")
            messages.success(request, verdict % {"method": row})
