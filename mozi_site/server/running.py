"""The server processes of this home, on this machine. Each keeps a file in run/ open while it lives."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil
from django.conf import settings

DEFAULT_PORT = 3000


@dataclass(frozen=True)
class Record:
    pid: int
    address: str  # empty without the web role
    roles: Sequence[str]
    arguments: Sequence[str]  # of `mozi start`
    embedded: bool = False  # in a `mozi chat`


def _folder() -> Path:
    return Path(settings.MOZI_HOME, "run")


def announce(record: Record) -> None:
    _folder().mkdir(mode=0o700, exist_ok=True)
    for file in _folder().glob("*.json"):
        if file.stem.isdecimal() and not psutil.pid_exists(int(file.stem)):
            file.unlink(missing_ok=True)
    # Never closed: holding it is the proof of identity, which a reused pid cannot give.
    held = os.open(_folder() / f"{record.pid}.json", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    os.write(held, json.dumps(asdict(record)).encode())


def withdraw() -> None:
    (_folder() / f"{os.getpid()}.json").unlink(missing_ok=True)


def _holds(process: psutil.Process, file: Path) -> bool:
    if (
        psutil.LINUX
    ):  # psutil refuses the whole list for one file out of reach, such as a log that root opened
        return any(os.path.realpath(link) == str(file) for link in Path(f"/proc/{process.pid}/fd").iterdir())
    return any(held.path == str(file) for held in process.open_files())


def servers() -> list[tuple[Record, psutil.Process]]:
    found = []
    for file in sorted(_folder().glob("*.json")):
        with suppress(OSError, ValueError, TypeError, psutil.Error):
            record = Record(**json.loads(file.read_bytes()))
            process = psutil.Process(record.pid)
            if file.stem == str(record.pid) and _holds(process, file):
                found.append((record, process))
    return found


def local_address(host: str, port: int) -> str:
    local = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    return f"http://{local}:{port}"


def saved_port() -> int:
    file = Path(settings.MOZI_HOME, "port")
    return int(text) if file.exists() and (text := file.read_text().strip()).isdecimal() else DEFAULT_PORT


def save_port(port: int) -> None:
    Path(settings.MOZI_HOME, "port").write_text(f"{port}\n")
