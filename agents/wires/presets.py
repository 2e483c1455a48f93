"""Providers and model families as data, and the addresses that admins type for them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from agents.wires.quirks import Quirks, check_quirks
from agents.wires.types import Target, Wire

__all__ = ["PRESETS", "Preset", "api_roots", "check_quirks", "normalize_base_url", "quirks_of", "sees_images"]


@dataclass(frozen=True)
class Preset:
    id: str
    label: str
    base_url: str
    wire: Wire
    key_variables: tuple[str, ...]
    url_variable: str
    needs_key: bool
    default_model: str
    context_window: int
    quirks: Mapping[str, Any]


def _load(name: str) -> Any:
    return yaml.safe_load(Path(__file__).with_name(name).read_bytes())


PRESETS: dict[str, Preset] = {
    name: Preset(
        id=name,
        label=row["label"],
        base_url=row.get("url", ""),
        wire=row.get("wire", "chat"),
        key_variables=tuple(row.get("keys", ())),
        url_variable=row.get("url_variable", ""),
        needs_key="keys" in row,
        default_model=row.get("model", ""),
        context_window=row.get("context", Target.context_window),
        quirks=row.get("quirks", {}),
    )
    for name, row in _load("presets.yaml").items()
}
_FAMILIES = _load("families.yaml")

_ROUTE = re.compile(r"(/(chat/completions|completions|responses|messages|models))?/*$", re.IGNORECASE)
_LOCAL_HOST = re.compile(r"(localhost|[\d.]+|\[.*\]|[^./]+|[^/]+:(?!443\b)\d+)(/|$)")


def quirks_of(target: Target) -> Quirks:
    """The family's flags, overridden by the preset's, overridden by the admin's."""
    endpoint = target.endpoint
    return _quirks(endpoint.preset, target.model, tuple(endpoint.quirks.items()))


@lru_cache(maxsize=512)
def _quirks(preset: str, model: str, changes: tuple[tuple[str, Any], ...]) -> Quirks:
    flags: dict[str, Any] = {}
    for pattern, family in _FAMILIES["quirks"].items():
        if re.search(pattern, model.lower()):
            flags.update(family)
    if preset in PRESETS:
        flags.update(PRESETS[preset].quirks)
    flags.update(changes)
    return Quirks(**flags)


def sees_images(preset: str, model: str) -> bool:
    """A guess. A wrong yes costs one refused request, so unknown models get a yes."""
    name = model.lower()
    if re.search(_FAMILIES["multimodal"], name):
        return True
    return preset != "deepseek" and not re.search(_FAMILIES["text_only"], name)


def normalize_base_url(url: str, wire: Wire) -> str:
    """The base URL as the wire's SDK documents it: with /v1 for OpenAI's wires, without for Anthropic's."""
    url = "".join(url.split())
    if not url:
        return ""
    if "://" not in url:
        url = ("http://" if _LOCAL_HOST.match(url) else "https://") + url
    try:
        parts = urlsplit(url)
    except ValueError:
        return url  # the first call reports it
    path = re.sub(r"(/v1)+$", "/v1", _ROUTE.sub("", re.sub("/+", "/", parts.path), count=1), flags=re.I)
    if path in ("", "/v1"):
        path = _vendor_path(parts.netloc.lower(), wire)
    if wire == "anthropic":
        path = path.removesuffix("/v1")
    return parts._replace(path=path, fragment="").geturl()


def _vendor_path(host: str, wire: Wire) -> str:
    if host.endswith(".openai.azure.com"):
        return "/openai/v1"
    known = [
        urlsplit(p.base_url) for p in PRESETS.values() if (p.wire == "anthropic") == (wire == "anthropic")
    ]
    paths = {url.path for url in known if url.netloc == host}
    # Two paths on one host are two ways of being billed, and that is not ours to guess.
    return paths.pop() if len(paths) == 1 else "/v1"


@lru_cache(maxsize=256)
def api_roots(url: str, wire: Wire) -> tuple[str, str]:
    """Where the API most likely is, and where to look if it is not: the same with or without /v1."""
    base, mark, query = normalize_base_url(url, wire).partition("?")
    bare = base.removesuffix("/v1")
    plain, versioned = f"{bare}{mark}{query}", f"{bare}/v1{mark}{query}"
    return (versioned, plain) if wire == "anthropic" or bare != base else (plain, versioned)
