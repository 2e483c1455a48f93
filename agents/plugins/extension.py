from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _

from agents.models import Plugin
from agents.plugins import host
from agents.plugins.apply import Plugins
from tools.apply import Section
from tools.hooks import hook
from tools.status import Status


@hook
def reconfigure() -> None:
    host.sync()


@hook
def prepare_installation() -> None:
    host.sync()  # or the first message would wait for the imports


@hook
def apply_sections() -> list[Section[Any]]:
    return [Plugins()]


@hook
def statuses() -> list[Status]:
    return [
        Status(
            _("Plugin %(name)s") % {"name": plugin},
            plugin.problem.splitlines()[-1] if plugin.problem else _("Switched on"),
            "warning" if plugin.problem else "ok",
            reverse("admin:agents_plugin_change", args=[plugin.pk]),
        )
        for plugin in Plugin.objects.filter(enabled=True).order_by("name")
    ]
