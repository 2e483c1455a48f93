import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable

log = logging.getLogger(__name__)


class Lanes[K: Hashable]:
    """Runs `drain(key)` when a key is woken: never twice at once, and once more if it was woken meanwhile."""

    def __init__(self, drain: Callable[[K], Awaitable[None]]) -> None:
        self._drain = drain
        self._tasks: dict[K, asyncio.Task[None]] = {}
        self._woken: set[K] = set()
        self._closed = False

    def wake(self, key: K) -> None:
        self._woken.add(key)
        if key not in self._tasks and not self._closed:
            self._tasks[key] = asyncio.create_task(self._run(key))

    async def _run(self, key: K) -> None:
        try:
            while key in self._woken:
                self._woken.discard(key)
                await self._drain(key)
        except Exception:
            log.exception("A chat's work failed, and is taken up again shortly")
        finally:
            del self._tasks[key]

    async def close(self, grace: float = 0) -> None:
        """What is under way gets `grace` seconds; the rest stays stored for the bot's next owner."""
        self._closed = True
        if tasks := list(self._tasks.values()):
            await asyncio.wait(tasks, timeout=grace)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
