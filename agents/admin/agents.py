from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline

from agents.admin.mcp import GrantInline
from agents.models import Agent, Fallback, ToolRule
from tools.admin.base import ABILITIES, AGENTS, ModelAdmin, is_superuser

HOST_FIELDS = ["shell_paths", "shell_bin", "shell_unconfined"]


class FallbackInline(TabularInline):
    model = Fallback
    extra = 0


class ToolRuleInline(TabularInline):
    model = ToolRule
    extra = 0


@admin.register(Agent)
class AgentAdmin(ModelAdmin):
    menu, icon, menu_order = AGENTS, "smart_toy", 10
    inlines = [FallbackInline, ToolRuleInline, GrantInline]
    list_display = ["name", "model", "description"]
    list_select_related = ["model__provider"]
    search_fields = ["name"]
    autocomplete_fields = ["groups", "people"]
    fieldsets = [
        (None, {"fields": ["name", "description", "model", "system_prompt", "groups", "people"]}),
        (
            _("Limits"),
            {
                "fields": ["max_steps", "messages_per_minute", "freest_mode", "approval_hours"],
                "classes": ["tab"],
            },
        ),
        (
            _("Sampling"),
            {
                "fields": ["temperature", "max_output_tokens", "reasoning_effort"],
                "description": _("What is left empty is not sent, so the provider's default holds."),
                "classes": ["tab"],
            },
        ),
        (_("Skills"), {"fields": ["skill_choice", "skill_names"], "classes": ["tab"]}),
    ]

    def get_fieldsets(self, request: HttpRequest, obj: Agent | None = None) -> Any:
        # A read-only field would show its value, so the variables are left out for everyone else.
        variables = ["shell_variables"] if is_superuser(request) else []
        shell = {"fields": ["shell_network", *HOST_FIELDS, *variables], "classes": ["tab"]}
        return [*self.fieldsets, (_("Shell"), shell)]

    def get_readonly_fields(self, request: HttpRequest, obj: Agent | None = None) -> list[str]:
        return [] if is_superuser(request) else HOST_FIELDS


@admin.register(ToolRule)
class ToolRuleAdmin(ModelAdmin):
    menu, icon, menu_order = ABILITIES, "rule", 10
    list_display = ["tool", "decision", "agent", "group", "approvers"]
    list_filter = ["decision", "agent", "group"]
    list_select_related = ["agent", "group", "approvers"]
    search_fields = ["tool"]
