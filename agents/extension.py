from typing import Any

from agents import apply, live, people, retention, status, subagents
from agents.api import approvals as approvals_api
from agents.gate import approvals, discovery
from agents.models import Conversation, Turn
from agents.slash import basics, modes, running
from agents.slash.registry import Command
from agents.turns.runner import runner
from agents.usage import budgets, counts
from tools.apply import Section
from tools.base import Tool, tools_in
from tools.builtin.commands import stop_background
from tools.hooks import Service, hook
from tools.status import Status


@hook
def tools() -> list[Tool]:
    return tools_in(discovery, subagents)


@hook
def offered_tools(conversation: Conversation) -> list[str]:
    return list(conversation.state.get(discovery.LOADED, ()))


@hook
def commands() -> list[Command]:
    return [*basics.COMMANDS, *modes.COMMANDS, subagents.COMMAND]


@hook
def services(role: str) -> list[Service]:
    return [runner.serve] if role == "worker" else []


@hook
def turn_finished(conversation: Conversation, turn: Turn) -> None:
    subagents.turn_finished(conversation, turn)
    if turn.state == Turn.State.CANCELLED:
        live.send_on_commit(live.WORKERS, {"type": "cancelled", "conversation": str(conversation.pk)})


@hook
def worker_signal(signal: dict[str, Any]) -> None:
    if signal["type"] == "cancelled":
        stop_background(signal["conversation"])


@hook
def sweep() -> None:
    approvals.expire()
    subagents.end_overdue()
    running.report_interrupted()
    counts.store()


@hook
def periodic_tasks() -> list[tuple[str, float]]:
    return [("agents.tidy", 3600)]


@hook
def api_routers() -> list[Any]:
    return [approvals_api.router]


@hook
def apply_sections() -> list[Section[Any]]:
    return [
        apply.Providers(),
        apply.People(),
        apply.Agents(),
        apply.ToolRules(),
        budgets.Budgets(),
        retention.Periods(),
    ]


@hook
def prepare_installation() -> None:
    people.create_roles()


@hook
def statuses() -> list[Status]:
    return list(status.statuses())
