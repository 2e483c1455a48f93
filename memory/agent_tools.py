"""The memory tools. A model reaches its own space's memories, and reads those that the agent shares."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone

from agents.models import Message, Role
from memory import history, memories
from memory.models import Excerpt, Memory
from memory.models.memories import memory_shelf
from memory.search import hybrid
from memory.search.lexical import Match
from tools import words
from tools.base import Assessment, Context, Risk, ToolError, tool
from tools.runtime import db

FOUND, LISTED = 10, 50


def _own(context: Context, memory_id: int) -> Memory:
    memory: Memory | None = Memory.objects.filter(space=context.space_id, pk=memory_id).first()
    if memory:
        return memory
    raise ToolError(f"There is no memory {memory_id} here. Only an admin can change a shared one.")


def _lines(context: Context, found: list[Memory]) -> str:
    return "\n".join(memories.line(memory, ZoneInfo(context.time_zone)) for memory in found) or "No memories."


def _save(context: Context, memory: Memory, **changes: Any) -> str:
    requests = Message.objects.filter(turn=context.turn_id, role=Role.USER).values_list("pk", flat=True)
    try:
        memories.save(memory, sources=sorted({*memory.sources, *requests}), **changes)
    except ValidationError as error:
        raise ToolError(" ".join(error.messages)) from None
    return f"Saved as memory {memory.pk}."


def _asking_if(pinned: bool, preview: str = "") -> Assessment:
    # Every later prompt loads a pinned memory, so an injected instruction must not get there unasked.
    return Assessment(Risk.HIGH, always_ask=True, preview=preview) if pinned else Assessment(Risk.LOW)


async def _assess_store(context: Context, pinned: bool, **_rest: Any) -> Assessment:
    return _asking_if(pinned)


async def _assess_change(context: Context, id: int, pinned: bool | None = None, **_rest: Any) -> Assessment:
    memory = await db(_own, context, id)
    return _asking_if(memory.pinned or bool(pinned), memory.text)


@tool(risk=Risk.LOW, private=True, everyday=True, assess=_assess_store)
async def memory_store(
    context: Context, content: str, tags: list[str] | None = None, pinned: bool = False
) -> str:
    """Remember one lasting fact, in the user's language. Pin it only if every conversation needs it."""

    def store() -> str:
        shelf = memory_shelf(context.agent_id, context.space_id)
        alike = memories.search([shelf], hybrid.Query(content), 5, Match.DIRECT)
        same = next((m for m in alike if words.fold(m.text) == words.fold(content.strip())), None)
        if same and same.pinned:
            return _save(context, same)
        memory = same or Memory(agent_id=context.agent_id, space_id=context.space_id, text=content)
        return _save(context, memory, tags=[*memory.tags, *(tags or ())], pinned=pinned)

    return await db(store)


@tool(risk=Risk.LOW, private=True, read_only=True, everyday=True)
async def memory_query(context: Context, query: str) -> str:
    """Search what you remember."""
    prepared = await memories.query_for(context.agent_id, context.person_id, query)
    shelves = memories.shelves(context.agent_id, context.space_id)
    return _lines(context, await db(memories.search, shelves, prepared, FOUND))


@tool(risk=Risk.LOW, private=True, read_only=True)
async def memory_list(
    context: Context,
    tag: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
    offset: int = 0,
) -> str:
    """List memories, newest first: all, those with a tag, or those from a period."""
    rows = Memory.objects.filter(shelf__in=memories.shelves(context.agent_id, context.space_id))
    for lookup, time in (("at__gte", since), ("at__lte", until)):
        if time:
            rows = rows.filter(
                Q((lookup, time if time.tzinfo else time.replace(tzinfo=ZoneInfo(context.time_zone))))
            )
    if tag := tag.strip().removeprefix("#"):
        rows = memories.tagged(rows, tag)
    start = max(offset, 0)
    found: list[Memory] = await db(list, rows.order_by("-at", "-pk")[start : start + LISTED + 1])
    return _lines(context, found[:LISTED]) + (f"\nMore: offset={start + LISTED}" if found[LISTED:] else "")


@tool(risk=Risk.LOW, private=True, assess=_assess_change)
async def memory_update(
    context: Context,
    id: int,
    content: str | None = None,
    tags: list[str] | None = None,
    pinned: bool | None = None,
) -> str:
    """Correct a memory, or change its tags or whether it is pinned."""
    given = {"text": content, "tags": tags, "pinned": pinned, "at": timezone.now() if content else None}
    changes = {name: value for name, value in given.items() if value is not None}
    return await db(lambda: _save(context, _own(context, id), **changes))


@tool(risk=Risk.LOW, private=True, assess=_assess_change)
async def memory_delete(context: Context, id: int) -> str:
    """Forget a memory for good. It also leaves past conversations as you see them."""
    await memories.forget(Memory.objects.filter(space=context.space_id, pk=id))
    return "It is forgotten."


@tool(risk=Risk.LOW, private=True, read_only=True)
async def conversation_search(context: Context, query: str) -> str:
    """Search your past conversations with this person or group, and their summaries."""
    for conversation_id in await db(history.behind, context.space_id):
        while await db(history.index_some, conversation_id):
            pass
    prepared = await memories.query_for(context.agent_id, context.person_id, query)

    def search() -> list[Excerpt]:
        ids = hybrid.rank(Excerpt, [history.shelf(context.space_id)], prepared, FOUND)
        return hybrid.in_order(Excerpt.objects.all(), ids)

    zone = ZoneInfo(context.time_zone)
    found = [
        f"[{e.at.astimezone(zone):%Y-%m-%d %H:%M}, {e.speaker or 'summary'}] {e.text}"
        for e in await db(search)
    ]
    return "\n\n".join(found) or "Nothing was found."
