"""One server process: Daphne on the main thread, and Celery's worker and beat in threads beside it."""

import asyncio
import gc
import logging
import os
import signal
import threading
from collections.abc import Callable, Sequence
from typing import Any

import uvloop
from celery.beat import Service as Beat
from celery.worker import state as worker_state
from django.conf import settings
from django.core.management.base import CommandError
from django.db import connection
from filelock import FileLock

from agents.models import Process
from mozi_site import installation
from mozi_site.celery import app
from mozi_site.server.node import Node
from tools import runtime
lazy from mozi_site.server.web import WebServer

log = logging.getLogger(__name__)


def _in_thread(name: str, target: Callable[[], None]) -> None:
    threading.Thread(target=target, name=name, daemon=True).start()


def start_worker() -> None:
    quiet: dict[str, Any] = {"without_mingle": True, "without_gossip": True, "without_heartbeat": True}
    _in_thread("worker", app.WorkController(use_eventloop=False, **quiet).start)


def take_home(seconds: float) -> FileLock:
    """Make the installation ready to serve. Keep the lock that is returned. Raises filelock's Timeout."""
    lock = FileLock(settings.MOZI_HOME / "server.lock", thread_local=False)
    if not settings.REDIS_URL:
        lock.acquire(timeout=seconds)
    installation.prepare()
    if lock.is_locked:
        Process.objects.all().delete()  # no other process can be alive, so its turns resume at once
    return lock


class ServerProcess:
    """Mozi owns the signals: if Daphne stopped first, turns would be left waiting on a dead loop."""

    def __init__(
        self, roles: Sequence[str], on_ready: Callable[[int], None], *, owns_signals: bool = True
    ) -> None:
        self._signals = (signal.SIGINT, signal.SIGTERM) if owns_signals else ()
        self._node = Node(roles)
        self._on_ready = on_ready
        self._stopping = threading.Event()
        self._beat: Beat | None = None
        self.failed = False

    def serve(self, host: str, port: int) -> None:
        """Return once the process has been told to stop, and has drained."""
        if "web" not in self._node.roles:
            loop = uvloop.new_event_loop()
            self._begin(loop, port, loop.stop)
            loop.run_forever()
            return

        web: WebServer = WebServer(
            host, port, lambda: self._begin(web.loop, web.listening_addresses[0][1], web.stop)
        )
        web.run()
        if web.problem:
            raise CommandError(f"{web.problem} Choose another port with --port.")

    def _begin(self, loop: asyncio.AbstractEventLoop, port: int, stop_loop: Callable[[], None]) -> None:
        runtime.adopt(loop)
        for number in self._signals:
            loop.add_signal_handler(number, self._on_signal)
        _in_thread("supervisor", lambda: self._supervise(port, stop_loop))

    def stop(self) -> None:
        self._stopping.set()

    def _on_signal(self) -> None:
        if self._stopping.is_set():
            os._exit(1)  # asked twice; what was running resumes at the next start
        self.stop()

    def _supervise(self, port: int, stop_loop: Callable[[], None]) -> None:
        try:
            self._node.start()
            if "worker" in self._node.roles:
                start_worker()
            if "beat" in self._node.roles:
                _in_thread("beat", self._run_beat)
            self._on_ready(port)
            connection.close()
            gc.freeze()  # what is loaded by now lives for ever, and need not be scanned again
            self._stopping.wait()
            log.info("Stopping")
            if self._beat:
                self._beat.stop()
            worker_state.should_stop = True  # type: ignore[assignment]
            self._node.stop()
        except Exception:
            log.exception("The server failed")
            self.failed = True
        finally:
            runtime.call_soon(stop_loop)

    def _run_beat(self) -> None:
        while not self._stopping.is_set():
            try:
                self._beat = Beat(app, scheduler_cls=app.conf.beat_scheduler)
                self._beat.start()
            except Exception:
                log.exception("Beat failed, and is started again")
                connection.close()
                self._stopping.wait(2)
