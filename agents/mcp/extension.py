"""Gives each agent the MCP tools that were chosen for it."""

import json
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents import prompts
from agents.mcp.apply import McpServers
from agents.models import Agent, McpGrant
from agents.profile import profile_of
from agents.slash.registry import Command, Invocation
from tools import configuration
from tools.apply import Section
from tools.base import Tool
from tools.hooks import hook
from tools.mcp import service
from tools.models import McpServer

MAX_OFFERED_BYTES = 2000  # an agent whose MCP schemas are larger loads them through find_tools


@configuration.cached
def _granted(agent_id: int) -> dict[McpServer, list[Tool]]:
    servers = service.enabled_servers()
    grants = {g.server_id: g.patterns for g in McpGrant.objects.filter(agent=agent_id)} if servers else {}
    return {
        server: [
            service.tool_of(server, listed)
            for listed in server.tools
            if _is_chosen(server, listed["name"], grants.get(server.pk) or ["*"])
        ]
        for server in servers
        if server.every_agent or server.pk in grants
    }


def _is_chosen(server: McpServer, name: str, patterns: list[str]) -> bool:
    spellings = (name.lower(), server.tool_name(name).lower())
    return any(fnmatchcase(spelling, pattern.lower()) for pattern in patterns for spelling in spellings)


@hook
def tools(agent_id: int) -> list[Tool]:
    granted = [tool for chosen in _granted(agent_id).values() for tool in chosen]
    is_small = len(json.dumps([tool.schema for tool in granted])) <= MAX_OFFERED_BYTES
    return [replace(tool, everyday=True) for tool in granted] if is_small else granted


@hook
def prompt_sections(agent: Agent) -> list[str]:
    if all(tool.everyday for tool in tools(agent.pk)):
        return []
    return [
        prompts.render("mcp", servers=[server for server, chosen in _granted(agent.pk).items() if chosen])
    ]


def _list_servers(call: Invocation) -> str:
    granted, rules = _granted(call.conversation.agent_id), profile_of(call.conversation.agent_id).rules
    lines = []
    for server in McpServer.objects.filter(pk__in=[server.pk for server in granted]).order_by("name"):
        allowed = [
            tool.name for tool in granted[server] if not rules.denies(tool.name, call.person.group_ids)
        ]
        names = [f"`{name.removeprefix(server.tool_name('')).replace('`', '')}`" for name in allowed]
        more = f" (+{len(names) - 30})" if len(names) > 30 else ""
        lines.append(f"- **{server}** ({server.get_status_display()}) {', '.join(names[:30])}{more}".rstrip())
    return "\n".join(lines) or _("This agent has no MCP servers.")


@hook
def commands() -> list[Command]:
    return [Command("mcp", gettext_lazy("List the agent's MCP servers and their tools"), _list_servers)]


@hook
def apply_sections() -> list[Section[Any]]:
    return [McpServers()]


@hook
def sweep() -> None:
    service.sweep()
