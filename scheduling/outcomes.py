"""How a run ends, and what its owner is told when it goes wrong."""

from typing import Any

from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agents.conversations import post, tell
from agents.errors import Refused
from agents.markup import as_text
from agents.models import Message
from bots.models import WEBCHAT
from bots.outbox import deliveries
from scheduling import destinations, jobs, words
from scheduling.models import Job, Run, current_policy


def close(run: Run, state: str, **fields: Any) -> None:
    for name, value in {"state": state, "finished_at": timezone.now(), **fields}.items():
        setattr(run, name, value)
    run.save()


def fail(run: Run, reason: str, state: str = Run.State.FAILED) -> None:
    close(run, state, error=reason)
    news = (
        _("Your job “%(name)s” missed its run of %(time)s.")
        if state == Run.State.MISSED
        else _("Your job “%(name)s” failed in its run of %(time)s.")
    )
    _report(run, news, reason)


def not_delivered(message: Message, reason: str) -> None:
    if run := Run.objects.filter(message=message).select_related("job__owner").first():
        with translation.override(run.job.language):
            news = _("Your job “%(name)s” ran for %(time)s: its result was generated, but not delivered.")
            advice = _("Send %s to try again, at no cost.") % f"`/jobs resend {run.job_id}`"
            _report(run, news, f"{as_text(words.destination(run.job))}: {reason}", advice)


def _report(run: Run, news: str, *more: str) -> None:
    job, limit = run.job, current_policy().failures_before_pause
    lines = [news % {"name": as_text(job.name), "time": words.due_time(run)}, *more]
    counted = job.runs.filter(started_at__gte=job.enabled_at).exclude(
        state__in=[Run.State.RUNNING, Run.State.MISSED, Run.State.SKIPPED]
    )
    failures = sum(latest.went_wrong for latest in counted.order_by("-due_at")[:limit])
    reason = _("%d runs in a row went wrong.") % limit
    if failures >= limit and jobs.pause(Job.objects.filter(pk=job.pk), reason):
        lines.append(_paused(job, reason))
    _tell_owner(job, "\n\n".join(lines))


def pause(job: Job, reason: str) -> None:
    jobs.pause(Job.objects.filter(pk=job.pk), reason)
    _tell_owner(job, _paused(job, reason))


def _paused(job: Job, reason: str) -> str:
    details = {"name": as_text(job.name), "reason": reason, "command": f"`/jobs resume {job.pk}`"}
    return _("“%(name)s” is now paused. %(reason)s Send %(command)s to start it again.") % details


def _tell_owner(job: Job, text: str) -> None:
    if job.owner.is_active:
        tell(job.owner_id, text)


@transaction.atomic
def resend(run: Run | None) -> None:
    """Send a stored result again. No model is called."""
    if not (run and (message := run.message)):
        raise Refused(_("There is no result to send."), 404)
    destinations.check_rights(run.job.owner_id, run.chat)
    if run.chat.route.bot.platform == WEBCHAT:
        post(message.conversation_id, message.text, role=message.role, files=message.files)
    else:
        deliveries.resend(message)
