"""What reaches a board is imported inside the hooks, so that an installation without one never loads it."""

from collections.abc import Awaitable, Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from agents.errors import Refused
from agents.models import Conversation
from agents.models.people import current_person
from agents.slash.registry import Command
from agents.turns.active import ActiveTurn
from agents.turns.calls import turn_of
from boards import access, briefing, reservations, tasks
from boards.apply import Boards
from boards.commands import COMMANDS
from boards.steps import STEPS
from tools.apply import Section
from tools.base import Assessment, Context, Tool, tools_under
from tools.builtin.commands import background_in
from tools.hooks import hook
from tools.workspace.base import Workspace

# Any other tool, such as the browser or a plugin's, keeps the local workspace.
MOVED_TOOLS = frozenset(
    {"read_file", "list_directory", "glob", "grep", "send_file", "image_analyze"}
    | {"write_file", "edit_file", "delete_file", "apply_patch", "bash", "process", "load_skill"}
)


@cache
def _board_tools() -> list[Tool]:
    from boards import toolset

    return tools_under(toolset)


def _may_be_connected(conversation: Conversation) -> bool:
    return access.STATE in conversation.state or conversation.root_id is not None


@hook
def tools() -> list[Tool]:
    return _board_tools() if access.devices() else []


@hook
def offered_tools(conversation: Conversation) -> list[str]:
    return [tool.name for tool in _board_tools()] if conversation.state.get(access.STATE) else []


@hook
def prompt_sections() -> list[str]:
    line = "When the user asks about robots or boards, load device_select with find_tools and call it."
    return [line] if access.devices() else []


@hook
def skill_roots() -> list[Path]:
    return [Path(__file__).with_name("skills")] if access.devices() else []


@hook
def before_step(turn: ActiveTurn) -> Awaitable[None] | None:
    return briefing.brief(turn) if _may_be_connected(turn.conversation) else None


@hook
def workspace(turn: ActiveTurn, context: Context, tool_name: str) -> Workspace | None:
    connection = access.connection_of(turn.conversation) if tool_name in MOVED_TOOLS else {}
    if not connection or connection["hybrid"]:
        return None
    from boards.gate import workspace_on

    return workspace_on(access.by_id(context.person_id, connection["id"]), context)


@hook
def reassess(
    context: Context, tool: Tool, arguments: dict[str, Any]
) -> Callable[[Assessment], Awaitable[Assessment]] | None:
    if tool.name not in MOVED_TOOLS:
        return None
    left_running = tool.name == "process" and any(
        hasattr(run.process, "board_id") for run in background_in(context.space_id)
    )
    if not (left_running or _may_be_connected(turn_of(context).conversation)):
        return None
    from boards import gate

    return partial(gate.reassess, context, tool, arguments)


@hook
def before_tool(conversation: Conversation, assessment: Assessment | str) -> str | None:
    if isinstance(assessment, access.BoardAssessment):
        try:
            device = access.by_id(conversation.person_id, assessment.board_id)
            if assessment.reserves:
                reservations.reserve(device, current_person(conversation.person_id))
        except Refused as refusal:
            return f"Denied: {refusal}"
    return None


@hook
def name_step(tool_name: str) -> str | None:
    return str(STEPS[tool_name]) if tool_name in STEPS else None


@hook
def commands() -> list[Command]:
    return COMMANDS


@hook
def periodic_tasks() -> list[tuple[str, float]]:
    return [(tasks.REFRESH, 300)]


@hook
def apply_sections() -> list[Section[Any]]:
    return [Boards()]
