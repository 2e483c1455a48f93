"""The page of an MCP server. agents.admin.mcp adds who gets its tools, and registers it."""

from typing import Any
from urllib.parse import parse_qs, urlsplit

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, path, reverse
from django.utils.crypto import salted_hmac
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST
from unfold.decorators import display

from tools import runtime
from tools.admin.base import ABILITIES, TestableAdmin, is_superuser
from tools.base import ToolError
from tools.mcp import service
from tools.models import McpServer
lazy from tools.mcp import client, oauth

Status, STDIO = McpServer.Status, McpServer.Transport.STDIO


class ServerForm(forms.ModelForm[McpServer]):
    def clean(self) -> dict[str, Any] | None:
        data = self.cleaned_data
        if "url" in data and "oauth_issuer" in data:
            given = [name for name, value in data.items() if value]
            for secret in self.instance.secrets_to_repeat(data["url"], data["oauth_issuer"], given):
                self.add_error(secret, _("The address has changed, so enter this again."))
        return super().clean()


class ServerAdmin(TestableAdmin):
    menu, icon, menu_order = ABILITIES, "cable", 20
    form = ServerForm
    list_display = ["name", "transport", "state", "tool_count", "checked_at"]
    search_fields = ["name", "description"]
    readonly_fields = ["report"]
    change_form_outer_after_template = "admin/mcp/sign_in_form.html"

    def get_fieldsets(self, request: HttpRequest, obj: McpServer | None = None) -> list[Any]:
        basics = ["name", "description", "enabled", "every_agent"]
        options = ["timeout", "trust_read_only", "shared"]
        sections: list[Any] = [(None, {"fields": ["report"]})] if obj else []
        if obj and obj.transport == STDIO and not is_superuser(request):
            return [*sections, (None, {"fields": basics})]
        tabs = {_("Address"): ["url", "query", "headers"]}
        if is_superuser(request):
            program = {_("Program"): ["command", "args", "env", "cwd"]}
            tabs = program | tabs if obj and obj.transport == STDIO else tabs | program
        tabs |= {
            _("OAuth client"): ["oauth_issuer", "oauth_client_id", "oauth_client_secret"],
            _("Options"): options,
        }
        return [
            *sections,
            (None, {"fields": [*basics, "transport"]}),
            *((title, {"fields": fields, "classes": ["tab"]}) for title, fields in tabs.items()),
        ]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if db_field.name == "args":
            field.widget.attrs["rows"] = 2
        return field

    def formfield_for_choice_field(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        allowed = [choice for choice in db_field.choices if choice[0] != STDIO or is_superuser(request)]
        return super().formfield_for_choice_field(
            db_field, request, **{**kwargs, "choices": [("", _("Automatic")), *allowed]}
        )

    @display(  # type: ignore[untyped-decorator]
        description=gettext_lazy("status"),
        label={Status.UP: "success", Status.DOWN: "danger", Status.SIGN_IN: "warning", Status.UNCHECKED: ""},
    )
    def state(self, server: McpServer) -> tuple[str, str]:
        if not server.enabled:
            return Status.UNCHECKED, _("Switched off")
        return server.status, server.get_status_display()

    @admin.display(description=gettext_lazy("tools"))
    def tool_count(self, server: McpServer) -> int:
        return len(server.tools)

    @admin.display(description=gettext_lazy("status"))
    def report(self, server: McpServer) -> str:
        signed_in = server.credentials.filter(key__contains="/tokens/").exists()
        return render_to_string("admin/mcp/report.html", {"server": server, "signed_in": signed_in})

    def test_row(self, request: HttpRequest, server: McpServer) -> None:
        if not server.enabled:
            messages.warning(request, _("%(server)s is switched off.") % {"server": server})
            return
        server = runtime.wait_for(service.check(server))
        facts = {"server": server, "count": len(server.tools), "problem": server.problem}
        if server.status == Status.UP:
            messages.success(request, _("%(server)s works. Tools: %(count)d.") % facts)
        elif server.status == Status.SIGN_IN:
            messages.warning(
                request, _("%(server)s needs a key in its headers, or a sign-in on its page.") % facts
            )
        else:
            messages.error(request, _("%(server)s cannot be reached: %(problem)s") % facts)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("<int:pk>/sign-in", view(require_POST(self.sign_in)), name="mcp-sign-in"),
            path("<int:pk>/oauth/<str:issuer>/callback", view(self.callback), name="mcp-callback"),
            *super().get_urls(),
        ]

    def _remote_server(self, request: HttpRequest, pk: int) -> McpServer:
        if not self.has_change_permission(request):
            raise PermissionDenied
        return get_object_or_404(McpServer.objects.exclude(transport=STDIO), pk=pk)

    def sign_in(self, request: HttpRequest, pk: int) -> HttpResponse:
        server = self._remote_server(request, pk)
        if "forget" in request.POST:
            runtime.wait_for(oauth.login(server).delete_tokens())
            server.credentials.all().delete()
            return self._changed_account(request, server, _("Signed out."))
        callback = reverse("admin:mcp-callback", args=[pk, "ISSUER"])
        callback = _absolute(request, callback).replace("/ISSUER/", "/{issuer_hash}/")
        refusal = runtime.wait_for(client.check(server))
        try:
            page = runtime.wait_for(
                oauth.begin(server, refusal.challenge if refusal else None, callback, _session(request))
            )
        except ToolError as error:
            messages.error(request, _("Cannot sign in: %(cause)s") % {"cause": error})
        else:
            # A link, as the SDK advises: the server chose this address, and the admin should see it first.
            text = _("Continue at %(host)s to sign in.") % {"host": urlsplit(page).netloc}
            messages.info(request, format_html('<a class="underline" href="{}">{}</a>', page, text))
            if server.oauth_client_id:
                address = parse_qs(urlsplit(page).query)["redirect_uri"][0]
                messages.info(
                    request, _("The client must allow this redirect address: %(url)s") % {"url": address}
                )
        return redirect("admin:tools_mcpserver_change", pk)

    def callback(self, request: HttpRequest, pk: int, issuer: str) -> HttpResponse:
        server = self._remote_server(request, pk)
        try:
            runtime.wait_for(
                oauth.finish(server, _absolute(request, request.get_full_path()), _session(request))
            )
        except ToolError as error:
            messages.error(request, _("Cannot sign in: %(cause)s") % {"cause": error})
            return redirect("admin:tools_mcpserver_change", pk)
        return self._changed_account(request, server, _("Signed in."))

    def _changed_account(self, request: HttpRequest, server: McpServer, what: str) -> HttpResponse:
        server.save()  # ends the sessions of the account before
        self.log_change(request, server, what)
        self.test_row(request, server)
        return redirect("admin:tools_mcpserver_change", server.pk)


def _absolute(request: HttpRequest, location: str) -> str:
    return settings.PUBLIC_URL + location if settings.PUBLIC_URL else request.build_absolute_uri(location)


def _session(request: HttpRequest) -> str:
    return salted_hmac("mozi.mcp", request.session.session_key or "", algorithm="sha256").hexdigest()
