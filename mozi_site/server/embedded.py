"""A server for `mozi chat`: the one that is running, or else one inside this process."""

import logging
import os
import threading
import time
from typing import Any

from django.conf import settings
from django.db import connection
from django.utils.translation import gettext as _
from filelock import FileLock, Timeout

from agents.errors import Refused
from mozi_site.server import running
from mozi_site.server.process import ServerProcess, take_home

ROLES = ("worker", "web")  # no bot connects and no job fires because someone opened a chat
WAIT_SECONDS = 120


class Finder:
    def __init__(self) -> None:
        self._lock: FileLock | None = None
        self._server: ServerProcess | None = None
        self._thread: threading.Thread | None = None

    def address(self) -> str:
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            if found := next(
                (record.address for record, _process in running.servers() if record.address), ""
            ):
                return found
            if self._thread is None:
                self._embed()
            elif not self._thread.is_alive():
                raise Refused(_("Mozi did not start. mozi logs has the cause."), 503)
            time.sleep(0.02)
        raise Refused(
            _("Another process holds %(home)s, and cannot be reached from here.")
            % {"home": settings.MOZI_HOME}
        )

    def _embed(self) -> None:
        try:
            self._lock = take_home(0.2)
        except Timeout:
            return  # its holder is starting or stopping
        finally:
            connection.close()
        self._server = ServerProcess(ROLES, self._announce, owns_signals=False)
        self._thread = threading.Thread(target=self._server.serve, args=["127.0.0.1", 0], daemon=True)
        self._thread.start()

    def _announce(self, port: int) -> None:
        address = running.local_address("127.0.0.1", port)
        running.announce(running.Record(os.getpid(), address, ROLES, [], embedded=True))

    def close(self) -> None:
        if self._server and self._thread:
            running.withdraw()
            self._server.stop()
            self._thread.join()


def log_to_file_only() -> None:
    configuration: dict[str, Any] = settings.LOGGING
    configuration["root"]["handlers"] = ["file"]  # loading the ASGI application configures logging again
    root = logging.getLogger()
    root.handlers = [handler for handler in root.handlers if handler.name != "console"]
    logging.captureWarnings(True)
