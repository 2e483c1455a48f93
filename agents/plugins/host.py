"""Keeps this process's plugins in step with their rows, and passes the hooks on to them."""

import threading
from collections.abc import Callable
from copy import deepcopy
from datetime import datetime
from types import SimpleNamespace
from typing import Any

from django.db import transaction

from agents import prompts
from agents.models import Agent, Conversation, Message, Plugin, Turn
from agents.plugins import sources
from agents.plugins.loaded import FAILURES, Loaded, Unusable, report
from agents.slash.registry import Command
from tools import configuration
from tools.base import Output, Tool
from tools.hooks import hook, manager

_lock = threading.RLock()
_tried: dict[tuple[str, datetime], Loaded | None] = {}
_active: list[Loaded] = []
_relays: dict[str, SimpleNamespace] = {}


@configuration.cached
def sync() -> None:
    """A hook is registered only while a plugin has it, so turns pay for no others."""
    global _tried, _active
    rows = list(Plugin.objects.filter(enabled=True).order_by("name"))
    with _lock:
        versions = {(row.name, row.saved_at): row for row in rows}
        _tried = {key: _tried[key] if key in _tried else _load(row) for key, row in versions.items()}
        _active = [plugin for plugin in _tried.values() if plugin]
        for name, relay in _relays.items():
            # The prompt names the plugins' tools.
            wanted = any(p.has(name) or (name == "prompt_sections" and p.has("tools")) for p in _active)
            if wanted and not manager.has_plugin(f"plugins.{name}"):
                manager.register(relay, f"plugins.{name}")
            elif not wanted and manager.has_plugin(f"plugins.{name}"):
                manager.unregister(name=f"plugins.{name}")


def _load(row: Plugin) -> Loaded | None:
    try:
        if not (source := sources.find().get(row.name)):
            raise Unusable("It is not installed on this machine.")
        return Loaded(row, _imported(source))
    except FAILURES as error:
        report(row, "loading", error)
        return None


def _imported(source: sources.Package | sources.Folder) -> Any:
    if not transaction.get_connection().in_atomic_block:
        return source.load()
    # A query that fails as it is imported must leave the caller's transaction whole.
    with transaction.atomic():
        return source.load()


def _relay(function: Callable[..., Any]) -> Callable[..., Any]:
    _relays[function.__name__] = SimpleNamespace(**{function.__name__: hook(function)})
    return function


@_relay
def tools(agent_id: int) -> list[Tool]:
    return [tool for plugin in _active for tool in plugin.items("tools", agent_id=agent_id)]


@_relay
def commands() -> list[Command]:
    return [command for plugin in _active for command in plugin.items("commands")]


@_relay
def prompt_sections(agent: Agent) -> list[str]:
    sections = [text for plugin in _active for text in plugin.items("prompt_sections", agent=agent)]
    names = [tool.name for tool in tools(agent.pk) if not tool.everyday]
    return [*sections, prompts.render("plugin_tools", names=names)] if names else sections


@_relay
def message_received(conversation: Conversation, text: str) -> None:
    for plugin in _active:
        plugin.call("message_received", conversation=conversation, text=text)


@_relay
def before_tool(conversation: Conversation, tool: Tool, arguments: dict[str, Any]) -> str | None:
    # Each gets a copy: what runs must be what the approver saw.
    reasons = (
        plugin.call("before_tool", conversation=conversation, tool=tool, arguments=deepcopy(arguments))
        for plugin in _active
    )
    return next(filter(None, reasons), None)


@_relay
def after_tool(conversation: Conversation, tool: Tool, output: Output) -> Output | None:
    changed = None
    for plugin in _active:
        changed = (
            plugin.call("after_tool", conversation=conversation, tool=tool, output=changed or output)
            or changed
        )
    return changed


@_relay
def before_sending(conversation: Conversation, text: str) -> str | None:
    changed = text
    for plugin in _active:
        result = plugin.call("before_sending", conversation=conversation, text=changed)
        changed = changed if result is None else result
    return None if changed == text else changed


@_relay
def turn_finished(conversation: Conversation, turn: Turn, message: Message) -> None:
    for plugin in _active:
        plugin.call("turn_finished", conversation=conversation, turn=turn, message=message)
