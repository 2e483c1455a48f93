from datetime import datetime
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.translation import gettext as _
from ninja import File, Query, Router, Schema, UploadedFile
from ninja.pagination import LimitOffsetPagination, paginate

from agents.api.auth import Bearer, Cookie, caller
from agents.attachments import check_size
from agents.conversations import space_for
from agents.errors import Refused
from agents.models import Agent, Person, Space
from agents.models.people import current_person
from agents.profile import profile_of
from memory import memories
from memory.knowledge import documents
from memory.models import Collection, Document, Memory, MemorySettings
from memory.models.memories import settings_of
from memory.search import hybrid, lexical
from tools import configuration, rows
from tools.runtime import db
from tools.text import storable

router = Router(tags=["memory"])


# Storing and searching run on the shared database threads: a request's own must first open a connection.
class _Bearer(Bearer):
    async def authenticate(self, request: HttpRequest, token: str) -> Person | None:  # type: ignore[override]
        return await db(super().authenticate, request, token)


class _Cookie(Cookie):
    async def __call__(self, request: HttpRequest) -> Any:
        return await db(super().__call__, request)


_AUTH = [_Bearer(), _Cookie()]


class MemoryIn(Schema):
    agent: str
    text: str
    tags: list[str] | None = None
    at: datetime | None = None
    pinned: bool = False


class MemoryChange(Schema):
    text: str | None = None
    tags: list[str] | None = None
    pinned: bool | None = None


class Created(Schema):
    id: int


class MemoryOut(Schema):
    id: int
    text: str
    tags: list[str]
    at: datetime
    pinned: bool
    shared: bool


class Memories(Schema):
    items: list[MemoryOut]
    count: int


class DocumentOut(Schema):
    id: int
    name: str
    state: str
    status: str

    @staticmethod
    def resolve_state(document: Document) -> str:
        return document.newest.state

    @staticmethod
    def resolve_status(document: Document) -> str:
        return documents.status(document)


@configuration.cached
def _settings_for(person_id: int, agent: str) -> MemorySettings:
    found = Agent.objects.filter(name=storable(agent)).first()
    if found is None or not profile_of(found.pk).admits(current_person(person_id)):
        raise Refused(_("There is no agent named “%(name)s” that you may use.") % {"name": agent[:100]}, 404)
    return settings_of(found.pk)


_private_space = rows.Select(Space, "agent_id = %s AND person_id = %s")


def _own(request: HttpRequest, memory_id: int) -> Memory:
    return get_object_or_404(memories.of_person(caller(request)), pk=memory_id)


@router.post("/memories", response=Created, auth=_AUTH)
async def store_memory(request: HttpRequest, given: MemoryIn) -> Memory:
    """Store a memory in the caller's own space. A time without an offset is in the caller's zone."""
    return await db(_store, caller(request), given)


def _store(person: Person, given: MemoryIn) -> Memory:
    agent_id = _settings_for(person.pk, given.agent).agent_id
    space = _private_space.first(agent_id, person.pk) or space_for(agent_id, person.pk)
    at = given.at or timezone.now()
    memory = Memory(
        agent_id=space.agent_id, space=space, text=given.text, tags=given.tags or [], pinned=given.pinned
    )
    return memories.save(memory, at=at if at.tzinfo else at.replace(tzinfo=person.zone))


@router.get("/memories", response=Memories, auth=_AUTH)
async def list_memories(
    request: HttpRequest, agent: str, page: Query[LimitOffsetPagination.Input], q: str = "", tag: str = ""
) -> Any:
    """The caller's memories and the agent's shared ones: the best match first or, without `q`, the newest."""
    person = caller(request)
    settings = await db(_settings_for, person.pk, agent)
    query = await hybrid.prepare(storable(q).strip(), [settings], settings.agent_id, person.pk)
    return await db(_page, person, settings.agent_id, query, tag, page)


def _page(
    person: Person, agent_id: int, query: hybrid.Query, tag: str, page: LimitOffsetPagination.Input
) -> JsonResponse:
    space = _private_space.first(agent_id, person.pk)
    shelves = memories.shelves(agent_id, space.pk if space else None)
    wanted = slice(page.offset, page.offset + page.limit)
    eligible = memories.tagged(Memory.objects.all(), storable(tag)) if tag else Memory.objects.all()
    if query.text:
        ids = hybrid.rank(Memory, shelves, query, min(max(wanted.stop, lexical.CANDIDATES), 2000))
        if tag:
            kept = set(eligible.filter(pk__in=ids).values_list("pk", flat=True))
            ids = [pk for pk in ids if pk in kept]
        count, ids = len(ids), ids[wanted]
    else:
        listed = eligible.filter(shelf__in=shelves).order_by("-at", "-pk").values_list("pk", flat=True)
        count, ids = listed.count(), list(listed[wanted])
    # Not through the schema: checking each item would double the time.
    return JsonResponse({"items": memories.describe(ids), "count": count})


@router.patch("/memories/{int:memory_id}", response=Created)
def change_memory(request: HttpRequest, memory_id: int, change: MemoryChange) -> Memory:
    return memories.save(_own(request, memory_id), **change.model_dump(exclude_none=True))


@router.delete("/memories/{int:memory_id}", response={204: None})
def delete_memory(request: HttpRequest, memory_id: int) -> None:
    """When this answers, no model is sent the memory again, and none can find it."""
    memories.forget_from_view(Memory.objects.filter(pk=_own(request, memory_id).pk))


def _collection(request: HttpRequest, name: str, *permissions: str) -> Collection:
    if not caller(request).has_perms([f"memory.{permission}_document" for permission in permissions]):
        raise Refused(_("Only an admin can manage documents."), 403)
    return get_object_or_404(Collection, name=storable(name))


@router.post("/collections/{name}/documents", response={202: DocumentOut}, tags=["knowledge"])
def upload_document(request: HttpRequest, name: str, file: File[UploadedFile]) -> Document:
    """A file with the name of a document replaces it."""
    collection = _collection(request, name, "add", "change")
    check_size(file.size or 0)
    return documents.upload(collection, file.name or "document", file.read())


@router.get("/collections/{name}/documents", response=list[DocumentOut], tags=["knowledge"])
@paginate
def list_documents(request: HttpRequest, name: str) -> Any:
    return _collection(request, name, "view").documents.prefetch_related("editions").order_by("name")
