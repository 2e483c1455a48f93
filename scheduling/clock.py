"""The beat tick: claims the jobs that are due, and starts one run of each."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import OperationalError, transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from scheduling import jobs, outcomes, runs, ticks
from scheduling.models import Job, Run, current_policy
from scheduling.schedules import INSTANT, Schedule
from tools.runtime import db

log = logging.getLogger(__name__)

BATCH = 20
_PAUSE_SECONDS = 0.01  # between batches, for SQLite's other writers
_HELD_SECONDS = 0.1  # while another worker holds all that is due

_working = asyncio.Lock()
_ticked = asyncio.Event()


async def tick() -> None:
    """Start what is due, and wait for what falls due before the next tick. Ticks that pile up count as one."""
    _ticked.set()
    if _working.locked():
        return
    async with _working:
        while _ticked.is_set():
            _ticked.clear()
            if (wake_at := await db(_earliest_wake)) and ticks.is_near(wake_at):
                await _start_at(wake_at)


async def _start_at(wake_at: datetime) -> None:
    await asyncio.sleep(_PAUSE_SECONDS)
    with suppress(TimeoutError):  # a tick cuts the wait short: it may announce an earlier job
        await asyncio.wait_for(_ticked.wait(), (wake_at - timezone.now()).total_seconds())
    if wake_at <= timezone.now() and not await db(start_due):
        await asyncio.sleep(_HELD_SECONDS)
    _ticked.set()


def _earliest_wake() -> datetime | None:
    waiting = Job.objects.filter(enabled=True, wake_at__isnull=False).order_by("wake_at")
    return waiting.values_list("wake_at", flat=True).first()


@transaction.atomic
def start_due() -> int:
    """One batch. A run, its message or turn, and the job's next time are stored together or not at all."""
    now = timezone.now()
    due = jobs.with_chats().select_related("conversation").filter(enabled=True, wake_at__lte=now)
    batch = list(
        due.select_for_update(of=["self"], skip_locked=True, no_key=True).order_by("wake_at")[:BATCH]
    )
    # In one order everywhere, so that two workers do not lock each other's conversations.
    for job in sorted(batch, key=lambda job: (job.chat_id, job.wake_at, job.pk)):
        with translation.override(job.language):
            try:
                with transaction.atomic():
                    _wake(job, now)
            except OperationalError:
                raise
            except Exception:  # one broken job must not hold up all the others
                log.exception("Job %d could not be started", job.pk)
                reason = _("Something went wrong inside Mozi. An admin can find the cause in the log.")
                outcomes.pause(job, reason)
    return len(batch)


def _wake(job: Job, now: datetime) -> None:
    assert job.wake_at
    if not job.owner.is_active:
        jobs.pause(Job.objects.filter(pk=job.pk), _("Its owner was disabled."))
        return
    schedule, oldest = Schedule.load(job.schedule), now - timedelta(seconds=job.grace)
    due = schedule.next_after(job.wake_at - INSTANT)
    if due and due < oldest:
        if run := _record(job, due):
            reason = _("Mozi was not running, and it is now too late.")
            outcomes.fail(run, reason, Run.State.MISSED)
        due = schedule.next_after(oldest)
    rested = now
    if due and due <= now:
        if run := _record(job, due):
            runs.start(run)
        if job.kind == Job.Kind.AGENT:  # the limit may have been raised since the job was made
            rested = max(now, due + timedelta(seconds=current_policy().shortest_agent_interval) - INSTANT)
    Job.objects.filter(pk=job.pk).update(wake_at=schedule.candidate_after(rested))


def _record(job: Job, due: datetime) -> Run | None:
    """None if this time has had its run, as after the machine's clock was set back."""
    if Run.objects.filter(job=job, due_at=due).exists():
        return None
    return Run(job=job, chat=job.chat, due_at=due)
