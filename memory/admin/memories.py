from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextInputWidget

from agents import titles
from agents.api.auth import caller
from agents.gate import audit
from memory import background, memories
from memory.models import Memory, MemorySettings
from tools.admin.base import ABILITIES, ModelAdmin
from tools.text import split_list


class TagsField(forms.CharField):
    widget = UnfoldAdminTextInputWidget

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return split_list(super().clean(value))


class MemoryForm(forms.ModelForm[Memory]):
    tags = TagsField(label=_("Tags"), required=False, help_text=_("Separated by commas."))


def _audit(request: HttpRequest, action: str, rows: Any) -> None:
    """One event for each owner. It holds numbers and no text, which must be able to be forgotten."""
    by_owner: dict[str, list[int]] = {}
    for memory in rows:
        if (memory.space.person_id != request.user.pk) if memory.space else action != "memory read":
            by_owner.setdefault(str(memory.space or memory.agent), []).append(memory.pk)
    for owner, ids in by_owner.items():
        audit.record(action, caller(request), owner, memories=ids)


@admin.register(Memory)
class MemoryAdmin(ModelAdmin):
    menu, icon, menu_order = ABILITIES, "psychology", 40
    form = MemoryForm
    list_display = ["opening", "agent", "owner", "pinned", "at"]
    list_filter = ["agent", "pinned", ("space", admin.EmptyFieldListFilter)]
    list_select_related = ["agent", "space__agent", "space__person", "space__chat"]
    search_fields = ["text", "space__person__username", "space__person__name"]
    fields = ["agent", "owner", "text", "tags", "pinned"]

    @admin.display(description=_("text"))
    def opening(self, memory: Memory) -> str:
        return titles.shorten(memory.text, 80)

    @admin.display(description=_("belongs to"))
    def owner(self, memory: Memory) -> str:
        return (
            str(memory.space.person or memory.space.chat)
            if memory.space
            else str(_("Everyone who uses the agent"))
        )

    def get_readonly_fields(self, request: HttpRequest, obj: Memory | None = None) -> list[str]:
        return ["agent", "owner"] if obj else ["owner"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Memory]:
        rows: QuerySet[Memory] = super().get_queryset(request)
        if caller(request).has_perm("memory.others_memories"):
            return rows
        return rows.filter(Q(space=None) | Q(space__person=caller(request)))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        response = super().changelist_view(request, extra_context)
        if listing := (getattr(response, "context_data", None) or {}).get("cl"):
            _audit(request, "memory read", listing.result_list)
        return response

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        _audit(request, "memory read", filter(None, [context["original"]]))
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Memory, form: Any, change: bool) -> None:
        text, obj.text = obj.text.replace("\r\n", "\n"), form.initial.get("text", "")
        _audit(request, "memory changed" if change else "memory added", [memories.save(obj, text=text)])

    def delete_model(self, request: HttpRequest, obj: Memory) -> None:
        self.delete_queryset(request, Memory.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Memory]) -> None:
        _audit(request, "memory deleted", queryset)
        memories.forget_from_view(queryset)


@admin.register(MemorySettings)
class MemorySettingsAdmin(ModelAdmin):
    menu, icon, menu_order = ABILITIES, "tune", 41
    list_display = fields = ["agent", "consolidate", "embedding_provider", "embedding_model"]

    def save_model(self, request: HttpRequest, obj: MemorySettings, form: Any, change: bool) -> None:
        obj.save()
        background.wake(background.EMBEDDING)
