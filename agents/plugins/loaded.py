"""One plugin's code, kept from harming the turn that calls it."""

import inspect
import json
import logging
import traceback
from collections.abc import Callable, Iterable
from dataclasses import replace
from types import ModuleType
from typing import Any

import pydantic
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.hooks import hooks
from agents.models import Plugin
from agents.slash.registry import Command, Invocation, Response
from agents.turns.claim import ClaimLost
from tools.base import Output, Pending, Tool, ToolError, tools_in
from tools.hooks import manager
from tools.redaction import redact
from tools.runtime import db
from tools.text import storable

log = logging.getLogger(__name__)

# The hooks that a plugin may have, and what each returns a list of, or one of.
LISTS: dict[str, type] = {"tools": Tool, "commands": Command, "prompt_sections": str}
VALUES: dict[str, type] = {
    "message_received": object,
    "before_tool": str,
    "after_tool": Output,
    "before_sending": str,
    "turn_finished": object,
}
FAILURES = (Exception, SystemExit)


class Unusable(Exception):
    """A mistake whose message says all, with no need for a traceback."""


def report(row: Plugin, place: str, error: BaseException) -> None:
    cause = (
        str(error) if isinstance(error, Unusable) else "".join(traceback.format_exception(error, limit=-3))
    )
    log.error("The plugin %s failed in %s: %s", row, place, cause)
    problem = f"{timezone.now():%Y-%m-%d %H:%M:%S} UTC, {place}:\n{storable(redact(cause))[-3000:]}"
    store(row, problem=problem)


def store(row: Plugin, **fields: Any) -> None:
    """After the commit, because turns that held this row's lock would wait on each other."""
    current = Plugin.objects.filter(pk=row.pk, saved_at=row.saved_at)
    transaction.on_commit(lambda: current.update(**fields), robust=True)


class Loaded:
    def __init__(self, row: Plugin, module: ModuleType) -> None:
        self.row = row
        members = dict(vars(module))
        self._own: dict[str, list[Any]] = {
            "tools": list(map(self._guarded_tool, tools_in(module))),
            "commands": [
                self._guarded_command(value) for value in members.values() if isinstance(value, Command)
            ],
        }
        self._hooks = {
            name: (value, _arguments(name, value))
            for name, value in members.items()
            if inspect.isfunction(value) and manager.parse_hookimpl_opts(module, name) is not None
        }
        fields = getattr(members.get("Settings"), "model_fields", {})
        summary = {
            "description": inspect.getdoc(module) or "",
            "tools": [tool.name for tool in self._own["tools"]],
            "commands": [command.name for command in self._own["commands"]],
            "hooks": list(self._hooks),
            "settings": [[name, field.description or ""] for name, field in fields.items()],
        }
        if summary != row.summary:
            store(row, summary=summary)
        if "Settings" in members:
            vars(module)["settings"] = _checked(members["Settings"], row.settings)
        # Commands are looked up on the loop too, where a hook cannot run.
        self._own["commands"] = self.items("commands")
        self._hooks.pop("commands", None)

    def has(self, hook: str) -> bool:
        return hook in self._hooks or bool(self._own.get(hook))

    def items(self, hook: str, **arguments: Any) -> list[Any]:
        return [*self._own.get(hook, ()), *(self.call(hook, **arguments) or ())]

    def call(self, hook: str, **arguments: Any) -> Any:
        """What the hook returns. If it fails, its writes are undone; a guard then refuses, and others give None."""
        if hook not in self._hooks:
            return None
        function, wanted = self._hooks[hook]
        try:
            with transaction.atomic():
                result = function(**{name: arguments[name] for name in wanted})
                return None if result is None else self._accepted(hook, result)
        except FAILURES as error:
            if isinstance(error, Refused) and hook == "message_received":
                raise
            if isinstance(error, Refused) and hook == "before_tool":
                return str(error) or f"The plugin {self.row} refused this call."
            report(self.row, hook, error)
            if hook == "before_tool":
                return f"Not run: the plugin {self.row} could not check this call. An admin can see why on its page."
            return None

    def _accepted(self, hook: str, result: Any) -> Any:
        if hook in VALUES:
            return _of_type(VALUES[hook], result)
        many = isinstance(result, Iterable) and not isinstance(result, str)
        items = [_of_type(LISTS[hook], item) for item in (result if many else [result])]
        guards: dict[str, Callable[[Any], Any]] = {
            "tools": self._guarded_tool,
            "commands": self._guarded_command,
        }
        return list(map(guards[hook], items)) if hook in guards else items

    def _guarded_tool(self, tool: Tool) -> Tool:
        json.dumps(tool.schema)  # or every request that offers it would fail

        def guard(function: Callable[..., Any]) -> Callable[..., Any]:
            async def guarded(*arguments: Any) -> Any:
                try:
                    return await function(*arguments)
                except ToolError, Refused, Pending, ClaimLost:
                    raise
                except FAILURES as error:
                    await db(report, self.row, tool.name, error)
                    raise ToolError(f"The tool failed: {type(error).__name__}: {error}"[:500]) from None

            return guarded

        return replace(tool, run=guard(tool.run), assess=tool.assess and guard(tool.assess))

    def _guarded_command(self, command: Command) -> Command:
        async def guarded(call: Invocation) -> str | Response:
            run: Any = command.run
            try:
                result: str | Response = await (
                    run(call) if inspect.iscoroutinefunction(run) else db(run, call)
                )
            except Refused:
                raise
            except FAILURES as error:
                await db(report, self.row, f"/{command.name}", error)
                raise Refused(_("The command failed. An admin can see why on the plugin's page.")) from None
            return result

        return replace(command, name=command.name.lower().removeprefix("/"), run=guarded)


def _arguments(name: str, function: Callable[..., Any]) -> list[str]:
    if name not in LISTS | VALUES:
        raise Unusable(f"There is no hook named {name}. The hooks are: {', '.join(LISTS | VALUES)}.")
    if inspect.iscoroutinefunction(function):
        raise Unusable(f"The hook {name} must be a plain function, not an async one.")
    wanted, offered = list(inspect.signature(function).parameters), getattr(hooks, name).spec.argnames
    if not set(wanted) <= set(offered):
        raise Unusable(f"The hook {name} can take only these arguments: {', '.join(offered) or 'none'}.")
    return wanted


def _of_type(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise Unusable(f"It returned {type(value).__name__} where {kind.__name__} is expected.")
    if isinstance(value, Output):
        _of_type(str, value.text)
    return storable(value) if isinstance(value, str) else value


def _checked(model: type[pydantic.BaseModel], values: dict[str, Any]) -> pydantic.BaseModel:
    if unknown := values.keys() - model.model_fields.keys():
        raise Unusable(
            f"There is no setting {min(unknown)}. The settings are: {', '.join(model.model_fields)}."
        )
    try:
        return model.model_validate(values)
    except pydantic.ValidationError as error:
        # Not str(error): that quotes the values.
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise Unusable(f"Its settings need attention. {'; '.join(problems)}") from None
