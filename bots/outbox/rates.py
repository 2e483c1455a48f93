"""Keeps sends within a platform's rates."""

import asyncio
import time
from collections import deque
from collections.abc import Hashable, Sequence

_SLACK = 1.05  # the platform's clock sees our requests bunched a little differently


class Rates:
    def __init__(self) -> None:
        self._sent: dict[Hashable, deque[float]] = {}
        self._tidy_at = 0.0

    async def wait(self, key: Hashable, rates: Sequence[tuple[int, float]]) -> None:
        """Return when one more message may be sent under this key, and count it."""
        if not rates:
            return
        sent = self._sent.setdefault(key, deque(maxlen=max(count for count, _seconds in rates)))
        while (delay := self._delay(sent, rates)) > 0:
            await asyncio.sleep(delay)
        sent.append(now := time.monotonic())
        if now > self._tidy_at:
            self._tidy_at = now + 3600
            self._sent = {
                k: times for k, times in self._sent.items() if not times or now - times[-1] < 86_400
            }

    @staticmethod
    def _delay(sent: deque[float], rates: Sequence[tuple[int, float]]) -> float:
        free = [sent[-count] + seconds * _SLACK for count, seconds in rates if len(sent) >= count]
        return max(free, default=0) - time.monotonic()
