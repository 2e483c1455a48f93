from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.db import DatabaseError
from django.utils.translation import gettext as _

from mozi_site import installation
from mozi_site.backup.archive import BackupError
from mozi_site.backup.restore import Restored, restore, verify
from mozi_site.management.base import BaseCommand, all_or_nothing


class Command(BaseCommand):
    help = (
        "Restore a backup, on SQLite or PostgreSQL: all of it, or none. Platform bots and jobs start paused."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="an archive that `mozi backup` wrote")
        parser.add_argument(
            "--overwrite", "--force", action="store_true", help="replace an installation that holds data"
        )
        parser.add_argument("--dry-run", action="store_true", help="only verify the archive")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def handle(self, *, file: str, overwrite: bool, dry_run: bool, **options: Any) -> None:
        path = Path(file).expanduser()
        if dry_run:
            with all_or_nothing(BackupError):
                created = verify(path).opening.created
            facts, words = (
                {"created": created},
                _("The backup of %(created)s is whole. Nothing was changed.") % {"created": created},
            )
        else:
            with all_or_nothing(BackupError, DatabaseError):
                done = restore(path, overwrite=overwrite)
            installation.migrate()
            facts, words = asdict(done), _describe(done)
        if options["json"]:
            self.write_json(facts)
        else:
            self.stdout.write(words)


def _describe(done: Restored) -> str:
    lines = [
        _("Restored the backup of %(created)s: %(rows)s rows, %(files)s files and folders.")
        % {"created": done.created, "rows": f"{done.rows:,}", "files": f"{done.files:,}"}
    ]
    if done.paused_bots:
        lines.append(_("Paused bots: %(names)s.") % {"names": ", ".join(done.paused_bots)})
    if done.paused_jobs:
        lines.append(_("Paused jobs: %(count)s.") % {"count": f"{done.paused_jobs:,}"})
    if len(lines) > 1:
        lines.append(_("Enable them in the admin once the original installation has stopped."))
    return "\n".join(lines)
