"""The one neutral transcript. Messages are stored in this form; each wire converts at its edge."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypedDict


class Text(TypedDict):
    type: Literal["text"]
    text: str


class Context(TypedDict):
    """Text that Mozi adds for the model (the time, recalled memories). People are not shown it."""

    type: Literal["context"]
    text: str


class File(TypedDict):
    """A stored attachment. The wires skip it: a picture is loaded into an Image before a call."""

    type: Literal["file"]
    id: str
    name: str
    media_type: str
    size: int


class Image(TypedDict):
    type: Literal["image"]
    media_type: str
    data: str  # base64


class Thinking(TypedDict):
    type: Literal["thinking"]
    text: str


class ToolCall(TypedDict):
    type: Literal["tool_call"]
    id: str
    name: str
    arguments: dict[str, Any]
    error: NotRequired[str]  # why it must not run, such as arguments that were cut off


class ToolResult(TypedDict):
    type: Literal["tool_result"]
    id: str
    name: str
    text: str
    is_error: bool


Part = Text | Context | File | Image | Thinking | ToolCall | ToolResult


@dataclass(slots=True)
class Entry:
    """One message. A tool entry holds one ToolResult, then any files or images that came with it."""

    role: Literal["user", "assistant", "tool"]
    parts: list[Part]
    replay: dict[str, Any] | None = None  # what the wire must send back, such as signed thinking


def text_part(text: str) -> Text:
    return {"type": "text", "text": text}


def context_part(text: str) -> Context:
    return {"type": "context", "text": text}


def result_part(call: ToolCall, text: str, *, is_error: bool = False) -> ToolResult:
    return {"type": "tool_result", "id": call["id"], "name": call["name"], "text": text, "is_error": is_error}


def text_of(parts: Iterable[Part]) -> str:
    return "\n\n".join(p["text"] for p in parts if p["type"] == "text" or p["type"] == "tool_result")


def last_context(entries: Sequence[Entry], opening: str) -> str:
    """The latest text that `add_context` added with this opening, if the model still sees one."""
    texts = (
        p["text"] for entry in reversed(entries) for p in reversed(entry.parts) if p["type"] == "context"
    )
    found = next((text for text in texts if text.startswith(f"<context>\n{opening}")), "")
    return found.removeprefix("<context>\n").removesuffix("\n</context>")


def calls_of(parts: Iterable[Part]) -> list[ToolCall]:
    return [part for part in parts if part["type"] == "tool_call"]


def unanswered_calls(entries: Sequence[Entry]) -> list[ToolCall]:
    """The calls of the latest step that have no result yet."""
    answered: set[str] = set()
    for entry in reversed(entries):
        if entry.role != "tool":
            return [call for call in calls_of(entry.parts) if call["id"] not in answered]
        answered.update(part["id"] for part in entry.parts if part["type"] == "tool_result")
    return []
