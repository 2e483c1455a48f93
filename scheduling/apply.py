"""The apply file's jobs, calendar days and job settings."""

import re
import unicodedata

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agents.errors import Refused
from bots.models import Bot
from scheduling import destinations, jobs
from scheduling.models import CalendarDay, Job, Policy
from tools.apply import Entry, Section, as_list, problem, related


class Settings(Section[Policy]):
    name = "job_settings"
    model = Policy
    order = 60
    key = "country"
    fields = (
        "country",
        "jobs_per_person",
        "agent_jobs_per_person",
        "shortest_agent_interval",
        "failures_before_pause",
    )

    def find(self, entry: Entry) -> Policy:
        return Policy.objects.first() or Policy(pk=1)


class CalendarDays(Section[CalendarDay]):
    name = "calendar_days"
    model = CalendarDay
    order = 61
    key = "date"
    fields = ("working", "note")

    def find(self, entry: Entry) -> CalendarDay:
        typed = unicodedata.normalize("NFKC", str(entry.get("date") or "")).strip()
        # Any other order is ambiguous, and its error must quote what was typed.
        year_first = re.fullmatch(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(?:[ T]0?0:00(?::00)?)?", typed)
        return super().find({"date": "-".join(year_first.groups()) if year_first else typed})


class Jobs(Section[Job]):
    """Only the jobs that admins made. People's own are their data, not configuration."""

    name = "jobs"
    model = Job
    order = 62
    fields = ("owner", "kind", "message", "schedule", "model", "timeout", "grace", "enabled")
    extra = ("bot", "group", "approved_tools")

    def rows(self) -> QuerySet[Job]:
        # A time that has passed could not be applied elsewhere.
        return super().rows().filter(managed=True, wake_at__isnull=False, chat__route__isnull=False)

    def find(self, entry: Entry) -> Job:
        name = " ".join(super().find(entry).name.split())
        return Job.objects.filter(managed=True, name=name).first() or Job(managed=True, name=name)

    def apply(self, row: Job, entry: Entry) -> None:
        self.check_keys(entry)
        for required in () if row.pk else ("owner", "bot", "schedule", "message"):
            if not entry.get(required):
                raise problem(required, _("This field is required."))
        self.assign(row, entry)
        if "approved_tools" in entry:
            row.approved_tools = as_list("approved_tools", entry["approved_tools"])
        if entry.keys() & {"bot", "group"}:
            bot = related("bot", Bot, entry["bot"]) if "bot" in entry else row.chat.route.bot
            try:
                row.chat = destinations.find(row.owner, bot, str(entry.get("group") or "").strip())
            except Refused as refusal:
                raise problem("group" if entry.get("group") else "bot", str(refusal)) from None
        jobs.save(row, None)

    def dump(self, row: Job, *, secrets: bool = False) -> Entry:
        entry = super().dump(row)
        if route := getattr(row.chat, "route", None):
            entry |= {"bot": route.bot.name, "group": row.chat.is_group and route.external_id}
        entry["approved_tools"] = row.approved_tools
        return {key: value for key, value in entry.items() if value or key == "enabled"}
