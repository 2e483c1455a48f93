from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.admin import TabularInline
from unfold.decorators import action
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget, UnfoldAdminTextareaWidget

from agents.mcp.apply import add_servers
from agents.models import Agent, McpGrant
from tools.admin.base import is_superuser
from tools.admin.mcp import ServerAdmin
from tools.mcp import blocks
from tools.models import McpServer


class GrantInline(TabularInline):
    model = McpGrant
    extra = 0


class PasteForm(forms.Form):
    block = forms.CharField(
        label="mcpServers",
        help_text=gettext_lazy("The JSON from the server's README, or from another program's settings."),
        widget=UnfoldAdminTextareaWidget({"rows": 14, "spellcheck": "false", "autocomplete": "off"}),
    )
    agents = forms.ModelMultipleChoiceField(
        Agent.objects.order_by("name"),
        label=gettext_lazy("Agents"),
        help_text=gettext_lazy("With none ticked, every agent gets the tools."),
        required=False,
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
    )


@admin.register(McpServer)
class McpServerAdmin(ServerAdmin):
    inlines = [GrantInline]
    actions_list = ["paste"]
    list_display = [*ServerAdmin.list_display, "agents"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("grants__agent")

    @admin.display(description=gettext_lazy("agents"))
    def agents(self, server: McpServer) -> str:
        named = ", ".join(str(grant.agent) for grant in server.grants.all())
        return _("Every agent") if server.every_agent else named or _("None yet")

    @action(description=gettext_lazy("Paste mcpServers"), permissions=["add"], url_path="paste")  # type: ignore[untyped-decorator]
    def paste(self, request: HttpRequest) -> HttpResponse:
        form = PasteForm(request.POST or None)
        if form.is_valid():
            agents = [agent.name for agent in form.cleaned_data["agents"]]
            try:
                added = add_servers(
                    blocks.read(form.cleaned_data["block"]), agents, stdio=is_superuser(request)
                )
            except ValidationError as error:
                form.add_error("block", error)
            else:
                for server in added:
                    self.log_addition(request, server, [{"added": {}}])
                names = {"names": ", ".join(map(str, added))}
                messages.success(request, _("Added %(names)s. Reload this page to see the status.") % names)
                return redirect("admin:tools_mcpserver_changelist")
        page = {"form": form, "title": _("Paste mcpServers"), "opts": self.opts}
        return render(request, "admin/mcp/paste.html", self.admin_site.each_context(request) | page)
