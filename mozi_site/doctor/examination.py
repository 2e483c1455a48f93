"""The whole examination: the quick lines that each feature gives, made good by really trying things."""

import asyncio

from mozi_site.doctor import environment, machine, services
from tools import runtime
from tools.hooks import collect
from tools.status import Status


def examine() -> list[Status]:
    database = machine.database()
    around = [database, machine.broker(), machine.disk()]
    if database.level == "failed":
        return around
    trials = services.trials()

    async def try_all() -> list[Status]:
        return await asyncio.gather(*trials)

    tried = runtime.wait_for(try_all())
    lines = {status.name: status for status in [*around, *collect("statuses")]}
    for status in tried:
        # A bot with good credentials may still be disconnected.
        if status.level != "ok" or status.name not in lines:
            lines[status.name] = status
    return [*lines.values(), machine.analysis(), *environment.ignored()]
