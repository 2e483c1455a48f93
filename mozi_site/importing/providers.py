"""Providers, and which of them serves a model."""

import os
from typing import Any

from django.utils.translation import gettext as _

from agents.wires.presets import PRESETS
from mozi_site.importing.found import OPENMOZI, Found
from mozi_site.importing.reading import Settings, Unusable, folded
from tools.apply import Entry

_PRESETS = {folded(name): name for name in PRESETS} | {
    "azureopenai": "azure",
    "doubao": "ark",
    "google": "gemini",
    "kimi": "moonshot",
    "minimaxanthropic": "minimax",
    "volcengine": "ark",
    "volcenginecodingplan": "ark-coding",
    "xiaomimimo": "xiaomi",
}
_BY_ADDRESS = {
    preset.base_url: preset.id for preset in PRESETS.values() if preset.needs_key and preset.base_url
}
_FAMILIES = {
    "claude": "anthropic",
    "deepseek": "deepseek",
    "doubao": "ark",
    "gemini": "gemini",
    "glm": "zhipu",
    "gpt": "openai",
    "kimi": "moonshot",
    "minimax": "minimax",
    "qwen": "dashscope",
}


def read(found: Found, providers: Settings, *also: str) -> None:
    for name in {folded(name): name for name in (*also, *providers.names()) if name}.values():
        with found.left.of(f"providers › {name}"):
            given = providers.part(name)
            try:
                if entry := _provider(found, name, given):
                    found.providers[name] = entry
                    continue
            except Unusable:
                given.discard()
                raise
            given.discard()


def _provider(found: Found, name: str, given: Settings) -> Entry | None:
    key, address = given.text("apiKey"), given.text("baseUrl", "apiBase").rstrip("/")
    known = PRESETS.get(_PRESETS.get(folded(name), ""))
    if known and found.system == OPENMOZI:  # there, the environment overrides the file
        key = next(filter(None, map(os.environ.get, known.key_variables)), key)
    models = [_model(model) for model in _listed(given.take("models"))]
    if not (key or address or (models and known and not known.needs_key)):
        return None
    if not (known or address):
        raise Unusable(_("Mozi has no preset of this name, and the file gives no address."))
    preset = _BY_ADDRESS.get(address) or (known.id if known else "custom-openai")
    entry: Entry = {"name": name, "preset": preset, "api_key": key, "models": models}
    if address and address != PRESETS[preset].base_url:
        entry["base_url"] = address
        if preset == "openai" or (preset == "minimax" and "anthropic" not in address):
            entry["wire"] = "chat"  # which is what the source spoke to this address
    headers = given.take("headers", "extraHeaders") or {}
    if isinstance(headers, dict) and preset == "custom-anthropic" and (version := given.text("apiVersion")):
        headers["anthropic-version"] = version
    given.take("name")
    return entry | {"headers": headers, "body": given.take("extraBody"), "id": given.text("id")}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _model(given: Any) -> Entry:
    if not isinstance(given, dict):
        return {"id": given}
    model = Settings(given)
    return {
        "id": model.text("id"),
        "context_window": model.take("contextWindow"),
        "vision": model.take("supportsVision"),
    }


def use(found: Found, model: str, provider: str, context_window: Any = None) -> None:
    """Add a model to the agent's. It may be written as provider/model or provider:model."""
    with found.left.of(f"models › {model or provider}"):
        name, model = _resolve(found, model, "" if provider == "auto" else provider)
        entry = found.providers[name]
        model = model or next((m["id"] for m in entry["models"]), PRESETS[entry["preset"]].default_model)
        if not model:
            raise Unusable(_("No model is named."))
        if all(listed["id"] != model for listed in entry["models"]):
            entry["models"].append({"id": model, "context_window": context_window})
        if (name, model) not in found.models:
            found.models.append((name, model))


def _resolve(found: Found, model: str, provider: str) -> tuple[str, str]:
    names = {folded(entry["preset"]): name for name, entry in found.providers.items()}
    names |= {folded(alias): name for name, entry in found.providers.items() for alias in (entry["id"], name)}
    names.pop("", None)
    if provider and folded(provider) not in names:
        raise Unusable(_("Its provider, %(provider)s, has no key or address.") % {"provider": provider})
    chosen = names.get(folded(provider))
    for separator in ":/" if found.system != OPENMOZI else "":
        prefix, _separator, rest = model.partition(separator)
        if rest and (named := names.get(folded(prefix))) and chosen in (None, named):
            return named, rest
    family = next((preset for word, preset in _FAMILIES.items() if word in model.lower()), "")
    only = next(iter(found.providers)) if len(found.providers) == 1 else None
    if name := chosen or names.get(family) or names.get("openrouter") or only:
        return name, model
    raise Unusable(
        _("It is not clear which provider serves it. Name one in the source, or choose in the admin.")
    )
