"""What a tool is, and what it is given when it runs."""

import importlib
import inspect
import pkgutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from types import ModuleType
from typing import Any, Protocol, get_type_hints

import pydantic

from tools.workspace.base import Workspace


class Risk(StrEnum):
    LOW = "low"  # runs
    MEDIUM = "medium"  # asks, and may be allowed for the rest of the conversation
    HIGH = "high"  # asks every time, unless an admin's rule allows the tool


class ToolError(Exception):
    """A failure that the model is told about in these words."""


class Pending(Exception):
    """The result is not ready. The turn waits, holding no worker, and repeats the call once it is woken."""


@dataclass(frozen=True)
class OutputFile:
    name: str
    data: bytes
    for_person: bool = False  # sent to the chat; otherwise it is a picture for the model to look at


@dataclass(frozen=True)
class Output:
    text: str
    files: Sequence[OutputFile] = ()
    is_error: bool = False
    diff: str = ""  # what the call changed, kept in the audit log


@dataclass(frozen=True)
class Assessment:
    """What one call would do, judged from its arguments before it runs."""

    risk: Risk
    read_only: bool = False
    edits_files: bool = False  # covered by /accept-edits
    always_ask: bool = False  # no mode, rule or earlier approval waives the question
    preview: str = ""  # shown to the approver beside the arguments, such as a diff
    approver_group_ids: Sequence[int] = ()  # who decides, when not the requester


class Context(Protocol):
    """The call that is being made: for whom, and where."""

    @property
    def call_id(self) -> str: ...
    @property
    def turn_id(self) -> int: ...
    @property
    def conversation_id(self) -> str: ...
    @property
    def space_id(self) -> int: ...
    @property
    def agent_id(self) -> int: ...
    @property
    def person_id(self) -> int: ...
    @property
    def time_zone(self) -> str: ...

    async def workspace(self) -> Workspace: ...

    def was_shown(self, text: str) -> bool:
        """Whether a person or a tool that `gives_links` supplied this text, rather than the model itself."""

    async def ask_model(self, prompt: str, images: Sequence[bytes] = ()) -> str:
        """One call to the agent's own models, outside the conversation."""


Run = Callable[[Context, dict[str, Any]], Awaitable[Output | str]]
Assess = Callable[[Context, dict[str, Any]], Awaitable[Assessment]]
Undo = Callable[[Context], Awaitable[bool]]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    run: Run
    risk: Risk = Risk.MEDIUM
    read_only: bool = False  # may run beside other calls, in /plan, and again after a crash
    everyday: bool = False  # always offered; the rest load through find_tools
    stays_in_worker: bool = False  # it leaves something running in this process, so later turns come here
    gives_links: bool = False  # no model can write its results, so a link in one is fetched unasked
    private: bool = False  # the audit log says that it ran, and keeps none of the person's words
    timeout: float = 120
    assess: Assess | None = None  # for a tool whose risk depends on its arguments; may raise ToolError
    undo: Undo | None = None  # after a crash in a call: takes back what it did, and says whether it has

    @property
    def schema(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


Function = Callable[..., Awaitable[Output | str]]


def tool(
    *,
    risk: Risk = Risk.MEDIUM,
    read_only: bool = False,
    everyday: bool = False,
    stays_in_worker: bool = False,
    gives_links: bool = False,
    private: bool = False,
    timeout: float = 120,
    assess: Callable[..., Awaitable[Assessment]] | None = None,
) -> Callable[[Function], Tool]:
    """Make a Tool of `async def name(context, ...)`: its docstring describes it, its signature checks calls.

    `assess` is called with the same arguments as the function.
    """

    def build(function: Function) -> Tool:
        model = _arguments_model(function)

        def checked(target: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
            return lambda context, arguments: target(context, **_validate(model, arguments))

        return Tool(
            name=function.__name__,
            description=" ".join((function.__doc__ or "").split()),
            parameters=_compact(model.model_json_schema()),
            run=checked(function),
            risk=risk,
            read_only=read_only,
            everyday=everyday,
            stays_in_worker=stays_in_worker,
            gives_links=gives_links,
            private=private,
            timeout=timeout,
            assess=checked(assess) if assess else None,
        )

    return build


def tools_in(*modules: ModuleType) -> list[Tool]:
    """The tools that these modules define."""
    return [value for module in modules for value in vars(module).values() if isinstance(value, Tool)]


def tools_under(package: ModuleType) -> list[Tool]:
    """The tools in every file of a package, so that a new one needs no listing."""
    files = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    return tools_in(*(importlib.import_module(file.name) for file in files))


def _arguments_model(function: Function) -> type[pydantic.BaseModel]:
    hints = get_type_hints(function, include_extras=True)
    _context, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {
        p.name: (hints[p.name], ... if p.default is p.empty else p.default) for p in parameters
    }
    config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    return pydantic.create_model(function.__name__, __config__=config, **fields)


def _validate(model: type[pydantic.BaseModel], arguments: dict[str, Any]) -> dict[str, Any]:
    # Models write null for an argument that they mean to leave out.
    given = {name: value for name, value in arguments.items() if value is not None}
    try:
        return dict(model.model_validate(given))
    except pydantic.ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        raise ToolError(f"Bad arguments. {'; '.join(problems)}") from None


def _compact(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop what tells the model nothing: a schema is paid for in every request."""
    slim = {key: value for key, value in schema.items() if key != "title"}
    if slim.get("additionalProperties") is False:
        del slim["additionalProperties"]
    if "default" in slim and not slim["default"]:
        del slim["default"]
    if len(options := [o for o in slim.get("anyOf", ()) if o != {"type": "null"}]) == 1:
        del slim["anyOf"]
        slim |= options[0]
    for key in ("properties", "$defs"):
        if key in slim:
            slim[key] = {name: _compact(value) for name, value in slim[key].items()}
    return slim
