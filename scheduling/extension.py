from typing import Any

from django.db.models.signals import post_save
from django.dispatch import receiver
from django.urls import path, reverse
from django.utils.translation import gettext as _

from agents.models import Conversation, Message, Person, Turn
from agents.slash.registry import Command
from scheduling import agent_tools, api, apply, jobs, outcomes, runs, slash, status, tasks, ticks, views
from tools.apply import Section
from tools.base import Tool, tools_in
from tools.hooks import hook
from tools.status import Status


@hook
def tools() -> list[Tool]:
    return tools_in(agent_tools)


@hook
def before_tool(conversation: Conversation, tool: Tool) -> str | None:
    """Decided here rather than by the turn's options, so that it also binds a job's subagents."""
    if tool.name.startswith("cron_") and (conversation.root or conversation).kind == Conversation.Kind.JOB:
        return "Denied: a scheduled job cannot create, change or run jobs."
    return None


@hook
def turn_finished(conversation: Conversation, turn: Turn, message: Message) -> None:
    if conversation.kind == Conversation.Kind.JOB:
        runs.finish(conversation, turn, message)


@hook
def delivery_failed(message: Message, reason: str) -> None:
    outcomes.not_delivered(message, reason)


@hook
def commands() -> list[Command]:
    return [slash.COMMAND]


@hook
def periodic_tasks() -> list[tuple[str, float]]:
    return [(ticks.TASK, ticks.SECONDS), (tasks.WARN_OF_CALENDAR, 3600)]


@hook
def api_routers() -> list[Any]:
    return [api.router]


@hook
def urls() -> list[Any]:
    return [
        path("jobs", views.job_list, name="jobs"),
        path("jobs/new", views.job_page, name="job-new"),
        path("jobs/<int:job_id>", views.job_page, name="job"),
        path("jobs/<int:job_id>/do", views.act, name="job-action"),
    ]


@hook
def personal_links() -> list[tuple[str, str]]:
    return [(_("Jobs"), reverse("jobs"))]


@hook
def statuses() -> list[Status]:
    return list(status.statuses())


@hook
def apply_sections() -> list[Section[Any]]:
    return [apply.Settings(), apply.CalendarDays(), apply.Jobs()]


@receiver(post_save, sender=Person)
def _pause_with_owner(instance: Person, **_kwargs: Any) -> None:
    if not instance.is_active:
        with instance.speaking():
            jobs.pause(instance.jobs.all(), _("Its owner was disabled."))
