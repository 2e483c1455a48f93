from typing import Any

from django.core.management.base import BaseCommand

from mozi_site import apply_file, installation
from mozi_site.apply import export


class Command(BaseCommand):
    help = "Print the configuration as a file for `mozi apply`, without secrets."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        installation.migrate()
        self.stdout.write(apply_file.write(export()), ending="")
