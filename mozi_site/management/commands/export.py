from typing import Any

from mozi_site import apply_file, installation
from mozi_site.apply import export
from mozi_site.management.base import BaseCommand


class Command(BaseCommand):
    help = "Print the configuration as a file for `mozi apply`, without secrets."

    def handle(self, **options: Any) -> None:
        installation.migrate()
        self.stdout.write(apply_file.write(export()), ending="")
