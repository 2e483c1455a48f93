"""What one process does in the background for its roles: it holds a lease, and runs their services."""

import asyncio
import logging
from collections.abc import Sequence

from agents.turns.lease import Lease
from tools import runtime
from tools.hooks import Service, collect

log = logging.getLogger(__name__)

# In the order in which they stop: connectors outlast the worker, to deliver what it finishes.
ROLES = ("beat", "worker", "connector", "web")


class Node:
    def __init__(self, roles: Sequence[str]) -> None:
        self.roles = [role for role in ROLES if role in roles]
        self._lease = Lease(roles)
        self._tasks: list[list[asyncio.Task[None]]] = []

    def start(self) -> None:
        self._lease.take()
        runtime.wait_for(self._start([collect("services", role=role) for role in self.roles]))

    def stop(self) -> None:
        runtime.wait_for(self._stop())
        self._lease.give_up()

    async def _start(self, services: list[list[Service]]) -> None:
        self._tasks = [[asyncio.create_task(_keep_running(service)) for service in role] for role in services]

    async def _stop(self) -> None:
        for tasks in self._tasks:
            # Upper apps first, or tools would close under turns that are still draining.
            for task in reversed(tasks):
                task.cancel()
                await asyncio.wait([task])


async def _keep_running(service: Service) -> None:
    task = asyncio.current_task()
    while task and not task.cancelling():
        try:
            return await service()
        except Exception:
            log.exception("%s failed, and is started again", service)
            await asyncio.sleep(2)
    return None
