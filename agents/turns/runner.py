"""Runs this process's turns, each as a coroutine on the one loop."""

import asyncio
import logging
import time
from dataclasses import dataclass
from typing import Any

from celery import current_app
from channels.layers import get_channel_layer
from django.conf import settings
from django.db import Error as DatabaseError
from django.utils import translation
from django.utils.translation import gettext as _

from agents import live, titles
from agents.hooks import hooks
from agents.models import Provider
from agents.turns import claim, lease, lifecycle, sweep
from agents.turns.active import ActiveTurn
from agents.turns.claim import ClaimLost
from agents.turns.lifecycle import CHAT
from agents.usage import counts
from agents.wires import client
from tools import runtime
from tools.runtime import db

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2


@dataclass
class Slot:
    task: asyncio.Task[None]
    queue: str
    turn: ActiveTurn | None = None
    work: asyncio.Task[None] | None = None
    woken_again: bool = False
    stopped: bool = False


class Runner:
    def __init__(self) -> None:
        self._slots: dict[int, Slot] = {}
        self._last_served: dict[int, int] = {}
        self._open = self._warm = False
        self._queues: list[str] = []
        self._backlog: set[str] = set()  # queues whose turns are waiting for a slot
        self._queue_length = 0
        self._sweep_now = asyncio.Event()

    def wake(self, turn_id: int, queue: str) -> None:
        """Run a queued turn. With no slot free it stays queued, for whichever worker has one first."""
        if slot := self._slots.get(turn_id):
            slot.woken_again = True
        elif self._open and queue not in self._backlog and self._has_room(queue):
            self._slots[turn_id] = Slot(asyncio.create_task(self._occupy(turn_id)), queue)
        else:
            self._backlog.add(queue)

    def _has_room(self, queue: str) -> bool:
        slots: int = settings.TURN_SLOTS
        if queue != CHAT and CHAT in self._queues:
            # Half the slots are kept for chat, so that a batch of jobs never delays a person.
            taken = sum(slot.queue != CHAT for slot in self._slots.values())
            if taken >= max(1, slots // 2):
                return False
        return len(self._slots) < slots

    async def serve(self) -> None:
        """Sweep and listen until cancelled, then drain."""
        self._open = True
        self._queues = list(current_app.amqp.queues.consume_from)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._keep_listening())
                group.create_task(self._keep_sweeping())
        finally:
            self._open = False
            await self._drain()

    def expect_turns(self) -> None:
        """Someone has opened a chat, so the models' SDKs are loaded while they type."""
        if self._open and not self._warm:
            self._warm = True
            runtime.spawn(self._warm_up())

    async def _warm_up(self) -> None:
        await client.warm_up(
            await db(lambda: {provider.endpoint.wire for provider in Provider.objects.all()})
        )

    async def _occupy(self, turn_id: int) -> None:
        slot = self._slots[turn_id]
        try:
            slot.turn = await db(_claim, turn_id)
            if slot.turn:
                await self._run(slot, slot.turn)
        except* ClaimLost:
            log.info("Turn %d ended or moved elsewhere while it ran here", turn_id)
        except* Exception:
            log.exception("Turn %d was interrupted, and is left to the sweep", turn_id)
        finally:
            del self._slots[turn_id]
            if slot.woken_again:
                self.wake(turn_id, slot.queue)
            if self._backlog:
                self._sweep_now.set()

    async def _run(self, slot: Slot, turn: ActiveTurn) -> None:
        self._last_served[turn.person.pk] = time.monotonic_ns()
        if language := turn.language:
            translation.activate(language)
        slot.work = asyncio.create_task(turn.run())
        if slot.stopped:
            slot.work.cancel()
        try:
            await slot.work
        except asyncio.CancelledError:
            if slot.task.cancelling():
                held = turn.claim
                await db(lifecycle.recover, held.conversation_id, held.turn_id, held.number, crashed=False)
            else:
                await turn.cancel()
        except Exception as error:
            causes = error if isinstance(error, ExceptionGroup) else ExceptionGroup("", [error])
            if causes.subgroup((ClaimLost, DatabaseError)):
                raise
            log.exception("Turn %d failed", turn.claim.turn_id)
            await turn.fail(
                _("Something went wrong inside Mozi. Retry; an admin can find the cause in the log.")
            )
        else:
            if turn.answered and turn.conversation.wants_title:
                runtime.spawn(titles.generate(turn.conversation))

    def _stop(self, slot: Slot) -> None:
        slot.stopped = True
        if slot.work and not slot.work.cancelling():
            slot.work.cancel()

    async def _keep_listening(self) -> None:
        layer = get_channel_layer()
        while True:
            try:
                channel = await layer.new_channel()
                await layer.group_add(live.WORKERS, channel)
                while True:
                    self._on_signal(await layer.receive(channel))
            except Exception as error:  # noqa: BLE001 - until the layer is back, the sweep notices stops
                log.warning("Cannot listen to the channel layer: %r", error)
                await asyncio.sleep(SWEEP_SECONDS)

    def _on_signal(self, signal: dict[str, Any]) -> None:
        match signal:
            case {"type": "wake", "worker": lease.PROCESS_ID.hex}:
                self.wake(signal["turn"], signal["queue"])
            case {"type": "stop", "turn": turn_id} if turn_id in self._slots:
                self._stop(self._slots[turn_id])
            case {"type": "repeat", "turn": turn_id} if turn_id in self._slots:
                if turn := self._slots[turn_id].turn:
                    turn.stream.repeat(signal["channel"])
        hooks.worker_signal(signal=signal)

    async def _keep_sweeping(self) -> None:
        while True:
            self._sweep_now.clear()
            try:
                await self._sweep()
            except Exception:
                log.exception("The sweep failed")
            timer = asyncio.get_running_loop().call_later(SWEEP_SECONDS, self._sweep_now.set)
            await self._sweep_now.wait()
            timer.cancel()
            # Lets more slots come free. A sweep reads every queued turn, so a long queue gets fewer sweeps.
            await asyncio.sleep(min(0.05 + self._queue_length / 5000, SWEEP_SECONDS))

    async def _sweep(self) -> None:
        held = {turn_id: slot.turn.claim.number for turn_id, slot in self._slots.items() if slot.turn}
        found = await db(sweep.sweep, self._slots.__contains__, self._last_served)
        for turn_id, number in held.items():
            slot = self._slots.get(turn_id)
            if (
                slot
                and slot.turn
                and slot.turn.claim.number == number
                and found.to_continue.get(turn_id) != number
            ):
                self._stop(slot)
        self._backlog.clear()
        self._queue_length = len(found.queued)
        for queued in found.queued:
            if queued.queue in self._queues:
                self.wake(queued.pk, queued.queue)
        if CHAT in self._backlog:
            await db(sweep.say_queued, [queued for queued in found.queued if queued.pk not in self._slots])

    async def _drain(self) -> None:
        """Let turns finish until the deadline, then hand the rest back for another worker or the next start."""
        if tasks := [slot.task for slot in self._slots.values()]:
            log.info("Waiting up to %d s for %d turns", settings.DRAIN_SECONDS, len(tasks))
            _done, unfinished = await asyncio.wait(tasks, timeout=settings.DRAIN_SECONDS)
            for task in unfinished:
                task.cancel()
            await asyncio.wait(tasks, timeout=10)
        await db(counts.store)
        await client.close_clients()


def _claim(turn_id: int) -> ActiveTurn | None:
    if not (claimed := claim.take(turn_id)):
        return None
    turn = ActiveTurn(*claimed)
    hooks.turn_claimed(turn=turn)
    return turn


runner = Runner()
