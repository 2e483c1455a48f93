from collections.abc import Awaitable
from typing import Any

from agents.models import Agent
from agents.skills import agent_tools, api, apply, catalog, command, prompt
from agents.slash.registry import Command
from agents.turns.active import ActiveTurn
from tools.apply import Section
from tools.base import Tool, tools_in
from tools.hooks import Service, hook


@hook
def tools() -> list[Tool]:
    return tools_in(agent_tools)


@hook
def prompt_sections(agent: Agent) -> list[str]:
    return [section] if (section := prompt.for_agent(agent)) else []


@hook
def before_step(turn: ActiveTurn) -> Awaitable[None] | None:
    return prompt.add_own_skills(turn) if catalog.space_may_have_skills(turn.conversation.space_id) else None


@hook
def commands() -> list[Command]:
    return command.COMMANDS


@hook
def services(role: str) -> list[Service]:
    return [catalog.watch] if role == "worker" else []


@hook
def api_routers() -> list[Any]:
    return [api.router]


@hook
def apply_sections() -> list[Section[Any]]:
    return [apply.Skills()]
