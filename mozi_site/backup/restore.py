"""`mozi restore`."""

import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.apps.registry import Apps
from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Max
from django.utils.translation import gettext as _
from filelock import FileLock, Timeout

from agents.models import Process
from bots.platforms.registry import PLATFORMS
from mozi_site.backup import archive, database, home, rows
from mozi_site.backup.archive import BackupError
from mozi_site.backup.unpacking import Unpacked, unpack
from tools.workspace.folder import Folder


@dataclass(frozen=True)
class Restored:
    created: str
    rows: int
    files: int
    paused_bots: list[str]
    paused_jobs: int


def verify(path: Path) -> Unpacked:
    with _scratch() as folder:
        unpacked = unpack(path, folder)
        _schema(unpacked)
        return unpacked


def restore(path: Path, *, overwrite: bool) -> Restored:
    """All of it or none. The database is left at the archive's migrations, for the caller to bring up to date."""
    home.check_place(path)
    with _no_server(), _scratch() as folder:
        if not overwrite and (home.holds_data() or database.holds_data()):
            raise BackupError(
                _("The installation at %(home)s holds data. Add --overwrite to replace all of it.")
                % {"home": settings.MOZI_HOME}
            )
        unpacked = unpack(path, folder)
        schema = _schema(unpacked)
        if os.environ.get("MOZI_SECRET_KEY", "").strip() not in ("", unpacked.key):
            raise BackupError(
                _(
                    "MOZI_SECRET_KEY is not the key of this backup. Unset it, or set it to what "
                    "`tar -xOf %(path)s %(key)s` prints."
                )
                % {"path": path, "key": archive.KEY}
            )
        os.sync()  # the files must be on the disk before the rows that name them
        with ExitStack() as undo:
            with database.replaced(unpacked.opening.migrations, unpacked.opening.columns):
                _load(unpacked, schema)
                bots, jobs = pause(schema)
                _move_in(unpacked, undo)
            undo.pop_all()
    settings.SECRET_KEY = unpacked.key  # later migrations may read secrets
    closing = unpacked.closing
    return Restored(unpacked.opening.created, sum(closing.rows.values()), closing.files, bots, jobs)


@contextmanager
def _no_server() -> Iterator[None]:
    running = BackupError(_("Mozi is running on this installation. Stop it first, on every machine."))
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(settings.MOZI_HOME / "server.lock", timeout=1))
        except Timeout:
            raise running from None
        # A process that was killed leaves a lease, which runs out; one that lives renews it.
        first = _last_lease()
        while last := _last_lease():
            if not first or last > first:
                raise running
            time.sleep(0.2)
        yield


def _last_lease() -> float:
    if Process._meta.db_table not in connection.introspection.table_names():
        return 0
    last = Process.alive().aggregate(last=Max("expires_at"))["last"]
    return float(last.timestamp()) if last else 0


@contextmanager
def _scratch() -> Iterator[Path]:
    """In the home, so that its files can be moved into place."""
    folder = Path(tempfile.mkdtemp(prefix=home.SCRATCH, dir=settings.MOZI_HOME))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _schema(unpacked: Unpacked) -> Apps:
    schema = database.schema_at(unpacked.opening.migrations)
    expected = {name: set(rows.fields_of(table)) for name, table in database.tables_of(schema).items()}
    given = {name: set(columns) for name, columns in unpacked.opening.columns.items()}
    if differing := [name for name in sorted(expected | given) if expected.get(name) != given.get(name)]:
        raise BackupError(
            _("The backup's table %(name)s is not as its migrations would make it.") % {"name": differing[0]}
        )
    return schema


def _load(unpacked: Unpacked, schema: Apps) -> None:
    tables = database.tables_of(schema)
    for name, table in tables.items():
        try:
            rows.load(table, unpacked.opening.columns[name], unpacked.lines(name))
        except (DatabaseError, ValueError) as error:
            raise BackupError(
                _("The rows of %(name)s cannot be restored: %(error)s") % {"name": name, "error": error}
            ) from None
    connection.check_constraints()
    database.continue_ids(tables, unpacked.closing.last_ids)


def pause(schema: Apps) -> tuple[list[str], int]:
    """The original may still be running, or have done since what was under way. Nothing is done twice."""
    bots = schema.get_model("bots.Bot").objects.filter(platform__in=list(PLATFORMS), enabled=True)
    names = sorted(bots.values_list("name", flat=True))
    bots.update(enabled=False)
    jobs = schema.get_model("scheduling.Job").objects.filter(enabled=True, wake_at__isnull=False)
    paused = jobs.update(enabled=False, paused_because=_("Restored from a backup."))
    schema.get_model("agents.Process").objects.all().delete()
    schema.get_model("bots.Connection").objects.update(process=None, status="off")
    # The sweep ends a turn that was stopped and whose process is gone.
    unfinished = schema.get_model("agents.Turn").objects.filter(state__in=["queued", "running"])
    unfinished.update(state="running", process=uuid.UUID(int=0), stop_requested=True)
    return names, paused


def _move_in(unpacked: Unpacked, undo: ExitStack) -> None:
    root, aside = Path(settings.MOZI_HOME), unpacked.folder / "replaced"
    aside.mkdir()
    old = [name for name in (*home.contents(), archive.KEY) if os.path.lexists(root / name)]
    moves = [(root / name, aside / name) for name in old]
    moves += [(path, root / path.name) for path in unpacked.home.iterdir()]
    for source, target in moves:
        source.rename(target)
        undo.callback(target.rename, source)
    with Folder(root).opened(".") as descriptor:
        os.fsync(descriptor)
