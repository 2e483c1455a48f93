from collections.abc import Awaitable
from typing import Any

from agents.compaction import compact
from agents.longrun import export, goal, notes, sessions
from agents.models import Conversation, Turn
from agents.slash.registry import Command
from agents.turns.active import ActiveTurn
from agents.wires.types import ModelError, Request
from tools.base import Tool, tools_in
from tools.hooks import hook


@hook
def tools() -> list[Tool]:
    return tools_in(notes, goal)


@hook
def offered_tools(conversation: Conversation) -> list[str]:
    state = conversation.state
    if goal.GOAL in state:
        return [notes.update_notes.name, goal.finish_goal.name]
    return [notes.update_notes.name] if notes.NOTES in state or conversation.summary else []


@hook
def prompt_sections() -> list[str]:
    return [notes.PROMPT]


@hook
def commands() -> list[Command]:
    return [*compact.COMMANDS, *goal.COMMANDS, *sessions.COMMANDS, *export.COMMANDS]


@hook
def before_step(turn: ActiveTurn) -> Awaitable[None] | None:
    notes.show_if_out_of_sight(turn)
    return goal.check_spending(turn) if goal.GOAL in turn.conversation.state else None


@hook
def make_room(turn: ActiveTurn, request: Request, overflow: ModelError | None) -> Awaitable[bool]:
    return compact.make_room(turn, request, overflow)


@hook
def turn_finished(conversation: Conversation, turn: Turn) -> None:
    if goal.GOAL in conversation.state:
        goal.after_turn(conversation, turn)


@hook
def api_routers() -> list[Any]:
    return [export.router]
