"""Which parts of MOZI_HOME a backup holds. A restore replaces those, and leaves the rest alone."""

import os
from fnmatch import fnmatch
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils.translation import gettext as _

from mozi_site.backup.archive import KEY, BackupError

BACKUPS, SCRATCH = "backups", ".restore-"
_PASSED_OVER = (
    *("logs", "cache", "run", "lost+found", "setup.token", "*.lock", "*.pid", "*.sock"),
    *(BACKUPS, f"{SCRATCH}*", KEY, "mozi.sqlite3*"),
)


def is_content(name: str) -> bool:
    database = Path(connection.settings_dict["NAME"]).name if connection.vendor == "sqlite" else KEY
    return not any(fnmatch(name, pattern) for pattern in (*_PASSED_OVER, database, f"{database}-*"))


def contents() -> list[str]:
    return sorted(filter(is_content, os.listdir(settings.MOZI_HOME)))


def holds_data() -> bool:
    paths = [Path(settings.MOZI_HOME, name) for name in contents()]
    return any(not path.is_dir() or any(path.iterdir()) for path in paths)


def check_place(archive: Path) -> None:
    """Elsewhere in the home, an archive would go into the next backup, or be removed by its own restore."""
    place, home = archive.resolve(), Path(settings.MOZI_HOME)
    if place.is_relative_to(home) and not place.parent.is_relative_to(home / BACKUPS):
        raise BackupError(
            _("Keep the archive outside %(home)s, or in %(backups)s.")
            % {"home": home, "backups": home / BACKUPS}
        )
