"""Jobs and their times, in the words that people are shown."""

from datetime import datetime

from django.core.exceptions import ValidationError
from django.utils import dateformat
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from scheduling import cron, destinations, jobs, workdays
from scheduling.models import Job, Run
from scheduling.schedules import Schedule


def time(moment: datetime) -> str:
    return dateformat.format(moment, "D Y-m-d H:i:s" if moment.second else "D Y-m-d H:i")


def due_time(run: Run) -> str:
    zone = Schedule.load(run.job.schedule).zone
    return f"{time(run.due_at.astimezone(zone))} {zone.key}"


def schedule(job: Job) -> str:
    when = Schedule.load(job.schedule)
    if when.at:
        rule = _("Once, at %s") % time(when.at.astimezone(when.zone))
    elif when.every:
        rule = _interval(when.every)
    elif said := cron.in_words(when.cron):
        rule = f"{said} ({when.cron})"
    else:
        rule = f"cron {when.cron}"
    if when.on_workdays:
        rule = _("%s, only on working days") % rule
    return _("%(rule)s, %(zone)s") % {"rule": rule, "zone": when.zone.key}


def _interval(seconds: int) -> str:
    if seconds % 3600 == 0:
        return ngettext("Every %d hour", "Every %d hours", seconds // 3600) % (seconds // 3600)
    if seconds % 60 == 0:
        return ngettext("Every %d minute", "Every %d minutes", seconds // 60) % (seconds // 60)
    return ngettext("Every %d second", "Every %d seconds", seconds) % seconds


def destination(job: Job) -> str:
    return destinations.label(job.chat) if hasattr(job.chat, "route") else _("a deleted bot")


def status(job: Job) -> str:
    if not job.enabled:
        return " ".join(filter(None, (_("Paused."), job.paused_because)))
    return _("Next: %s") % time(times[0]) if (times := jobs.next_times(job, 1)) else _("Finished.")


def next_runs(job: Job) -> list[str]:
    return [time(moment) for moment in jobs.next_times(job)]


def calendar_warning(job: Job) -> str:
    years = [moment.year for moment in jobs.next_times(job)] if "days" in job.schedule else []
    return workdays.calendar().warning(*years)


def summary(job: Job) -> str:
    """One line of a list."""
    latest = job.runs.order_by("-due_at").first()
    facts = [job.get_kind_display(), schedule(job), destination(job), status(job)]
    facts += [_("Last run: %s") % latest.outcome] if latest else []
    return " · ".join([f"#{job.pk} {job.name}", *facts])


def confirmation(job: Job) -> str:
    facts = {
        _("Job"): f"#{job.pk} {job.name} ({job.get_kind_display()})",
        _("Owner"): job.owner.get_full_name(),
        _("Sends to"): destination(job),
        _("Schedule"): schedule(job),
        _("Next runs"): "; ".join(next_runs(job)) or status(job),
        _("Approved in advance"): ", ".join(job.approved_tools),
        _("Note"): calendar_warning(job),
    }
    return "\n".join(f"{name}: {value}" for name, value in facts.items() if value)


def problem(error: ValidationError) -> str:
    """Why a job was refused, with the name of each field at fault."""
    if not hasattr(error, "error_dict"):
        return " ".join(error.messages)
    return " ".join(f"{field}: {' '.join(texts)}" for field, texts in error.message_dict.items())
