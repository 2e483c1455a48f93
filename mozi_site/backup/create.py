"""`mozi backup`."""

from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from mozi_site.backup import archive, database, home, rows
from mozi_site.backup.archive import BackupError, Closing, Opening, Writer
from mozi_site.backup.packing import Packer


@dataclass(frozen=True)
class Made:
    rows: int
    files: int
    missing: list[str]
    notes: list[str]


def create(path: Path) -> Made:
    _check_target(path)
    with archive.writing(path) as writer:
        with database.snapshot():
            if not (migrations := database.applied_migrations()):
                raise BackupError(
                    _(
                        "This database holds no installation. Set MOZI_HOME and DATABASE_URL as the server has them."
                    )
                )
            tables = database.tables_of(database.schema_at(migrations))
            opening = Opening(
                format=archive.FORMAT,
                created=timezone.now().isoformat(timespec="seconds"),
                migrations=migrations,
                columns={name: list(rows.fields_of(table)) for name, table in tables.items()},
            )
            writer.add_bytes(archive.OPENING, opening.model_dump_json().encode())
            writer.add_bytes(archive.KEY, settings.SECRET_KEY.encode())
            counts = {name: _add_table(writer, name, table) for name, table in tables.items()}
        packer = Packer(writer, Path(settings.MOZI_HOME))
        packer.pack()
        # Read last: a space opened since the snapshot has its folder in the archive, and after a restore
        # its id, and so its files, must not go to someone else.
        closing = Closing(rows=counts, last_ids=database.last_ids(tables), files=packer.count)
        writer.add_bytes(archive.CLOSING, closing.model_dump_json().encode())
    return Made(sum(counts.values()), packer.count, packer.missing, packer.notes)


def _check_target(path: Path) -> None:
    home.check_place(path)
    if path.exists() and not (path.is_file() and (not path.stat().st_size or archive.is_backup(path))):
        raise BackupError(
            _("%(path)s exists, and is not an earlier backup. Choose another name.") % {"path": path}
        )
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)


def _add_table(writer: Writer, name: str, table: rows.Table) -> int:
    count = 0
    for batch in rows.dump(table):
        writer.add_bytes(f"{archive.DATABASE}/{name}/{count}.jsonl", b"".join(batch))
        count += len(batch)
    return count
