from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate
from pydantic import ConfigDict

from agents.api.auth import caller
from agents.errors import Refused
from agents.models import Conversation, Person
from scheduling import destinations, jobs, outcomes, runs, schedules, words
from scheduling.models import Job, Run

router = Router(tags=["jobs"])

Kind = Literal["reminder", "agent"]
_SCHEDULE = '{"at": TIME}, {"every": SECONDS} or {"cron": "0 9 * * *"}, with optional "time_zone" and "days"'


class JobChange(Schema):
    model_config = ConfigDict(extra="forbid")

    name: str | None = None
    conversation: UUID | None = None
    chat: int | None = Field(
        None, ge=0, lt=2**63, description="From /api/jobs/chats, in place of a conversation"
    )
    schedule: dict[str, Any] | None = Field(None, description=_SCHEDULE)
    message: str | None = None
    kind: Kind | None = None
    model: str | None = None
    timeout: int | None = None
    grace: int | None = None
    approved_tools: list[str] | None = None
    enabled: bool | None = None


class JobIn(JobChange):
    name: str
    schedule: dict[str, Any] = Field(description=_SCHEDULE)
    message: str


class JobOut(Schema):
    id: int
    name: str
    conversation: UUID | None = Field(alias="conversation_id")
    chat: int = Field(alias="chat_id")
    schedule: dict[str, Any]
    message: str
    kind: Kind
    model: str
    timeout: int
    grace: int
    approved_tools: list[str]
    enabled: bool
    paused_because: str
    next_times: list[str]

    @staticmethod
    def resolve_next_times(job: Job) -> list[str]:
        return [moment.isoformat() for moment in jobs.next_times(job)]


class RunOut(Schema):
    id: int
    due_at: datetime
    started_at: datetime
    finished_at: datetime | None
    late: bool = Field(alias="is_late")
    state: str
    delivery: str | None
    text: str
    error: str = Field(alias="cause")


class ChatOut(Schema):
    id: int
    name: str


class PreviewIn(Schema):
    schedule: dict[str, Any] = Field(description=_SCHEDULE)
    after: str | None = None
    count: int = Field(5, ge=1, le=1000)


class PreviewOut(Schema):
    times: list[str]


def _fields(person: Person, given: JobChange) -> dict[str, Any]:
    fields = given.model_dump(exclude_none=True)
    if given.conversation:
        own = person.conversations.filter(pk=given.conversation, kind=Conversation.Kind.CHAT)
        if not (conversation := own.select_related("chat__route__bot").first()) or not conversation.chat:
            raise Refused(_("There is no such conversation."), 404)
        fields |= {"conversation": conversation, "chat": conversation.chat}
    elif given.chat is not None:
        if not (chat := destinations.chats_of(person).filter(pk=given.chat).first()):
            raise Refused(_("There is no such chat."), 404)
        fields["chat"] = chat
    return fields


@contextmanager
def _naming_fields() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise Refused(words.problem(error), 422) from None


@router.post("/jobs/preview", response=PreviewOut)
def preview(request: HttpRequest, asked: PreviewIn) -> dict[str, list[str]]:
    """The times of a schedule after `after`, which is now unless given, and may be in the past."""
    zone = caller(request).zone
    after = schedules.read_time(asked.after, zone) if asked.after else timezone.now()
    schedule = schedules.read(asked.schedule, zone, after)
    schedules.check_it_comes(schedule, after)
    return {"times": [moment.isoformat() for moment in schedule.times_after(after, asked.count)]}


@router.get("/jobs/chats", response=list[ChatOut])
@paginate
def list_chats(request: HttpRequest) -> list[dict[str, Any]]:
    """The chats, on every platform, that the caller's jobs can send to."""
    return [{"id": c.pk, "name": destinations.label(c)} for c in destinations.chats_of(caller(request))]


@router.get("/jobs", response=list[JobOut])
@paginate
def list_jobs(request: HttpRequest) -> QuerySet[Job]:
    return caller(request).jobs.order_by("-pk")


@router.post("/jobs", response=JobOut)
def create_job(request: HttpRequest, given: JobIn) -> Job:
    if "chat" not in (fields := _fields(owner := caller(request), given)):
        raise Refused(_("Give the “conversation” or the “chat” that the job sends to."), 422)
    with _naming_fields():
        return jobs.save(Job(owner=owner, **fields), owner)


@router.get("/jobs/{int:job_id}", response=JobOut)
def get_job(request: HttpRequest, job_id: int) -> Job:
    return jobs.own(caller(request), job_id)


@router.patch("/jobs/{int:job_id}", response=JobOut)
def change_job(request: HttpRequest, job_id: int, given: JobChange) -> Job:
    """`enabled` pauses and resumes it."""
    owner = caller(request)
    with _naming_fields():
        return jobs.change(jobs.own(owner, job_id).pk, owner, **_fields(owner, given))


@router.delete("/jobs/{int:job_id}", response={204: None})
def delete_job(request: HttpRequest, job_id: int) -> Status[None]:
    jobs.remove(jobs.own(caller(request), job_id))
    return Status(204, None)


@router.post("/jobs/{int:job_id}/run", response={202: RunOut})
def run_job(request: HttpRequest, job_id: int) -> Status[Run]:
    return Status(202, runs.run_now(jobs.own(caller(request), job_id).pk))


@router.get("/jobs/{int:job_id}/runs", response=list[RunOut])
@paginate
def list_runs(request: HttpRequest, job_id: int) -> QuerySet[Run]:
    """Newest first. `state` says what was generated, and `delivery` whether it arrived."""
    return jobs.own(caller(request), job_id).runs.order_by("-due_at")


@router.post("/jobs/{int:job_id}/runs/{int:run_id}/resend", response={202: None})
def resend(request: HttpRequest, job_id: int, run_id: int) -> Status[None]:
    """Send a stored result again. No model is called."""
    outcomes.resend(jobs.own(caller(request), job_id).runs.filter(pk=run_id).first())
    return Status(202, None)
