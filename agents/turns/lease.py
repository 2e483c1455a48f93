"""This process's lease. One thread does nothing but renew it, so no load can make a live process look dead."""

import logging
import os
import socket
import threading
import uuid
from collections.abc import Iterable
from datetime import timedelta

from django.db import Error, connection
from django.db.models.functions import Now

from agents.models import Process
from tools import runtime

log = logging.getLogger(__name__)

PROCESS_ID = uuid.uuid4()
LENGTH = timedelta(seconds=10)


class Lease(threading.Thread):
    def __init__(self, roles: Iterable[str]) -> None:
        super().__init__(name="lease", daemon=True)
        self._roles = ",".join(sorted(roles))
        self._given_up = threading.Event()

    def take(self) -> None:
        self._renew()
        self.start()

    def give_up(self) -> None:
        self._given_up.set()
        self.join()

    def run(self) -> None:
        while not self._given_up.wait(LENGTH.total_seconds() / 4):
            try:
                self._renew()
            except Error as error:
                log.warning("Could not renew the lease: %s", error)
                connection.close()
        Process.objects.filter(pk=PROCESS_ID).delete()
        connection.close()

    def _renew(self) -> None:
        # The database's clock, so that machines need not agree on the time.
        expiry = Now() + LENGTH
        if not Process.objects.filter(pk=PROCESS_ID).update(expires_at=expiry):
            host = socket.gethostname()
            Process.objects.create(
                pk=PROCESS_ID, host=host, pid=os.getpid(), roles=self._roles, expires_at=expiry
            )
        runtime.release_connection()
