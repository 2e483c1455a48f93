"""The folder that holds one installation."""

import os
import secrets
from pathlib import Path

import platformdirs
from filelock import FileLock


def open_home() -> Path:
    home = Path(os.environ.get("MOZI_HOME") or platformdirs.user_data_dir("mozi")).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / "logs").mkdir(mode=0o700, exist_ok=True)
    return home


def private_file(path: Path) -> Path:
    """Create the file, if it is missing, so that only this account can read it."""
    if not path.exists():
        path.touch(mode=0o600)
    return path


def secret_key(home: Path) -> str:
    if key := os.environ.get("MOZI_SECRET_KEY", "").strip():  # as in the file, where a restore puts it
        return key
    with FileLock(home / "secret.lock"), private_file(home / "secret.key").open("r+") as file:
        if not (key := file.read().strip()):
            key = secrets.token_urlsafe(50)
            file.write(key)
            file.flush()
            os.fsync(file.fileno())
    return key
