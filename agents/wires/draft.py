"""A reply as it streams in. Each wire reads its own events into one of these."""

import re
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from agents.events import Emit
from agents.transcript import Entry, Part, ToolCall, calls_of, text_part
from agents.wires.errors import Fault
from agents.wires.jsontext import dumps, loads
from agents.wires.markup import ThinkSplitter, split_inline_calls, split_unopened_think
from agents.wires.quirks import Quirks
from agents.wires.toolset import Toolset
from agents.wires.types import Failure, Usage
from tools.text import storable, storable_json

CUT_OFF = "The output limit cut this reply off, so none of its calls ran. Try again with less in one reply."
_RANDOM_ID = re.compile(r"(call|toolu)_[A-Za-z0-9_]{20,34}")

Ending = Literal["", "stop", "length", "overflow", "filtered"]


@dataclass(slots=True)
class DraftCall:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: Any = None

    def add(self, arguments: Any) -> None:
        if arguments:
            self.pieces.append(arguments if isinstance(arguments, str) else dumps(arguments).decode())


class Draft(ABC):
    reads_markup = False

    def __init__(self, emit: Emit, quirks: Quirks, toolset: Toolset) -> None:
        self.new_text: list[str] = []
        self.new_thinking: list[str] = []
        self.calls: list[DraftCall] = []
        self.usage = Usage()
        self.ending: Ending = ""
        self.closed = False  # the wire's last event has come
        self.shown = False
        self.first_token_at = 0.0
        self._emit = emit
        self._quirks = quirks
        self._toolset = toolset
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._splitter = ThinkSplitter() if self.reads_markup and quirks.inline_markup else None

    @abstractmethod
    def read(self, events: list[Any]) -> None: ...

    @abstractmethod
    def read_whole(self, body: dict[str, Any]) -> None:
        """Reads a reply that was not streamed."""

    @abstractmethod
    def replay(self, calls: list[ToolCall]) -> dict[str, Any]:
        """What must be sent back with this reply. `calls` are the finished forms of `self.calls`."""

    def flush(self, *, last: bool = False) -> None:
        """Emits what has been read since the last flush."""
        thinking, text = _drain(self.new_thinking, last), _drain(self.new_text, last)
        if not self.first_token_at and (thinking or text or self.calls):
            self.first_token_at = time.monotonic()
        if self._splitter:
            inline, text = self._splitter.split(text, last=last)
            thinking += inline
        self._show(thinking, text)

    def _show(self, thinking: str, text: str) -> None:
        if thinking:
            self.shown = True
            self._thinking.append(thinking)
            self._emit({"type": "reasoning", "text": thinking})
        if text:
            self.shown = True
            self._text.append(text)
            self._emit({"type": "delta", "text": text})

    def finish(self, earlier: Sequence[Entry]) -> Entry:
        self.flush(last=True)
        self.usage = Usage(*(_count(getattr(self.usage, name)) for name in Usage.__match_args__))
        if not self.ending:
            raise Fault("The answer broke off before its end.", kind=Failure.SERVER)
        if self.ending == "filtered":
            raise Fault("The provider's content filter stopped the answer.", kind=Failure.FILTERED)
        streamed = "".join(self._thinking), "".join(self._text)
        thinking, text = self._sort_out(*streamed)
        if not text.strip() and not self.calls:
            raise self._emptiness(thinking)
        if (thinking, text) != streamed:
            self._emit({"type": "reset"})
            self._show(thinking, text)
        taken = {call["id"] for entry in earlier for call in calls_of(entry.parts)} if self.calls else set()
        calls = [self._finished_call(call, taken) for call in self.calls]
        parts: list[Part] = [{"type": "thinking", "text": thinking}] if thinking.strip() else []
        if text.strip():
            parts.append(text_part(text))
        return Entry("assistant", [*parts, *calls], storable_json(self.replay(calls)) or None)

    @property
    def truncated(self) -> bool:
        return self.ending != "stop"

    def _sort_out(self, thinking: str, text: str) -> tuple[str, str]:
        """Moves what the server put in the wrong place."""
        if self._splitter and not thinking:
            thinking, text = split_unopened_think(text)
        misplaced = self._quirks.answer_in_reasoning or (self._splitter and self._splitter.inside)
        if misplaced and not text.strip() and not self.calls and not self.truncated:
            thinking, text = "", thinking.strip()
        if self._splitter and not self.calls:
            text, calls = split_inline_calls(text, self._toolset)
            self.calls = [DraftCall(name=name, pieces=[arguments]) for name, arguments in calls]
        return thinking, text

    def _emptiness(self, thinking: str) -> Fault:
        if not self.truncated:
            return Fault("The model sent an empty answer.", kind=Failure.EMPTY)
        if self.ending == "length" and (thinking or self.usage.output_tokens):
            return Fault(
                "The output cap was used up before the answer began.", kind=Failure.EMPTY, final=True
            )
        return Fault("The conversation left no room for an answer.", kind=Failure.OVERFLOW)

    def _finished_call(self, draft: DraftCall, taken: set[str]) -> ToolCall:
        # An id such as call_0 may repeat one that compaction has since hidden, so only random ones are kept.
        keep = _RANDOM_ID.fullmatch(draft.id) and draft.id not in taken
        call: ToolCall = {
            "type": "tool_call",
            "id": draft.id if keep else f"call_{secrets.token_hex(12)}",
            "name": self._toolset.own_name(storable(draft.name).strip()) or "unnamed",
            "arguments": {},
        }
        taken.add(call["id"])
        try:
            call["arguments"] = _arguments("".join(draft.pieces))
        except ValueError as error:
            call["error"] = f"The arguments were not a valid JSON object ({error}). Call the tool again."
        if self.truncated:
            call["error"] = CUT_OFF
        return call


def _count(reported: Any) -> int:
    """A figure that cannot be booked must not cost the answer."""
    return int(reported) if isinstance(reported, int | float) and 0 <= reported < 2**31 else 0


def _drain(pieces: list[str], last: bool) -> str:
    if not pieces:
        return ""
    text = "".join(pieces)
    pieces.clear()
    if not last and "\ud800" <= text[-1:] <= "\udbff":  # the other half of this emoji is still to come
        pieces.append(text[-1])
        text = text[:-1]
    return storable(text)


def _arguments(text: str) -> dict[str, Any]:
    value = loads(text.strip() or "{}")
    if isinstance(value, str):  # encoded twice
        value = loads(value.strip() or "{}")
    if not isinstance(value, dict | None):
        raise ValueError("it is another kind of value")
    arguments: dict[str, Any] = storable_json(value or {})
    return arguments
