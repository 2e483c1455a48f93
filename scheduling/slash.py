from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.errors import Refused
from agents.markup import as_text
from agents.slash.registry import Command, Invocation
from bots.models import Delivery
from scheduling import jobs, lookup, outcomes, runs, words
from scheduling.models import Job

USAGE = "[pause|resume|run|resend|remove NUMBER]"
MAX_LISTED = 30


def _list(call: Invocation) -> str:
    found, more = lookup.first_page(lookup.visible(call.conversation), MAX_LISTED)
    lines = [f"- {as_text(words.summary(job))}" for job in found]
    lines += [_("%d more are on your Jobs page.") % more] if more else []
    return "\n".join(lines) or _("You have no jobs here. Ask for one, as in “remind me at 9 tomorrow”.")


def _resend(job: Job) -> str:
    """The result that the owner was told did not arrive, even if later ones have."""
    results = job.runs.filter(message__isnull=False).order_by("-due_at")
    lost = results.filter(
        chat=job.chat, message__in=Delivery.objects.filter(state=Delivery.State.FAILED).values("message")
    )
    outcomes.resend(run := lost.first() or results.first())
    assert run
    details = {"name": as_text(job.name), "time": words.due_time(run)}
    return _("The result of “%(name)s” for %(time)s is being sent again.") % details


def manage(call: Invocation) -> str:
    verb, *named = call.arguments.lower().split(maxsplit=1) or ["list"]
    if verb == "list":
        return _list(call)
    if verb not in ("pause", "resume", "run", "resend", "remove") or not named:
        raise Refused(_("Usage: %s") % f"`/jobs {USAGE}`")
    job = lookup.find(call.conversation, named[0])
    if verb == "remove":
        jobs.remove(job)
        return _("Removed “%s”.") % as_text(job.name)
    if verb == "run":
        runs.run_now(job.pk)
        return _("Started “%s”.") % as_text(job.name)
    if verb == "resend":
        return _resend(job)
    try:
        return as_text(words.summary(jobs.change(job.pk, call.person, enabled=verb == "resume")))
    except ValidationError as error:
        raise Refused(words.problem(error)) from None


COMMAND = Command("jobs", gettext_lazy("List or manage your scheduled jobs"), manage, USAGE)
