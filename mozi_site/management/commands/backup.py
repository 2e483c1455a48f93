import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from mozi_site.backup.archive import BackupError
from mozi_site.backup.create import create
from tools.secrets import WrongKey


class Command(BaseCommand):
    help = (
        "Write the whole installation to one archive: database, key and files. The server may keep running."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="such as mozi.tar.gz; an earlier backup of that name is replaced")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def handle(self, *, file: str, **options: Any) -> None:
        path = Path(file).expanduser()
        try:
            made = create(path)
        except (BackupError, WrongKey, OSError, DatabaseError) as error:
            raise CommandError(f"{error}\nNo backup was made.") from None
        if options["json"]:
            self.stdout.write(json.dumps({"file": str(path), "bytes": path.stat().st_size, **asdict(made)}))
        else:
            size = f"{path.stat().st_size / 2**20:,.1f} MB"
            self.stdout.write(f"Wrote {path} ({size}): {made.rows:,} rows, {made.files:,} files and folders.")
            self.stdout.write("\n".join([*made.notes, "It holds the key to every secret. Keep it private."]))
        if made.missing:
            raise CommandError(
                "\n  ".join(["The archive can be restored, but lacks:", *made.missing]), returncode=3
            )
