from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.decorators import display

from agents.models import Plugin
from agents.plugins import host, sources
from tools.admin.base import ABILITIES, ModelAdmin, is_superuser
from tools.secrets import REMOVE


class PluginForm(forms.ModelForm[Plugin]):
    class Meta:
        help_texts = {
            "settings": gettext_lazy(
                'As JSON: {"name": "value"}. Settings that you leave out are kept; null removes one.'
            )
        }

    def clean_settings(self) -> Any:
        """Nobody can read what is stored, so nobody should have to type all of it again."""
        if (text := self.cleaned_data["settings"]) in ("", REMOVE):
            return text
        merged = self.instance.settings | Plugin._meta.get_field("settings").to_python(text)
        return {name: value for name, value in merged.items() if value is not None} or REMOVE


@admin.register(Plugin)
class PluginAdmin(ModelAdmin):
    menu, icon, menu_order = ABILITIES, "extension", 25
    form = PluginForm
    list_display = ["name", "state", "description"]
    ordering = ["name"]
    fields = ["report", "enabled", "settings"]
    readonly_fields = ["report"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_superuser(request)

    has_change_permission = has_delete_permission = has_view_permission

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if is_superuser(request):
            new = sources.find().keys() - set(Plugin.objects.values_list("name", flat=True))
            Plugin.objects.bulk_create([Plugin(name=name) for name in new], ignore_conflicts=True)
        response: HttpResponse = super().changelist_view(request, extra_context)
        return response

    def save_model(self, request: HttpRequest, plugin: Plugin, form: Any, change: bool) -> None:
        def load() -> None:
            host.sync()
            if Plugin.objects.get(pk=plugin.pk).problem:
                messages.error(
                    request, _("%(name)s could not be loaded. Its page says why.") % {"name": plugin}
                )

        super().save_model(request, plugin, form, change)
        transaction.on_commit(load)

    @display(description=gettext_lazy("status"), label={"on": "success", "problem": "danger", "off": ""})  # type: ignore[untyped-decorator]
    def state(self, plugin: Plugin) -> tuple[str, str]:
        if not plugin.enabled:
            return "off", _("Switched off")
        return ("problem", _("Has a problem")) if plugin.problem else ("on", _("Switched on"))

    @admin.display(description=gettext_lazy("description"))
    def description(self, plugin: Plugin) -> str:
        return str(plugin.summary.get("description", "")).partition("\n")[0]

    @admin.display(description=gettext_lazy("status"))
    def report(self, plugin: Plugin) -> str:
        facts = {"plugin": plugin, "state": self.state(plugin)[1], "source": sources.find().get(plugin.name)}
        return render_to_string("admin/plugin.html", facts | {"stored": list(plugin.settings)})
