"""One check on many boards at once, and the fleet page's figures."""

import asyncio
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from django.utils import timezone

from boards import scripts, shell
from boards.access import Device
from boards.models import Status
from boards.ssh import pool
from boards.ssh.process import Result
from boards.ssh.target import UntrustedHostKey, in_words, problem_of
from tools.runtime import db

AT_ONCE = 100


async def ask_all(
    devices: Iterable[Device], command: Callable[[Device], str], seconds: float
) -> list[Result | OSError]:
    """A board that hangs costs one time-out, and delays no other."""
    room = asyncio.Semaphore(AT_ONCE)

    async def ask(device: Device) -> Result | OSError:
        async with room:
            try:
                async with asyncio.timeout(seconds):
                    return await shell.inspect(device, command(device), seconds)
            except TimeoutError:
                return pool.link_to(device.target).silent()
            except OSError as error:
                return error

    return await asyncio.gather(*map(ask, devices))


async def refresh(devices: list[Device]) -> list[OSError | None]:
    """Probe these boards and store what they say. For each, why it failed, if it did."""
    answers = await ask_all(devices, lambda device: scripts.health(device.board), pool.ANSWER_SECONDS + 1)
    for device, answer in zip(devices, answers, strict=True):
        await db(Status.objects.filter(board=device.board).update, **_figures(device, answer))
    return [answer if isinstance(answer, OSError) else None for answer in answers]


def explain(error: OSError) -> str:
    return in_words(problem_of(error))


def _figures(device: Device, answer: Result | OSError) -> dict[str, Any]:
    facts = scripts.facts(answer.text) if isinstance(answer, Result) else {}
    own_key = isinstance(answer, UntrustedHostKey) and answer.target == device.target
    figures = {
        "checked_at": timezone.now(),
        "reachable": isinstance(answer, Result),
        "problem": problem_of(answer) if isinstance(answer, OSError) else {},
        "offered_host_key": answer.offered if isinstance(answer, UntrustedHostKey) and own_key else "",
        "temperature": _number(facts.get("temperature", ""), 1000),
        "disk": _number(facts.get("disk", "")),
        "load": _number(facts.get("load", "")),
    }
    if facts:
        figures |= {"kind": facts.get("model", "")[:200], "setup_script": facts.get("setup", "")[:500]}
    return figures


def _number(text: str, unit: int = 1) -> float | None:
    with suppress(ValueError):
        return round(value / unit, 2) if math.isfinite(value := float(text)) else None
    return None
