"""The cron_* tools. They reach only the requester's own jobs, and in a group only that group's."""

import re
from collections.abc import Callable
from typing import Any, Literal

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agents.models import Chat, Conversation
from agents.models.people import current_person
from agents.turns.calls import links_in, turn_of
from scheduling import destinations, jobs, lookup, runs, words
from scheduling.models import Job
from tools.base import Assessment, Context, Risk, ToolError, tool
from tools.runtime import db

MAX_LISTED = 100
_MAY_BE_BLANK = ("enabled", "workdays", "approved_tools", "model")
_CONFIRM = "\nTell the user all of this, with the next runs."
_TRUSTED_RESULTS = re.compile("cron_.*|find_tools|current_time|calculator")


def _chat(conversation: Conversation, named: str) -> Chat:
    here = conversation.chat
    if here is None:
        raise ToolError("This conversation has no chat that a job could send to.")
    wanted = named.strip().casefold()
    if wanted == "here" or (here.is_group and wanted == here.title.casefold()):
        return here
    person = current_person(conversation.person_id)
    chats = list(destinations.chats_of(person).filter(route__bot__agent=conversation.agent_id))
    if here.is_group:  # the others must not learn which chats this person is in
        chats = [chat for chat in chats if not chat.is_group and chat.route.bot_id == here.route.bot_id]
    found = [chat for chat in chats if wanted in _names(chat)]
    if len(found) != 1:
        listing = "; ".join(f"{chat.pk}: {destinations.label(chat)}" for chat in chats) or "none"
        raise ToolError(f"Leave out `chat` to send here, or give the number of one of these: {listing}")
    return found[0]


def _names(chat: Chat) -> set[str]:
    names = [chat.title] if chat.is_group else ["private", chat.route.bot.name, chat.route.bot.platform]
    return {name.casefold() for name in (str(chat.pk), destinations.label(chat), *names)}


def _draft(conversation: Conversation, job: Job, given: dict[str, Any]) -> dict[str, Any]:
    """Put a call's arguments on the job, and return the fields that they set."""
    fields = {name: value for name, value in given.items() if value is not None}
    # Models fill arguments that they do not use with blanks.
    fields = {name: value for name, value in fields.items() if value or name in _MAY_BE_BLANK}
    timing = {key: value for key in ("at", "every", "cron", "time_zone") if (value := fields.pop(key, None))}
    schedule = dict(job.schedule)
    if timing.keys() - {"time_zone"}:
        kept = ("time_zone",) if "at" in timing else ("time_zone", "days")
        schedule = {key: schedule[key] for key in kept if key in schedule}
    if "workdays" in fields:
        schedule["days"] = "workdays" if fields.pop("workdays") else None
    fields["schedule"] = schedule | timing
    if "chat" in fields:
        fields["chat"] = _chat(conversation, fields["chat"])
        if fields["chat"].pk == conversation.chat_id and conversation.kind == Conversation.Kind.CHAT:
            fields["conversation"] = conversation
    for name, value in fields.items():
        setattr(job, name, value)
    return fields


def _new(conversation: Conversation, given: dict[str, Any]) -> Job:
    job = Job(owner=current_person(conversation.person_id))
    _draft(conversation, job, given | {"chat": given["chat"] or "here"})
    return job


async def _in_database[T](context: Context, work: Callable[[Conversation], T]) -> T:
    conversation = turn_of(context).conversation
    try:
        return await db(lambda: work(conversation.root or conversation))
    except ValidationError as error:
        raise ToolError(words.problem(error)) from None


def _risk(context: Context, message: str = "") -> Risk:
    """Text from a page or a file may be steering the model, and must not change jobs unasked."""
    if turn_of(context).conversation.root_id:
        return Risk.MEDIUM  # a subagent's request is a model's words
    if not all(map(context.was_shown, links_in(message))):
        return Risk.MEDIUM  # in a run, the address would count as one that a person gave
    for entry in reversed(turn_of(context).entries):
        if entry.role == "user" and any(part["type"] == "text" for part in entry.parts):
            break
        if any(p["type"] == "tool_result" and not _TRUSTED_RESULTS.fullmatch(p["name"]) for p in entry.parts):
            return Risk.MEDIUM
    return Risk.LOW


def _assess(context: Context, conversation: Conversation, job: Job) -> Assessment:
    """Only the person can approve tools for a job, or send words from this chat into another group."""
    jobs.prepare(job)
    leaves_space = job.chat.is_group and job.chat_id != conversation.chat_id
    leaves_space |= job.kind == Job.Kind.AGENT and job.chat.is_group != bool(conversation.space.chat_id)
    preview = [f"{job.name} → {words.destination(job)}", job.message]
    if job.approved_tools:
        preview.append(_("Runs without asking: %s") % ", ".join(job.approved_tools))
    return Assessment(
        _risk(context, job.message if job.kind == Job.Kind.AGENT else ""),
        always_ask=leaves_space or bool(job.approved_tools),
        preview="\n".join(preview),
    )


async def _assess_add(context: Context, **given: Any) -> Assessment:
    return await _in_database(context, lambda here: _assess(context, here, _new(here, given)))


@tool(everyday=True, assess=_assess_add)
async def cron_add(
    context: Context,
    name: str,
    message: str,
    kind: Literal["reminder", "agent"],
    at: str | None = None,
    every: int | None = None,
    cron: str | None = None,
    workdays: bool | None = None,
    time_zone: str | None = None,
    chat: str | None = None,
    approved_tools: list[str] | None = None,
    model: str | None = None,
    timeout: int | None = None,
) -> str:
    """Schedule a reminder (sent as is) or agent task for this chat. Give at, every (seconds) or cron.
    To edit: find_tools
    """
    given = {key: value for key, value in locals().items() if key != "context"}

    def add(here: Conversation) -> str:
        job = _new(here, given)
        return words.confirmation(jobs.save(job, job.owner)) + _CONFIRM

    return await _in_database(context, add)


async def _assess_update(context: Context, job: str, **given: Any) -> Assessment:
    def assess(here: Conversation) -> Assessment:
        edited = lookup.find(here, job)
        if {key: value for key, value in given.items() if value is not None} == {"enabled": False}:
            return Assessment(_risk(context))
        _draft(here, edited, given)
        return _assess(context, here, edited)

    return await _in_database(context, assess)


@tool(assess=_assess_update)
async def cron_update(
    context: Context,
    job: str,
    enabled: bool | None = None,
    name: str | None = None,
    message: str | None = None,
    kind: Literal["reminder", "agent"] | None = None,
    at: str | None = None,
    every: int | None = None,
    cron: str | None = None,
    workdays: bool | None = None,
    time_zone: str | None = None,
    chat: str | None = None,
    approved_tools: list[str] | None = None,
    model: str | None = None,
    timeout: int | None = None,
    grace: int | None = None,
) -> str:
    """Change, pause or resume a scheduled job or reminder, given by number or name. Pass only what changes.
    `workdays` follows the official calendar. `approved_tools` run without asking, once the user agrees.
    `timeout` limits a run and `grace` how late it may start, both in seconds.
    """
    given = {key: value for key, value in locals().items() if key not in ("context", "job")}

    def update(here: Conversation) -> str:
        found = lookup.find(here, job)
        return words.confirmation(jobs.change(found.pk, found.owner, **_draft(here, found, given))) + _CONFIRM

    return await _in_database(context, update)


@tool(risk=Risk.LOW, read_only=True)
async def cron_list(context: Context) -> str:
    """List the user's scheduled jobs and reminders, with their next runs and last outcome."""

    def describe(job: Job) -> str:
        return (
            f"{words.summary(job)}\n  Runs: {'; '.join(words.next_runs(job))}\n  Message: {job.message[:500]}"
        )

    def listing(here: Conversation) -> str:
        found, more = lookup.first_page(lookup.visible(here), MAX_LISTED)
        return "\n".join([*map(describe, found), *([f"{more} more are on /jobs."] if more else [])])

    return await _in_database(context, listing) or "There are no jobs."


async def _assess_use(context: Context, job: str) -> Assessment:
    found = await _in_database(context, lambda here: lookup.find(here, job))
    return Assessment(_risk(context), preview=f"#{found.pk} {found.name}")


@tool(assess=_assess_use)
async def cron_remove(context: Context, job: str) -> str:
    """Delete (cancel) a scheduled job or reminder, given by number or name."""

    def remove(here: Conversation) -> str:
        found = lookup.find(here, job)
        removed = f"Removed #{found.pk} {found.name}. It will not run again."
        jobs.remove(found)
        return removed

    return await _in_database(context, remove)


@tool(assess=_assess_use)
async def cron_run(context: Context, job: str) -> str:
    """Run a scheduled job now, given by number or name. Its result goes to the job's chat by itself."""

    def run(here: Conversation) -> str:
        started = runs.run_now(lookup.find(here, job).pk)
        return f"Started. Its result is sent separately.\n{words.confirmation(started.job)}"

    return await _in_database(context, run)
