"""The points at which apps and plugins take part in a turn. tools.hooks has the rest."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any

from agents.models import Agent, Conversation, Message, Person, Space, Turn
from agents.wires.types import ModelError, Request
from tools.base import Assessment, Context, Output, Tool
from tools.hooks import hookspec, manager
from tools.workspace.base import Workspace
lazy from agents.slash.registry import Command
lazy from agents.turns.active import ActiveTurn


class Hooks:
    @hookspec
    def commands(self) -> Iterable[Command] | None:
        """Slash commands, which work on every platform."""

    @hookspec
    def personal_links(self, person: Person) -> Iterable[tuple[str, str]] | None:
        """A label and a URL for each page in this person's account menu. Such pages extend page.html."""

    @hookspec
    def prompt_sections(self, agent: Agent) -> Iterable[str] | None:
        """Text for the system prompt. It is the same for everyone, and asked for once per configuration."""

    @hookspec
    def skill_roots(self) -> Iterable[Path] | None:
        """Folders of skills that count as built in. Asked once per configuration, on a database thread."""

    @hookspec
    def message_received(self, conversation: Conversation, text: str) -> None:
        """A person's message is about to be stored. Raise Refused to turn it away."""

    @hookspec
    def turn_claimed(self, turn: ActiveTurn) -> None:
        """Called on the database thread that claims a turn, where a quick look-up costs no thread hop."""

    @hookspec
    def before_step(self, turn: ActiveTurn) -> Awaitable[None] | None:
        """An async function, awaited before each model call. It may add context, or raise Refused.

        It is asked again once room has been made, because context that it added earlier may be gone.
        """

    @hookspec(firstresult=True)
    def make_room(
        self, turn: ActiveTurn, request: Request, overflow: ModelError | None
    ) -> Awaitable[bool] | None:
        """An async function, awaited before each model call and after an overflow. True if the history changed."""

    @hookspec
    def offered_tools(self, conversation: Conversation) -> Iterable[str] | None:
        """Names of tools to offer in this conversation beside the everyday ones. Called on the loop."""

    @hookspec(firstresult=True)
    def workspace(self, turn: ActiveTurn, context: Context, tool_name: str) -> Workspace | None:
        """Where this call works, if not in its space's folder. Asked once a call, on a database thread."""

    @hookspec
    def reassess(
        self, context: Context, tool: Tool, arguments: dict[str, Any]
    ) -> Callable[[Assessment], Awaitable[Assessment]] | None:
        """Return an async function that amends the tool's own assessment, or raises ToolError. Called on the loop."""

    @hookspec(firstresult=True)
    def before_tool(
        self, conversation: Conversation, tool: Tool, arguments: dict[str, Any], assessment: Assessment | str
    ) -> str | None:
        """Asked by the gate, on a database thread, and again when an approved call runs. Return a reason to refuse.

        The assessment is text if the call cannot be made anyway.
        """

    @hookspec(firstresult=True)
    def after_tool(self, conversation: Conversation, tool: Tool, output: Output) -> Output | None:
        """Return an Output to store in place of this one. On a database thread."""

    @hookspec(firstresult=True)
    def name_step(self, tool_name: str) -> str | None:
        """Words for a call that a streamed answer shows even without tool hints. Called on the loop."""

    @hookspec(firstresult=True)
    def before_sending(self, conversation: Conversation, text: str) -> str | None:
        """Return text to store and send in place of a finished answer."""

    @hookspec
    def deliver(self, conversation: Conversation, message: Message) -> None:
        """This answer or notice must reach the conversation's chat. Called in the transaction that stores it."""

    @hookspec(firstresult=True)
    def open_private_conversation(self, person: Person) -> Conversation | None:
        """This person must be told something, and has no private chat yet."""

    @hookspec
    def turn_finished(self, conversation: Conversation, turn: Turn, message: Message) -> None:
        """Called in the transaction that ends a turn, however it ends, with its answer or notice."""

    @hookspec
    def conversation_compacted(self, conversation: Conversation) -> None:
        """Called in the transaction that moves `context_start` forward and stores the new `summary`."""

    @hookspec
    def merge_spaces(self, source: Space, target: Space) -> None:
        """Both are one person's. Foreign keys to `source` are about to be moved: move whatever else names it."""

    @hookspec
    def worker_signal(self, signal: dict[str, Any]) -> None:
        """Called on every worker's loop with what was sent to the group live.WORKERS. It may be lost."""

    @hookspec
    def sweep(self) -> None:
        """Called every few seconds in each worker, on a database thread, to pick up what was left behind."""


manager.add_hookspecs(Hooks)
hooks = manager.hook
