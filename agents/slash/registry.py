"""Slash commands: one registry for every platform."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from django_stubs_ext import StrOrPromise

from agents.models import Conversation, Person
from tools.hooks import collect

_COMMAND = re.compile(r"[/／]([A-Za-z][\w-]*)(?:\s+(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Invocation:
    conversation: Conversation
    person: Person
    arguments: str


@dataclass(frozen=True)
class Response:
    text: str = ""
    extra: dict[str, Any] = field(default_factory=dict)  # more fields for the socket's `done` event
    prompt: str = ""  # starts a turn with this request, whose answer is the response
    context: str = ""  # goes with the prompt, and does not count as the person's words


@dataclass(frozen=True)
class Command:
    """`run` returns Markdown or raises Refused. A plain function runs on a database thread."""

    name: str
    description: StrOrPromise
    run: Callable[[Invocation], str | Response | Awaitable[str | Response]]
    usage: str = ""
    conceal: Callable[[str], str] | None = None  # the arguments as history keeps them, without any secret


def registered() -> dict[str, Command]:
    found: dict[str, Command] = {}
    for command in collect("commands"):
        found.setdefault(command.name, command)
    return dict(sorted(found.items()))


def parse(text: str) -> tuple[str, str] | None:
    """The name and arguments, if this is meant as a command. "/tmp is full" is not."""
    if not (match := _COMMAND.fullmatch(text.strip())):
        return None
    name, arguments = match[1].lower(), match[2] or ""
    return (name, arguments) if not arguments or name in registered() else None
