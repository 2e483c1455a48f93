"""One tool call, from the gate to its result. It is also the context that the tool is given."""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import replace

from django.db import OperationalError

from agents import attachments, model_calls
from agents.conversations import post
from agents.errors import Refused
from agents.failures import explain
from agents.gate.decide import Verdict, decide
from agents.hooks import hooks
from agents.models import Attachment, AuditEvent, Conversation, Turn
from agents.transcript import Entry, Part, ToolCall, ToolResult, result_part
from agents.turns.claim import ClaimLost, keep_here
from agents.turns.lifecycle import OUTCOME_UNKNOWN
from agents.wires.types import ModelError
from agents.workspaces import space_workspace
from tools.base import Assessment, Context, Output, Pending, Tool, ToolError
from tools.redaction import redact
from tools.runtime import db
from tools.text import storable
from tools.workspace.base import Workspace
lazy from agents.turns.active import ActiveTurn

log = logging.getLogger(__name__)

MAX_RESULT_CHARACTERS = 30_000
UNDONE = "This call was interrupted, and all that it had changed was put back. It can be made again."


def links_in(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"https?://[!#-&(-;=?-~]*[\w/=]", text, re.ASCII | re.IGNORECASE)))


def turn_of(context: Context) -> ActiveTurn:
    """The turn behind a tool's context, for tools of the apps above this one."""
    assert isinstance(context, Call)
    return context.turn


class Call:
    def __init__(self, turn: ActiveTurn, call: ToolCall) -> None:
        self.turn = turn
        self._call = call
        self.call_id = call["id"]
        self.turn_id = turn.claim.turn_id
        self.conversation_id = str(turn.conversation.pk)
        self.space_id = turn.conversation.space_id
        self.agent_id = turn.conversation.agent_id
        self.person_id = turn.conversation.person_id
        self.time_zone = turn.person.zone.key
        self._workspace: Workspace | None = None

    async def workspace(self) -> Workspace:
        """Chosen once, so that a call runs where it was assessed."""
        if self._workspace is None and hooks.workspace.get_hookimpls():
            self._workspace = await db(
                hooks.workspace, turn=self.turn, context=self, tool_name=self._call["name"]
            )
        if self._workspace is None:
            self._workspace = space_workspace(self.space_id, self.turn.profile.agent)
        return self._workspace

    def was_shown(self, text: str) -> bool:
        # A tool's result that only echoes the model's own arguments proves nothing, so the first mention counts.
        for entry in self.turn.entries:
            for part in entry.parts:
                if part["type"] == "tool_call" and text in str(part["arguments"]):
                    return False
                if part["type"] == "tool_result" and text in part["text"] and self._gives_links(part):
                    return True
                if part["type"] == "text" and text in part["text"]:
                    # A model may have written a job's message, and only its links were checked then.
                    is_job = self.turn.conversation.kind == Conversation.Kind.JOB
                    if not is_job or any(text in link for link in links_in(part["text"])):
                        return entry.role != "assistant"
        return False

    def _gives_links(self, result: ToolResult) -> bool:
        tool = self.turn.profile.tools.get(result["name"])
        # An error may echo an argument in another spelling.
        return tool is not None and tool.gives_links and not result["is_error"]

    async def ask_model(self, prompt: str, images: Sequence[bytes] = ()) -> str:
        if images and not any(target.vision for target in self.turn.targets):
            raise ToolError("None of this agent's models can see images. An admin can add one as a fallback.")
        pictures = [await asyncio.to_thread(attachments.picture_part, image) for image in images]
        if None in pictures:
            raise ToolError("That is not a PNG, JPEG, GIF, WebP or BMP picture.")
        try:
            return await model_calls.ask(self.turn.conversation, prompt, "tool", [p for p in pictures if p])
        except ModelError as error:
            raise ToolError(explain(error)) from None

    async def run(self) -> Entry | None:
        call = self._call
        tool = self.turn.profile.tools.get(call["name"])
        if tool is None or "error" in call:
            problem = (
                call.get("error") or f"The tool {call['name']} does not exist, or is denied for this agent."
            )
            return Entry("tool", [result_part(call, problem, is_error=True)])
        assessment = await self._assess(tool)
        verdict = await self.turn.write(
            lambda conversation, turn: decide(conversation, turn, tool, call, assessment)
        )
        if verdict.waits:
            return None
        if verdict.refusal == OUTCOME_UNKNOWN and await self._undo(tool):
            return Entry("tool", [result_part(call, UNDONE, is_error=True)])
        if verdict.refusal:
            return Entry("tool", [result_part(call, verdict.refusal, is_error=True)])
        if tool.stays_in_worker:
            await self.turn.write(lambda conversation, _turn: keep_here(conversation))
        try:
            output = await self._execute(tool)
        except Pending:
            return None
        return await self._keep(tool, output, verdict)

    async def _assess(self, tool: Tool) -> Assessment | str:
        """What the call would do, or why it cannot be made."""
        arguments, assessment = self._call["arguments"], Assessment(tool.risk, tool.read_only)
        try:
            async with asyncio.timeout(tool.timeout):
                if tool.assess:
                    assessment = await tool.assess(self, arguments)
                for amend in hooks.reassess(context=self, tool=tool, arguments=arguments):
                    assessment = await amend(assessment)
                return assessment
        except Exception as error:  # noqa: BLE001 - whatever a tool raises is its result
            return _describe(tool, error)

    async def _undo(self, tool: Tool) -> bool:
        try:
            async with asyncio.timeout(tool.timeout):
                return tool.undo is not None and await tool.undo(self)
        except (OSError, ToolError, Refused) as error:
            log.warning("An interrupted call to %s could not be undone: %s", tool.name, error)
            return False

    async def _execute(self, tool: Tool) -> Output:
        try:
            async with asyncio.timeout(tool.timeout):
                output = await tool.run(self, self._call["arguments"])
        except Pending, ClaimLost, OperationalError:
            raise  # a database that is down interrupts the turn as a crash would; it is not the tool's answer
        except Exception as error:  # noqa: BLE001 - whatever a tool raises is its result
            return Output(_describe(tool, error), is_error=True)
        return output if isinstance(output, Output) else Output(str(output))

    async def _keep(self, tool: Tool, output: Output, verdict: Verdict) -> Entry:
        if hooks.after_tool.get_hookimpls():
            output = (
                await db(hooks.after_tool, conversation=self.turn.conversation, tool=tool, output=output)
                or output
            )
        files: list[tuple[Attachment, bool]] = []
        try:
            for file in output.files:
                row = await asyncio.to_thread(
                    attachments.write, self.turn.conversation.pk, file.name, file.data
                )
                files.append((row, file.for_person))
        except Refused as refusal:
            output = replace(output, text=str(refusal), is_error=True)
        text = await self._bounded(redact(storable(output.text)) or "(no output)")

        def store(conversation: Conversation, _turn: Turn) -> None:
            AuditEvent.objects.filter(pk=verdict.audit_id or 0).update(
                outcome="" if tool.private and tool.read_only else text, diff=storable(output.diff)
            )
            asked_in = conversation.root_id or conversation.pk
            for row, for_person in files:
                row.conversation_id = asked_in
                row.save(force_insert=True)
                if for_person:
                    post(asked_in, "", files=[row.part])

        if files or verdict.audit_id:
            await self.turn.write(store)
        shown: list[Part] = [row.part for row, for_person in files if not for_person]
        return Entry("tool", [result_part(self._call, text, is_error=output.is_error), *shown])

    async def _bounded(self, text: str) -> str:
        if len(text) <= MAX_RESULT_CHARACTERS:
            return text
        path = f"outputs/{self.turn_id}-{''.join(filter(str.isalnum, self.call_id))[-24:]}.txt"
        try:
            await space_workspace(self.space_id, self.turn.profile.agent).write(path, text.encode())
            where = f"The whole output is in {path}."
        except OSError as error:
            where = f"It could not be saved: {error.strerror}."
        head, tail = text[:6000], text[-3000:]
        return f"{head}\n\n[{len(text) - len(head) - len(tail)} characters left out. {where}]\n\n{tail}"


def _describe(tool: Tool, error: Exception) -> str:
    if isinstance(error, ToolError | Refused):
        return redact(storable(str(error)))
    if isinstance(error, TimeoutError):
        return "The call timed out, and was stopped."
    log.error("The tool %s failed", tool.name, exc_info=error)
    return redact(storable(f"The tool failed: {type(error).__name__}: {error}"))[:500]
