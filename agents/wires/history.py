"""Turns any stored history into one that providers accept.

The result starts with the user, alternates, and has one result straight after each call. Appending to the
history only appends to the result, which keeps prompt caches and thinking signatures valid.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.transcript import Entry, Image, Text, ToolCall, text_part
from agents.wires.quirks import Quirks
from agents.wires.toolset import Toolset

CARRY_ON = "(Continue.)"
NO_RESULT = "No result was recorded for this call. Its outcome is unknown."
NO_OUTPUT = "(no output)"
NO_IMAGE = "[An image was attached here, but this model could not be shown it.]"
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")

Content = list[Text | Image]


@dataclass(slots=True)
class AnsweredCall:
    id: str
    name: str
    arguments: dict[str, Any]
    result: str = NO_RESULT
    is_error: bool = True


@dataclass(slots=True)
class Step:
    """What the model said, and what it was told next: its calls' results, then anything from the user."""

    text: str = ""
    thinking: str = ""
    replay: Mapping[str, Any] = field(default_factory=dict)
    calls: list[AnsweredCall] = field(default_factory=list)
    then: Content = field(default_factory=list)


@dataclass(slots=True)
class History:
    opening: Content
    steps: list[Step]


def entries_with_images(entries: Sequence[Entry]) -> list[int]:
    return [i for i, entry in enumerate(entries) if any(part["type"] == "image" for part in entry.parts)]


def repair(
    entries: Sequence[Entry],
    toolset: Toolset,
    quirks: Quirks,
    *,
    stamp: Mapping[str, str] | None,
    images_from: int,
) -> History:
    """Keeps the replays that bear `stamp`, and the images of the entries from `images_from` on."""
    history = History([], [])
    content = history.opening
    waiting: dict[str, list[AnsweredCall]] = {}
    taken_ids: set[str] = set()
    for index, entry in enumerate(entries):
        if entry.role == "assistant":
            step, calls = _step(entry)
            if not step.text and not calls:
                continue
            if stamp and entry.replay and stamp.items() <= entry.replay.items():
                step.replay = entry.replay
                if entry.replay.get("voids_earlier"):
                    for earlier in history.steps:
                        earlier.replay = {}
            for call in calls:
                waiting[call["id"]] = []
            for call in calls:
                wire_id = _wire_id(call["id"], taken_ids, quirks.short_call_ids)
                step.calls.append(AnsweredCall(wire_id, toolset.wire_name(call["name"]), call["arguments"]))
                waiting[call["id"]].append(step.calls[-1])
            history.steps.append(step)
            content = step.then
            continue
        for part in entry.parts:
            if part["type"] == "text" or part["type"] == "context":
                if part["text"].strip():
                    content.append(text_part(part["text"]))
            elif part["type"] == "image":
                # Only some wires take images in results, so they all follow as the user's.
                if entry.role == "tool":
                    content.append(text_part("[An image from the tool result above.]"))
                content.append(part if index >= images_from else text_part(NO_IMAGE))
            elif part["type"] == "tool_result":
                if waiting.get(part["id"]):
                    answered = waiting[part["id"]].pop(0)
                    answered.result = part["text"] if part["text"].strip() else NO_OUTPUT
                    answered.is_error = part["is_error"]
                else:
                    content.append(
                        text_part(f"[An earlier result of the tool {part['name']}]\n{part['text']}")
                    )
    for silent in [history.opening, *(step.then for step in history.steps if not step.calls)]:
        if not silent:
            silent.append(text_part(CARRY_ON))
    return history


def _step(entry: Entry) -> tuple[Step, list[ToolCall]]:
    step, calls = Step(), []
    for part in entry.parts:
        if part["type"] == "tool_call":
            calls.append(part)
        elif part["type"] == "thinking":
            step.thinking += part["text"]
        elif (part["type"] == "text" or part["type"] == "context") and part["text"].strip():
            step.text += "\n\n" + part["text"] if step.text else part["text"]
    return step, calls


def _wire_id(call_id: str, taken: set[str], short: bool) -> str:
    if short or call_id in taken or not _PORTABLE_ID.fullmatch(call_id):
        call_id = hashlib.sha256(f"{len(taken)} {call_id}".encode(errors="replace")).hexdigest()[:9]
    taken.add(call_id)
    return call_id


def data_url(image: Image) -> str:
    return f"data:{image['media_type']};base64,{image['data']}"


def only_text(content: Content) -> str | None:
    """Text-only models refuse a list of parts, so it is sent only when there is an image."""
    texts = [part["text"] for part in content if part["type"] == "text"]
    return "\n\n".join(texts) if len(texts) == len(content) else None
