"""The platforms: each folder here declares one, as its `PLATFORM`."""

from importlib import import_module
from pkgutil import iter_modules

from django_stubs_ext import StrOrPromise

from bots import platforms
from bots.platforms.declaration import Platform

WEBCHAT = "webchat"


def discover() -> dict[str, Platform]:
    folders = (found.name for found in iter_modules(platforms.__path__) if found.ispkg)
    declared = [import_module(f"{platforms.__name__}.{folder}").PLATFORM for folder in folders]
    return {platform.id: platform for platform in sorted(declared, key=lambda platform: platform.order)}


PLATFORMS = discover()


def platform_choices() -> list[tuple[str, StrOrPromise]]:
    return [(WEBCHAT, "WebChat"), *((platform.id, platform.label) for platform in PLATFORMS.values())]
