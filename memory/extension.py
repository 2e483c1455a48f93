from collections.abc import Awaitable, Iterable
from functools import partial
from typing import Any

from django.urls import path, reverse
from django.utils.translation import gettext as _

from agents.models import Conversation, Space, Turn
from agents.slash.registry import Command
from agents.turns.active import ActiveTurn
from memory import (
    agent_tools,
    api,
    apply,
    background,
    consolidation,
    forgetting,
    merging,
    recall,
    slash,
    views,
)
from memory.knowledge import documents, search
from memory.search import backlog
from tools.apply import Section
from tools.base import Tool, tools_in
from tools.hooks import Service, hook
from tools.status import Status


@hook
def tools(agent_id: int) -> list[Tool]:
    return tools_in(agent_tools, search) if search.collections_of(agent_id) else tools_in(agent_tools)


@hook
def prompt_sections() -> list[str]:
    return ["find_tools also has memory_update, memory_delete, memory_list and conversation_search."]


@hook
def turn_claimed(turn: ActiveTurn) -> None:
    recall.look(turn)


@hook(trylast=True)  # after compaction, which may drop what was recalled
def before_step(turn: ActiveTurn) -> Awaitable[None] | None:
    return recall.before_step(turn)


@hook(trylast=True)
def turn_finished(conversation: Conversation, turn: Turn) -> None:
    if forgetting.PENDING in conversation.state:
        forgetting.catch_up(conversation, turn)


@hook
def conversation_compacted(conversation: Conversation) -> None:
    consolidation.request(conversation)


@hook
def merge_spaces(source: Space, target: Space) -> None:
    merging.move(source, target)


@hook
def services(role: str) -> list[Service]:
    steps: dict[str, Any] = {
        background.INDEXING: documents.step,
        background.EMBEDDING: backlog.step,
        background.CONSOLIDATING: consolidation.step,
        background.FORGETTING: forgetting.finish,
    }
    return [partial(background.serve, kind, step) for kind, step in steps.items()] if role == "worker" else []


@hook
def statuses() -> Iterable[Status]:
    return backlog.statuses()


@hook
def commands() -> list[Command]:
    return [slash.COMMAND]


@hook
def personal_links() -> list[tuple[str, str]]:
    return [(_("Memory"), reverse("memory"))]


@hook
def urls() -> list[Any]:
    return [
        path("memory", views.page, name="memory"),
        path("memory/export", views.export, name="memory-export"),
    ]


@hook
def api_routers() -> list[Any]:
    return [api.router]


@hook
def apply_sections() -> list[Section[Any]]:
    return [apply.Collections(), apply.Settings(), apply.SharedMemories()]
