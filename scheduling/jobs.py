"""What can be done to a job. The tools, the pages, the API, the admin and the apply file all call these."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import islice, pairwise
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.gate import audit
from agents.models import Person
from agents.models.provider import label_of
from agents.profile import profile_of
from agents.turns import lifecycle
from scheduling import destinations, schedules, ticks
from scheduling.models import Job, Run, current_policy
from scheduling.schedules import Schedule

_GAPS_CHECKED = 125  # more than two rounds of the seconds, minutes or hours


def with_chats() -> QuerySet[Job]:
    return Job.objects.select_related("owner", "chat__route__bot")


def own(person: Person, job_id: int) -> Job:
    if job := with_chats().filter(owner=person, pk=job_id).first():
        return job
    raise Refused(_("There is no such job."), 404)


@contextmanager
def locked(job_id: int) -> Iterator[Job]:
    with transaction.atomic():
        if not (job := with_chats().select_for_update(of=["self"], no_key=True).filter(pk=job_id).first()):
            raise Refused(_("There is no such job."), 404)
        yield job


def prepare(job: Job) -> None:
    """Check a new or edited job, tidy what was typed and set its next time. Raises ValidationError."""
    stored, now = Job.objects.filter(pk=job.pk).first() if job.pk else None, timezone.now()
    job.name = " ".join(job.name.split())
    job.clean_fields(exclude=["owner", "chat", "conversation"])
    if not job.message.strip():
        raise ValidationError({"message": _("This field cannot be blank.")})
    earlier = Schedule.load(stored.schedule) if stored else None
    schedule = schedules.read(job.schedule, earlier.zone if earlier else job.owner.zone, now, earlier)
    job.schedule = schedule.dump()
    restarts = stored is None or job.schedule != stored.schedule or job.enabled != stored.enabled
    if restarts:
        job.wake_at, job.enabled_at, job.paused_because = schedule.candidate_after(now), now, ""
    elif stored:
        job.wake_at = stored.wake_at
    if restarts and job.enabled:
        schedules.check_it_comes(schedule, now)
    if not job.enabled and stored and _instructions(job) == _instructions(stored):
        return  # whatever rights its owner has lost, a job can be paused
    try:
        if job.enabled or job.owner.is_active:
            destinations.check_rights(job.owner_id, job.chat)
    except Refused as refusal:
        raise ValidationError(str(refusal)) from None
    _check_agent_options(job)
    if job.kind == Job.Kind.AGENT:
        _check_interval(schedule, now)
    if job.wake_at and not (
        stored and stored.wake_at and (stored.kind, stored.owner_id) == (job.kind, job.owner_id)
    ):
        _check_count(job)


def _instructions(job: Job) -> tuple[Any, ...]:
    return job.owner_id, job.chat_id, job.kind, job.message, job.schedule, job.model, job.approved_tools


def approvable_tools(person: Person, agent_id: int) -> list[str]:
    """The tools that this person may use, and whose calls no one else has to approve."""
    profile = profile_of(agent_id)
    rules = {name: profile.rules.find(name, person.group_ids) for name in profile.tools}
    return [
        name
        for name, rule in rules.items()
        if not name.startswith("cron_") and not (rule and (rule.decision == "deny" or rule.approvers_id))
    ]


def _check_agent_options(job: Job) -> None:
    tools, agent_id = job.approved_tools, destinations.agent_id_of(job.chat)
    if not isinstance(tools, list) or not all(isinstance(name, str) for name in tools):
        raise ValidationError({"approved_tools": _("Expected a list.")})
    if job.kind == Job.Kind.REMINDER and (job.model or tools):
        raise ValidationError(_("A reminder uses no model and no tools. Make it an agent job."))
    job.approved_tools = sorted(set(tools))
    if tools and (beyond := set(tools).difference(approvable_tools(job.owner, agent_id))):
        problem = _("The job's owner cannot approve “%s” in advance.") % min(beyond)[:100]
        raise ValidationError({"approved_tools": problem})
    if job.model:
        targets = profile_of(agent_id).targets
        if not (label := label_of(job.model, targets)):
            listing = ", ".join(target.label for target in targets)
            raise ValidationError({"model": _("This agent has no such model. It has:") + f" {listing}"})
        job.model = label


def _check_interval(schedule: Schedule, now: datetime) -> None:
    shortest = current_policy().shortest_agent_interval
    for earlier, later in islice(pairwise(schedule.times(now)), 1 if schedule.every else _GAPS_CHECKED):
        if (schedule.every or (later - earlier).total_seconds()) < shortest:
            raise ValidationError(_("An agent job can run at most once in %d seconds.") % shortest)
        if later - now > timedelta(days=400):
            break


def _check_count(job: Job) -> None:
    policy = current_policy()
    others = Job.objects.filter(owner=job.owner_id, wake_at__isnull=False).exclude(pk=job.pk or 0)
    counts = others.aggregate(all=Count("pk"), agent=Count("pk", filter=Q(kind=Job.Kind.AGENT)))
    if counts["all"] >= policy.jobs_per_person:
        raise ValidationError(_("A person can have %d jobs. Remove one first.") % policy.jobs_per_person)
    if job.kind == Job.Kind.AGENT and counts["agent"] >= policy.agent_jobs_per_person:
        raise ValidationError(
            _("A person can have %d agent jobs. Remove one first.") % policy.agent_jobs_per_person
        )


@transaction.atomic
def save(job: Job, by: Person | None) -> Job:
    prepare(job)
    job.save()
    if job.enabled and job.wake_at:
        ticks.send_if_near(job.wake_at)
    if job.approved_tools or by != job.owner:
        details = {"job": job.pk, "owner": job.owner.username, "approved_tools": job.approved_tools}
        audit.record("job saved", by, job.name, enabled=job.enabled, **details)
    return job


def change(job_id: int, by: Person, **fields: Any) -> Job:
    with locked(job_id) as job:
        for name, value in fields.items():
            setattr(job, name, value)
        return save(job, by)


def pause(jobs: QuerySet[Job], reason: str) -> int:
    return jobs.filter(enabled=True, wake_at__isnull=False).update(enabled=False, paused_because=reason)


def remove(job: Job) -> None:
    running = job.runs.filter(state=Run.State.RUNNING, turn__isnull=False)
    conversation_ids = list(running.values_list("turn__conversation", flat=True))
    job.delete()
    for conversation_id in conversation_ids:
        lifecycle.stop(conversation_id)


def next_times(job: Job, count: int = 5) -> list[datetime]:
    if not (job.enabled and job.wake_at):
        return []
    return Schedule.load(job.schedule).times_after(job.wake_at - schedules.INSTANT, count)
