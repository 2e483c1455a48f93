from importlib import import_module
from importlib.util import find_spec

from django.apps import AppConfig
from django.conf import settings


class SiteConfig(AppConfig):
    name = "mozi_site"

    def ready(self) -> None:
        """Register each app's extension.py, lowest layer first, as a plugin would be."""
        import_module("mozi_site.celery")
        manager = import_module("agents.hooks").manager
        for app in reversed(settings.MOZI_APPS):
            if find_spec(f"{app}.extension"):
                manager.register(import_module(f"{app}.extension"))
        manager.check_pending()
