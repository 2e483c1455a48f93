from typing import Any

from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from mozi_site import apply_file, installation
from mozi_site.apply import apply
from mozi_site.management.base import BaseCommand, all_or_nothing, read_input


class Command(BaseCommand):
    help = "Apply a YAML or JSON file of configuration: all of it, or none."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="a path, or - for standard input")
        parser.add_argument("--dry-run", action="store_true", help="show what would change")

    def handle(self, *, file: str, dry_run: bool, **options: Any) -> None:
        with all_or_nothing():
            document = apply_file.read(read_input(file, apply_file.MAX_BYTES))
            installation.migrate()
            report = apply(document, dry_run=dry_run)
        self.stdout.write("\n".join(report))
        if dry_run:
            self.stdout.write(_("This was a dry run: nothing was changed."))
