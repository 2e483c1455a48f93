"""Read-only records: conversations with their turns, approvals and the audit log."""

import json
from typing import Any

from django.contrib import admin
from django.db.models import Prefetch
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from agents.api.auth import caller
from agents.gate import audit
from agents.models import Approval, AuditEvent, Conversation, Message, Retention
from agents.profile import profile_of
from tools.admin.base import ACTIVITY, ModelAdmin, ReadOnly

TURNS_SHOWN = 200


def as_block(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    return format_html('<pre class="mozi-block">{}</pre>', text)


@admin.register(Conversation)
class ConversationAdmin(ReadOnly, ModelAdmin):
    menu, icon, menu_order = ACTIVITY, "chat", 10
    list_display = ["__str__", "person", "agent", "kind", "length", "updated_at"]
    list_filter = ["kind", "agent"]
    list_select_related = ["person", "agent"]
    search_fields = ["title", "person__username", "person__name"]
    ordering = ["-updated_at"]
    fields = readonly_fields = ["person", "space", "kind", "mode", "created_at", "steps"]

    @admin.display(description=_("turns"))
    def steps(self, conversation: Conversation) -> str:
        messages = Prefetch("messages", Message.objects.defer("replay").order_by("position"))
        turns = conversation.turns.order_by("-pk").prefetch_related(messages, "model_calls")[:TURNS_SHOWN]
        return render_to_string("admin/turns.html", {"turns": list(turns)[::-1], "limit": TURNS_SHOWN})

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        conversation = context["original"]
        if conversation.person_id != request.user.pk:
            audit.record("conversation read", caller(request), conversation.person.username, conversation)
        return super().render_change_form(request, context, *args, **kwargs)


@admin.register(Approval)
class ApprovalAdmin(ReadOnly, ModelAdmin):
    menu, icon, menu_order = ACTIVITY, "approval", 40
    list_display = ["id", "tool", "requester", "state", "decided_by", "created_at"]
    list_filter = ["state"]
    list_select_related = ["requester", "decided_by"]
    search_fields = ["tool", "requester__username"]
    fields = readonly_fields = [
        "tool",
        "requester",
        "call",
        "approvers",
        "state",
        "decided_by",
        "created_at",
        "expires_at",
    ]

    @admin.display(description=_("arguments"))
    def call(self, approval: Approval) -> str:
        if approval.tool in profile_of(approval.conversation.agent_id).private_tools:
            return str(_("Private to the requester."))
        return format_html(
            "{}{}", as_block(approval.arguments), as_block(approval.preview) if approval.preview else ""
        )


@admin.register(AuditEvent)
class AuditEventAdmin(ReadOnly, ModelAdmin):
    menu, icon, menu_order = ACTIVITY, "history", 50
    list_display = ["at", "actor", "action", "subject", "agent"]
    search_fields = ["actor", "action", "subject", "agent", "details"]
    fields = readonly_fields = [
        "at",
        "actor",
        "action",
        "subject",
        "agent",
        "conversation_id",
        "facts",
        "result",
    ]

    @admin.display(description=_("details"))
    def facts(self, event: AuditEvent) -> str:
        return as_block(event.details)

    @admin.display(description=_("outcome"))
    def result(self, event: AuditEvent) -> str:
        return as_block(f"{event.outcome}\n\n{event.diff}".strip())


@admin.register(Retention)
class RetentionAdmin(ModelAdmin):
    menu, icon, menu_order = ACTIVITY, "auto_delete", 90
    list_display = ["kind", "days"]
