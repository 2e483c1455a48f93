"""The one loop: ask the model, run the tools it calls, and repeat until it answers.

It starts from whatever the transcript holds, so resuming after a crash or an approval is the same as starting.
"""

import asyncio
from collections.abc import Sequence
from enum import Enum, auto
from itertools import groupby
from typing import Protocol

from agents.events import Emit
from agents.transcript import Entry, ToolCall, calls_of, unanswered_calls
from agents.wires.types import Reply

MAX_REPEATED_FAILURES = 3
MAX_SIDE_BY_SIDE = 16


class Pause(Enum):
    WAITING = auto()
    STEP_CAP = auto()
    LOOPING = auto()


class Host(Protocol):
    """Storage, models and tools, as the loop sees them."""

    @property
    def entries(self) -> Sequence[Entry]: ...
    @property
    def steps_left(self) -> int: ...

    async def ask_model(self) -> Reply: ...

    async def store_step(self, reply: Reply) -> None: ...

    async def store_results(self, results: Sequence[Entry]) -> None: ...

    def is_read_only(self, call: ToolCall) -> bool: ...

    def is_callers(self, call: ToolCall) -> bool:
        """Whether whoever started the turn runs this tool themselves."""

    async def run_call(self, call: ToolCall) -> Entry | None:
        """The result, or None if the call has to wait."""


async def run(host: Host, emit: Emit) -> Reply | Pause:
    while True:
        if not await _run_calls(host, unanswered_calls(host.entries), emit):
            return Pause.WAITING
        if _is_looping(host.entries):
            return Pause.LOOPING
        if host.steps_left <= 0:
            return Pause.STEP_CAP
        reply = await host.ask_model()
        calls = calls_of(reply.entry.parts)
        if not calls or any(map(host.is_callers, calls)):
            return reply
        await host.store_step(reply)
        for call in calls:
            emit(
                {"type": "tool_call", "id": call["id"], "tool": call["name"], "arguments": call["arguments"]}
            )


async def _run_calls(host: Host, calls: list[ToolCall], emit: Emit) -> bool:
    """Run neighbouring read-only calls side by side, and the others one by one. False if one has to wait."""
    for read_only, neighbours in groupby(calls, host.is_read_only):
        run_of, width = list(neighbours), MAX_SIDE_BY_SIDE if read_only else 1
        for start in range(0, len(run_of), width):
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(host.run_call(call)) for call in run_of[start : start + width]]
            results = [entry for task in tasks if (entry := task.result())]
            await host.store_results(results)
            for part in (entry.parts[0] for entry in results):
                if part["type"] == "tool_result":
                    text, is_error = part["text"], part["is_error"]
                    emit(
                        {
                            "type": "tool_result",
                            "id": part["id"],
                            "tool": part["name"],
                            "text": text,
                            "is_error": is_error,
                        }
                    )
            if len(results) < len(tasks):
                return False
    return True


def _is_looping(entries: Sequence[Entry]) -> bool:
    """Whether the same call has failed too often since a person spoke or any call succeeded."""
    failed: list[tuple[str, object]] = []
    for entry in reversed(entries):
        succeeded = any(part["type"] == "tool_result" and not part["is_error"] for part in entry.parts)
        if succeeded or (entry.role == "user" and any(part["type"] == "text" for part in entry.parts)):
            break
        if entry.role == "assistant" and not calls_of(entry.parts):
            break
        failed += [(call["name"], call["arguments"]) for call in calls_of(entry.parts)]
    return bool(failed) and failed.count(failed[0]) >= MAX_REPEATED_FAILURES
