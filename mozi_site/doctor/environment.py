"""Variables that are set and have no effect. Their values are never shown."""

import difflib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.utils.translation import gettext as _

from agents.models import Provider
from agents.wires.presets import PRESETS
from bots.models.bot import platform_bots
from bots.platforms.registry import PLATFORMS
from mozi_site.management.reference.meanings import VARIABLES
from tools.documents.errors import DocumentError
from tools.documents.text import decode
from tools.status import Status


def _provider_variables() -> list[str]:
    return [name for preset in PRESETS.values() for name in (*preset.key_variables, preset.url_variable)]


def _bot_variables() -> list[str]:
    return [field.variable for platform in PLATFORMS.values() for field in platform.fields]


def _seeds() -> dict[str, str]:
    """Each variable that can no longer seed anything, and the apply file's section that rules instead."""
    seeds: dict[str, str] = {}
    if Provider.objects.exists():
        seeds |= dict.fromkeys(_provider_variables(), "providers")
    if platform_bots():
        seeds |= dict.fromkeys(_bot_variables(), "bots")
    return seeds


def _stored() -> set[str]:
    values = [value for provider in Provider.objects.all() for value in (provider.api_key, provider.base_url)]
    return {*values, *(str(value) for bot in platform_bots().values() for value in bot.values.values())}


def _findings() -> Iterator[tuple[str, str]]:
    seeds, stored = _seeds(), _stored()
    yield from _files({*VARIABLES, *_provider_variables(), *_bot_variables()})
    for name, value in sorted(os.environ.items()):
        if name in seeds and value.strip() and value.strip() not in stored:
            words = _(
                "Ignored: it only seeds a new installation. Unset it, or see: mozi config get %(section)s"
            )
            yield name, words % {"section": seeds[name]}
        elif name.startswith("MOZI_") and name not in VARIABLES:
            close = difflib.get_close_matches(name, VARIABLES, 1, 0.8)
            guess = _("Did you mean %(name)s?") % {"name": close[0]} if close else _("Unset it.")
            yield name, _("Ignored: Mozi has no such variable.") + " " + guess


def _files(known: set[str]) -> Iterator[tuple[str, str]]:
    """A .env file is never loaded: `mozi chat` runs in folders that an agent can write."""
    for file in dict.fromkeys([Path.cwd() / ".env", Path(settings.MOZI_HOME, ".env")]):
        with suppress(OSError, DocumentError):
            text = decode(file.read_bytes()) if file.is_file() else ""
            named = re.findall(r"^[ \t]*(?:export +)?(\w+)[ \t]*=", text, re.MULTILINE)
            if unset := ", ".join(sorted(known.intersection(named).difference(os.environ))):
                yield (
                    str(file),
                    _("Ignored: Mozi reads no .env file. Put %(names)s in its environment.")
                    % {"names": unset},
                )


def ignored() -> list[Status]:
    found = [Status(name, text, "warning") for name, text in _findings()]
    return found or [Status(_("Environment"), _("No variable is ignored"))]
