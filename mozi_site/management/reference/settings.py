"""The environment's variables from the source that reads them, and the apply file's keys from their fields."""

import json
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils.text import capfirst

from agents.apply import Models
from bots.platforms.declaration import Platform
from bots.platforms.registry import PLATFORMS
from mozi_site.apply import sections
from mozi_site.management.reference.markdown import codes, document, sentences, table
from mozi_site.management.reference.meanings import KEYS, VARIABLES
from tools.apply import Section
from tools.secrets import SecretField

_READ = re.compile(r"""(?:\benv\.\w+|\benviron\.get)\(["']([A-Z_]+)["'](?:, ([^)]+))?\)""")
_SECRET = "Encrypted, and never shown again"


def _variables() -> Iterator[tuple[str, str, str]]:
    defaults: dict[str, str] = {}
    for app in settings.MOZI_APPS:
        for file in sorted(Path(import_module(app).__path__[0]).rglob("*.py")):
            for name, default in _READ.findall(file.read_text(encoding="utf-8")):
                defaults[name] = defaults.get(name) or default.strip("\"'")
    if differing := defaults.keys() ^ VARIABLES.keys():
        raise LookupError(f"meanings.VARIABLES and the source differ in {sorted(differing)}")
    for name, meaning in VARIABLES.items():
        yield f"`{name}`", defaults[name] and f"`{defaults[name]}`", meaning


def _shown(default: Any) -> str:
    if default in (None, "", [], {}):
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default, default=str)}`"


def _keys(name: str, section: Section[Any]) -> Iterator[tuple[str, str, str]]:
    for key in dict.fromkeys((section.key, *section.fields, *section.extra)):
        if key in section.extra or f"{name}.{key}" in KEYS:
            yield f"`{key}`", *KEYS[f"{name}.{key}"]
            continue
        field = section.model._meta.get_field(key)
        default = "" if field.is_relation else _shown(field.get_default())
        choices = [value for value, _label in field.flatchoices if value]
        label = str(field.verbose_name)
        meaning = sentences(
            label.lower() != key.replace("_", " ") and capfirst(label),
            field.help_text,
            0 < len(choices) < 12 and f"One of {codes(choices)}",
            isinstance(field, SecretField) and _SECRET,
        )
        yield f"`{key}`", default or ("" if field.blank else "required"), meaning


def _platform_keys(platform: Platform) -> Iterator[tuple[str, str, str, str]]:
    for field in platform.fields:
        meaning = sentences(
            capfirst(str(field.label)),
            field.help,
            field.choices and f"One of {codes(field.choices)}",
            field.secret and _SECRET,
        )
        default = "required" if field.required else _shown(field.default)
        yield f"`{field.name}`", default, field.variable and f"`{field.variable}`", meaning


def page() -> str:
    headings = ["Key", "Default", "Meaning"]
    blocks = [
        "## Environment",
        table(["Variable", "Default", "Meaning"], _variables()),
        "[Providers' variables](providers.md#presets) seed an installation that has no provider, and the "
        "platforms' below one that has no platform bot. After that the database rules.",
        "## The apply file",
        "[Configuration](configuration.md) explains the file. A key that refers to another entry takes its name.",
    ]
    for name, section in sections().items():
        blocks += [f"### {name}", table(headings, _keys(name, section))]
        if name == "providers":
            _name, *details, model_id = _keys("models", Models())
            blocks += ["#### A provider's models", table(headings, [model_id, *details])]
        for platform in PLATFORMS.values() if name == "bots" else ():
            keys = table(["Key", "Default", "Variable", "Meaning"], _platform_keys(platform))
            blocks += [f"#### A bot on {platform.id}", keys] if keys else []
    return document("Settings", *blocks)
