"""The secret link with which the first admin is created."""

import secrets
from pathlib import Path

from django.conf import settings
from filelock import FileLock

from agents.models import Person
from mozi_site.home import private_file


def _file() -> Path:
    return Path(settings.MOZI_HOME, "setup.token")


def token() -> str | None:
    """Its secret, for as long as the installation has no admin."""
    with FileLock(settings.MOZI_HOME / "setup.lock"):
        if Person.objects.filter(is_superuser=True).exists():
            _file().unlink(missing_ok=True)
            return None
        if not private_file(_file()).read_text():
            _file().write_text(secrets.token_urlsafe(24))
        return _file().read_text()


def spend() -> bool:
    """Of several requests with the right token, one gets True."""
    try:
        _file().unlink()
    except FileNotFoundError:
        return False
    return True
