import sys
from typing import Any

from django.core.management.base import CommandError, CommandParser

from mozi_site import apply_file, installation
from mozi_site.apply import apply
from mozi_site.management.base import BaseCommand
from tools.secrets import WrongKey


class Command(BaseCommand):
    help = "Apply a YAML or JSON file of configuration: all of it, or none."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="a path, or - for standard input")
        parser.add_argument("--dry-run", action="store_true", help="show what would change")

    def handle(self, *, file: str, dry_run: bool, **options: Any) -> None:
        try:
            with sys.stdin.buffer if file == "-" else open(file, "rb") as source:
                document = apply_file.read(source.read(apply_file.MAX_BYTES + 1))
            installation.migrate()
            report = apply(document, dry_run=dry_run)
        except (OSError, apply_file.BadFile, WrongKey) as error:
            raise CommandError(f"{error}\nNothing was changed.") from None
        self.stdout.write(
            "\n".join([*report, *(["This was a dry run: nothing was changed."] if dry_run else [])])
        )
