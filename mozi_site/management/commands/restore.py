import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from mozi_site import installation
from mozi_site.backup.archive import BackupError
from mozi_site.backup.restore import restore, verify


class Command(BaseCommand):
    help = (
        "Restore a backup, on SQLite or PostgreSQL: all of it, or none. Platform bots and jobs start paused."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="an archive that `mozi backup` wrote")
        parser.add_argument(
            "--overwrite", "--force", action="store_true", help="replace an installation that holds data"
        )
        parser.add_argument("--dry-run", action="store_true", help="only verify the archive")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def handle(self, *, file: str, overwrite: bool, dry_run: bool, **options: Any) -> None:
        path = Path(file).expanduser()
        try:
            if dry_run:
                created = verify(path).opening.created
                said = f"The backup of {created} is whole. Nothing was changed."
                self.stdout.write(json.dumps({"created": created}) if options["json"] else said)
                return
            done = restore(path, overwrite=overwrite)
        except (BackupError, OSError, DatabaseError) as error:
            raise CommandError(f"{error}\nNothing was changed.") from None
        installation.migrate()
        lines = [
            f"Restored the backup of {done.created}: {done.rows:,} rows, {done.files:,} files and folders."
        ]
        if done.paused_bots:
            lines.append(f"Paused bots: {', '.join(done.paused_bots)}.")
        if done.paused_jobs:
            lines.append(f"Paused jobs: {done.paused_jobs:,}.")
        if len(lines) > 1:
            lines.append("Enable them in the admin once the original installation has stopped.")
        self.stdout.write(json.dumps(asdict(done)) if options["json"] else "\n".join(lines))
