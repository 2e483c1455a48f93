"""The plugin manager. Mozi's apps and plugins extend it alike, through functions marked @hook."""

from collections.abc import Callable, Coroutine, Iterable
from itertools import chain
from typing import Any

import pluggy

from tools.apply import Section
from tools.base import Tool
from tools.status import Status

hook = pluggy.HookimplMarker("mozi")
hookspec = pluggy.HookspecMarker("mozi")
manager = pluggy.PluginManager("mozi")

Service = Callable[[], Coroutine[Any, Any, None]]


def collect(name: str, **arguments: Any) -> list[Any]:
    """Everything that the extensions offer through one hook, in the order they were registered."""
    return list(chain.from_iterable(reversed(getattr(manager.hook, name)(**arguments))))


class Hooks:
    @hookspec
    def reconfigure(self) -> None:
        """The configuration has changed, and an agent's tools and prompt are about to be collected again."""

    @hookspec
    def tools(self, agent_id: int) -> Iterable[Tool] | None:
        """The tools that this agent could use. Asked once per configuration, on a database thread."""

    @hookspec
    def apply_sections(self) -> Iterable[Section[Any]] | None:
        """Sections of the apply file."""

    @hookspec
    def services(self, role: str) -> Iterable[Service] | None:
        """Coroutine functions that run while a process has this role. They are cancelled when it stops."""

    @hookspec
    def periodic_tasks(self) -> Iterable[tuple[str, float]] | None:
        """Celery tasks for beat to send: the task's name, and the seconds between runs."""

    @hookspec
    def api_routers(self) -> Iterable[Any] | None:
        """django-ninja routers, served under /api to a person with a login or a token."""

    @hookspec
    def urls(self) -> Iterable[Any] | None:
        """URL patterns. A view needs a login unless it is marked login_not_required."""

    @hookspec
    def statuses(self) -> Iterable[Status] | None:
        """Lines for the console and `mozi doctor`, from what is stored: quick, and contacting nothing."""

    @hookspec
    def prepare_installation(self) -> None:
        """Called as a server starts, after migrating: the place to seed rows from the environment."""


manager.add_hookspecs(Hooks)
