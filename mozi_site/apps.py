from importlib import import_module
from pathlib import Path

from django.apps import AppConfig
from django.conf import settings


class SiteConfig(AppConfig):
    name = "mozi_site"

    def ready(self) -> None:
        """Register the extension.py of each app and its subpackages, lowest layer first, as a plugin would be."""
        import_module("mozi_site.celery")
        manager = import_module("agents.hooks").manager
        for app in reversed(settings.MOZI_APPS):
            folder = Path(import_module(app).__path__[0])
            for file in (*folder.glob("extension.py"), *sorted(folder.glob("*/extension.py"))):
                manager.register(
                    import_module(".".join(file.relative_to(folder.parent).with_suffix("").parts))
                )
        manager.check_pending()
