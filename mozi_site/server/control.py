"""Starting a server in the background, and stopping one."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil
from django.conf import settings
from django.core.management.base import CommandError
from django.utils.translation import gettext as _


def detach(
    arguments: Sequence[str], environment: Mapping[str, str] | None = None, folder: str | None = None
) -> str:
    """Return the server's first line once it is serving, or raise with its reason for not starting."""
    command = [sys.executable, os.path.abspath(sys.argv[0]), "start", "--detached", *arguments]
    with tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            cwd=folder,
            start_new_session=True,
            text=True,
        )
        assert child.stdout
        if line := child.stdout.readline():
            return line
        child.wait()
        errors.seek(0)
        raise CommandError(errors.read().replace("CommandError: ", "").strip() or _("Mozi did not start."))


def go_quiet() -> None:
    """From here on a detached server writes only to its log, which is rotated."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere, stream.fileno())


def stop(processes: Sequence[psutil.Process]) -> None:
    """Let them drain. One that hangs is killed, which loses nothing: its turns resume."""
    for end, seconds in ((psutil.Process.terminate, settings.DRAIN_SECONDS + 20), (psutil.Process.kill, 10)):
        for process in filter(_is_alive, processes):
            with suppress(psutil.NoSuchProcess):
                end(process)
        deadline = time.monotonic() + seconds
        while any(map(_is_alive, processes)) and time.monotonic() < deadline:
            time.sleep(0.05)
    if any(map(_is_alive, processes)):
        raise CommandError(_("Mozi did not stop."))


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        # Its main thread can be a zombie while others still hold the port and the lock.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    return False
