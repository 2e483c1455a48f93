"""The verbs on memories, for the tools, the API, the pages, /memory and the admin."""

import json
from collections.abc import Sequence
from datetime import tzinfo
from itertools import groupby
from typing import Any

import orjson
from django.db import transaction
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from agents.models import Message, Person
from memory import background, forgetting, traces
from memory.models import Forgotten, Memory
from memory.models.memories import memory_shelf, settings_of
from memory.search import hybrid
from memory.search.hybrid import Query
from memory.search.lexical import Match
from tools import runtime
from tools.runtime import db
from tools.text import storable

SHORT_SOURCE = 200  # characters; a longer message says other things too


def shelves(agent_id: int, space_id: int | None) -> list[str]:
    """A space's own memories, and those that the agent shares with all."""
    return list(dict.fromkeys([memory_shelf(agent_id, space_id), memory_shelf(agent_id, None)]))


def of_person(person: Person) -> QuerySet[Memory]:
    return Memory.objects.filter(space__person=person)


def tagged(rows: QuerySet[Memory], tag: str) -> QuerySet[Memory]:
    # SQLite cannot ask whether a JSON list contains a value.
    as_stored = json.dumps(tag, ensure_ascii=False)
    return rows.alias(raw_tags=Cast("tags", TextField())).filter(raw_tags__icontains=as_stored)


def save(memory: Memory, **changes: Any) -> Memory:
    """Add or change a memory. Raises ValidationError."""
    before = memory.text
    for name, value in changes.items():
        setattr(memory, name, value)
    memory.text, memory.tags = storable(memory.text), [storable(tag) for tag in memory.tags]
    memory.clean()
    if memory.pk and before != memory.text:
        memory.earlier = [*memory.earlier, before][-20:]
    memory.save(force_update=bool(memory.pk))
    if settings_of(memory.agent_id).embedder:
        background.wake(background.EMBEDDING)
    return memory


async def query_for(agent_id: int, person_id: int, text: str) -> Query:
    return await hybrid.prepare(text, [await db(settings_of, agent_id)], agent_id, person_id)


def query_from_view(agent_id: int, person_id: int, text: str) -> Query:
    embeds = settings_of(agent_id).embedder
    return runtime.wait_for(query_for(agent_id, person_id, text)) if embeds else Query(text)


def search(on: Sequence[str], query: Query, limit: int, match: Match = Match.NEARBY) -> list[Memory]:
    return hybrid.in_order(Memory.objects.all(), hybrid.rank(Memory, on, query, limit, match))


def describe(ids: Sequence[int]) -> list[dict[str, Any]]:
    """Memories as the API gives them, in this order."""
    rows = Memory.objects.filter(pk__in=ids).values_list("pk", "text", "tags", "at", "pinned", "space")
    found = {
        pk: {
            "id": pk,
            "text": text,
            "tags": tags,
            "at": at.isoformat(),
            "pinned": pinned,
            "shared": not space,
        }
        for pk, text, tags, at, pinned, space in rows
    }
    return [found[pk] for pk in ids if pk in found]


def export(rows: QuerySet[Memory]) -> bytes:
    """A JSON list, each item of which POST /api/memories takes."""
    found = rows.order_by("pk").values("text", "tags", "at", "pinned", "agent__name")
    return orjson.dumps(
        [{"agent": row.pop("agent__name"), **row} for row in map(dict, found)], option=orjson.OPT_INDENT_2
    )


def line(memory: Memory, zone: tzinfo) -> str:
    """How a model is shown a memory. Forgetting finds it again by its number."""
    marks = [f"{timezone.localdate(memory.at, zone)}", *(f"#{tag}" for tag in memory.tags)]
    marks += ["pinned"] * memory.pinned + ["shared"] * (memory.space_id is None)
    return " ".join(f"[memory {memory.pk}, {', '.join(marks)}] {memory.text}".split()).replace(
        "</context", "< /context"
    )


@transaction.atomic
def delete(doomed: QuerySet[Memory]) -> list[int]:
    """Delete memories, and return what to pass to `forgetting.finish`."""
    rows = list(doomed.select_related("space__person").order_by("shelf"))
    made = [_tombstone(list(group)) for _shelf, group in groupby(rows, lambda row: row.shelf)]
    for start in range(0, len(rows), 500):
        Memory.objects.filter(pk__in=[row.pk for row in rows[start : start + 500]]).delete()
    return [tombstone.pk for tombstone in made]


def _tombstone(rows: Sequence[Memory]) -> Forgotten:
    space = rows[0].space
    names = f"{space.person.username} {space.person.name}" if space and space.person else ""
    sources = [pk for row in rows for pk in row.sources]
    wordings = [text for row in rows for text in (row.text, *row.earlier)]
    said = Message.objects.filter(pk__in=sources).values_list("text", flat=True)
    # The person's own words may be in another language than the memory.
    wordings += [text for text in said if len(text) <= SHORT_SOURCE and traces.says_enough(text)]
    return Forgotten.objects.create(
        agent_id=rows[0].agent_id,
        space=space,
        digests=[traces.digests(statement) for statement in traces.statements(wordings, names)],
        traces=traces.Traces(ids=[row.pk for row in rows], wordings=wordings, sources=sources, names=names),
    )


async def forget(doomed: QuerySet[Memory]) -> bool:
    """Delete memories and erase their traces. False if there were none."""
    if tombstones := await db(delete, doomed):
        await forgetting.finish(*tombstones)
    return bool(tombstones)


def forget_from_view(doomed: QuerySet[Memory]) -> None:
    if tombstones := delete(doomed):
        transaction.on_commit(lambda: runtime.wait_for(forgetting.finish(*tombstones)))
