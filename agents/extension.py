from typing import Any

from agents import apply
from agents.api import approvals as approvals_api
from agents.gate import approvals, discovery
from agents.models import Conversation, Turn
from agents.slash import basics, modes
from agents.slash.registry import Command
from agents.turns.runner import runner
from tools import runtime
from tools.apply import Section
from tools.base import Tool
from tools.builtin import jobs
from tools.hooks import Service, hook


@hook
def tools() -> list[Tool]:
    return [discovery.find_tools]


@hook
def offered_tools(conversation: Conversation) -> list[str]:
    return list(conversation.state.get(discovery.LOADED, ()))


@hook
def commands() -> list[Command]:
    return [*basics.COMMANDS, *modes.COMMANDS]


@hook
def services(role: str) -> list[Service]:
    return [runner.serve] if role == "worker" else []


@hook
def turn_finished(conversation: Conversation, turn: Turn) -> None:
    if turn.state == Turn.State.CANCELLED:
        runtime.loop().call_soon_threadsafe(jobs.stop_conversation, str(conversation.pk))


@hook
def sweep() -> None:
    approvals.expire()


@hook
def periodic_tasks() -> list[tuple[str, float]]:
    return [("agents.tidy", 3600)]


@hook
def api_routers() -> list[Any]:
    return [approvals_api.router]


@hook
def apply_sections() -> list[Section[Any]]:
    return [apply.Providers(), apply.People(), apply.Agents(), apply.ToolRules()]
