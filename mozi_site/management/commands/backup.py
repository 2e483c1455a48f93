from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import DatabaseError
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from mozi_site.backup.archive import BackupError
from mozi_site.backup.create import create
from mozi_site.management.base import BaseCommand, reporting


class Command(BaseCommand):
    help = (
        "Write the whole installation to one archive: database, key and files. The server may keep running."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="such as mozi.tar.gz; an earlier backup of that name is replaced")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def handle(self, *, file: str, **options: Any) -> None:
        path = Path(file).expanduser()
        with reporting(BackupError, DatabaseError, outcome=_("No backup was made.")):
            made = create(path)
        if options["json"]:
            self.write_json({"file": str(path), "bytes": path.stat().st_size, **asdict(made)})
        else:
            size = filesizeformat(path.stat().st_size)
            self.stdout.write(
                _("Wrote %(path)s (%(size)s): %(rows)s rows, %(files)s files and folders.")
                % {"path": path, "size": size, "rows": f"{made.rows:,}", "files": f"{made.files:,}"}
            )
            self.stdout.write(
                "\n".join([*made.notes, _("It holds the key to every secret. Keep it private.")])
            )
        if made.missing:
            raise CommandError(
                "\n  ".join([_("The archive can be restored, but lacks:"), *made.missing]), returncode=3
            )
