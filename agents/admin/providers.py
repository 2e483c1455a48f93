from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.admin import TabularInline

from agents.models import ChatModel, ModelCall, Provider
from agents.probe import probe
from agents.wires.presets import PRESETS
from tools import runtime
from tools.admin.base import ACTIVITY, AGENTS, ModelAdmin, ReadOnly, TestableAdmin


class ProviderForm(forms.ModelForm[Provider]):
    def clean(self) -> dict[str, Any] | None:
        """A stored secret must not be readable by pointing the provider at one's own server."""
        stored, data = self.instance, self.cleaned_data
        if stored.pk and data.get("preset") and not self.errors:
            before = stored.base_url or PRESETS[stored.preset].base_url
            after = data.get("base_url") or PRESETS[data["preset"]].base_url
            if _host(before) != _host(after):
                for secret in ("api_key", "headers"):
                    if getattr(stored, secret) and not data.get(secret):
                        self.add_error(secret, _("The address has changed, so enter this again."))
        return super().clean()


def _host(address: str) -> str:
    try:
        return urlsplit(address if "//" in address else f"//{address}").netloc
    except ValueError:
        return address


class ChatModelInline(TabularInline):
    model = ChatModel
    extra = 0


@admin.register(Provider)
class ProviderAdmin(TestableAdmin):
    menu, icon, menu_order = AGENTS, "cloud", 30
    form = ProviderForm
    inlines = [ChatModelInline]
    list_display = ["name", "preset", "address"]
    search_fields = ["name"]
    fieldsets = [
        (None, {"fields": ["name", "preset", "api_key", "base_url"]}),
        (
            gettext_lazy("Advanced"),
            {"fields": ["wire", "max_calls", "headers", "body", "quirks"], "classes": ["collapse"]},
        ),
    ]

    @admin.display(description=gettext_lazy("base URL"))
    def address(self, provider: Provider) -> str:
        return provider.endpoint.base_url

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.instance.add_default_model()

    def test_row(self, request: HttpRequest, provider: Provider) -> None:
        model = provider.chat_models.order_by("pk").first()
        result = runtime.wait_for(probe(provider.endpoint, model.name if model else ""))
        if result.problem:
            messages.error(request, result.problem)
        else:
            if model is None:  # a self-hosted server has no default model, and an agent needs one to choose
                provider.chat_models.create(name=result.answered)
            messages.success(
                request,
                _("%(provider)s works: %(model)s answered.")
                % {"provider": provider, "model": result.answered},
            )
        if result.models:
            messages.info(request, _("Its models: %s") % ", ".join(result.models[:100]))


@admin.register(ChatModel)
class ChatModelAdmin(ModelAdmin):
    menu, icon, menu_order = AGENTS, "neurology", 40
    list_display = ["name", "provider", "context_window", "input_price", "output_price"]
    list_filter = ["provider"]
    list_select_related = ["provider"]
    search_fields = ["name", "provider__name"]


@admin.register(ModelCall)
class ModelCallAdmin(ReadOnly, ModelAdmin):
    menu, icon, menu_order = ACTIVITY, "payments", 60
    list_display = [
        "at",
        "person",
        "agent",
        "model",
        "purpose",
        "input_tokens",
        "cached_tokens",
        "output_tokens",
        "cost",
    ]
    list_select_related = ["person", "agent"]
    search_fields = ["person__username", "model"]
    exclude = ["turn"]
