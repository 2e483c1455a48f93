"""Variables that are set and have no effect. Their values are never shown."""

import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.utils.translation import gettext as _

from agents.models import Provider
from agents.wires.presets import PRESETS
from bots.models.bot import platform_bots
from bots.platforms.registry import PLATFORMS
from tools.status import Status

_READERS = ("settings.py", "home.py", "wizard/steps.py")


def _seeds() -> dict[str, str]:
    """Each variable that can no longer seed anything, and the apply file's section that rules instead."""
    seeds: dict[str, str] = {}
    if Provider.objects.exists():
        for preset in PRESETS.values():
            seeds |= dict.fromkeys([*preset.key_variables, preset.url_variable], "providers")
    if platform_bots():
        seeds |= {field.variable: "bots" for platform in PLATFORMS.values() for field in platform.fields}
    return seeds


def _stored() -> set[str]:
    values = [value for provider in Provider.objects.all() for value in (provider.api_key, provider.base_url)]
    return {*values, *(str(value) for bot in platform_bots().values() for value in bot.values.values())}


def _findings() -> Iterator[tuple[str, str]]:
    source = "".join(Path(settings.PACKAGE, name).read_text("utf-8") for name in _READERS)
    known, seeds, stored = set(re.findall(r'"(MOZI_\w+)"', source)), _seeds(), _stored()
    for name, value in sorted(os.environ.items()):
        if name in seeds and value.strip() and value.strip() not in stored:
            words = _(
                "Ignored: it only seeds a new installation. Unset it, or see: mozi config get %(section)s"
            )
            yield name, words % {"section": seeds[name]}
        elif name.startswith("MOZI_") and name not in known:
            close = difflib.get_close_matches(name, known, 1, 0.8)
            guess = _("Did you mean %(name)s?") % {"name": close[0]} if close else _("Unset it.")
            yield name, _("Ignored: Mozi has no such variable.") + " " + guess


def ignored() -> list[Status]:
    found = [Status(name, text, "warning") for name, text in _findings()]
    return found or [Status(_("Environment"), _("No variable is ignored"))]
