import asyncio
import time
from contextlib import suppress
from typing import Any

from channels.layers import InMemoryChannelLayer

CLEAN_SECONDS = 30


class LocalChannelLayer(InMemoryChannelLayer):
    """The in-memory layer, without a scan of every channel, or a task and a copy per listener, on each send."""

    _next_clean = 0.0

    def __init__(self, **options: Any) -> None:
        super().__init__(group_expiry=10**9, **options)  # workers listen for as long as they live

    def _clean_expired(self) -> None:
        if (now := time.monotonic()) >= self._next_clean:
            self._next_clean = now + CLEAN_SECONDS
            super()._clean_expired()

    async def group_send(self, group: str, message: dict[str, Any]) -> None:
        """Listeners share the one message, so they must not change it."""
        for channel in self.groups.get(group, ()):
            if channel not in self.channels:
                self.channels[channel] = asyncio.Queue(self.capacity)
            with suppress(asyncio.QueueFull):
                self.channels[channel].put_nowait((time.time() + self.expiry, message))
