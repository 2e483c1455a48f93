"""Celery's in-memory broker, woken by each message instead of polling once a second."""

import threading
from queue import Empty
from typing import Any

from kombu.transport import memory

_published = threading.Event()


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)
        _published.set()


class Transport(memory.Transport):
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None, **_options: Any) -> None:
        assert self.cycle
        while True:
            _published.clear()
            try:
                self.cycle.get(self._deliver, timeout=timeout)
            except Empty:
                if not _published.wait(timeout):
                    raise TimeoutError from None
            else:
                return
