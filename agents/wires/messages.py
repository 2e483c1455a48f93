"""Anthropic messages."""

from typing import Any

import orjson

from agents.events import Emit
from agents.transcript import ToolCall
from agents.wires.draft import Draft, DraftCall, Ending
from agents.wires.errors import Fault
from agents.wires.history import Content, Step
from agents.wires.jsontext import canonical
from agents.wires.prompt import Prompt
from agents.wires.quirks import Quirks
from agents.wires.schemas import Schema
from agents.wires.toolset import Toolset
from agents.wires.types import Failure, Usage

PATH = "/messages"
MIN_THINKING_BUDGET = 1024
_BUDGETS = {"minimal": MIN_THINKING_BUDGET, "low": 2048, "medium": 6000}
_CACHE = {"cache_control": {"type": "ephemeral"}}
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "overflow",
    "refusal": "filtered",
}

Block = dict[str, Any]


def write(prompt: Prompt) -> dict[str, Any]:
    quirks = prompt.quirks
    marker = _CACHE if quirks.cache_markers else {}
    messages: list[dict[str, Any]] = [{"role": "user", "content": _user_blocks(prompt.history.opening)}]
    for step in prompt.history.steps:
        results: list[Block] = [
            {"type": "tool_result", "tool_use_id": call.id, "content": call.result, "is_error": call.is_error}
            for call in step.calls
        ]
        messages.append({"role": "assistant", "content": _assistant_blocks(step)})
        messages.append({"role": "user", "content": results + _user_blocks(step.then)})
    # One marker reads what the previous request cached, and one writes for the next.
    for message in messages[::2][-2:]:
        message["content"][-1].update(marker)
    cap = prompt.output_cap or quirks.default_output_tokens
    cap = min(cap, quirks.output_ceiling or cap)
    body: dict[str, Any] = {"model": prompt.model, "max_tokens": cap, "messages": messages, "stream": True}
    if prompt.system.strip():
        body["system"] = [{"type": "text", "text": prompt.system, **marker}]
    if prompt.toolset.tools:
        body["tools"] = prompt.toolset.definitions(_tool, quirks.typed_schemas)
    body.update(_thinking(prompt, cap))
    if prompt.temperature is not None and "thinking" not in body:
        body["temperature"] = prompt.temperature
    return body


def _thinking(prompt: Prompt, cap: int) -> dict[str, Any]:
    effort = prompt.effort
    if not effort:
        return {}
    if prompt.quirks.adaptive_thinking:
        if effort in ("none", "minimal"):  # these models refuse to have thinking turned off
            return {"output_config": {"effort": "low"}}
        return {
            "thinking": {"type": "adaptive", "display": "summarized"},
            "output_config": {"effort": effort},
        }
    budget = min(_BUDGETS.get(effort, cap), cap * 3 // 4)
    # With a budget, a tool loop that is under way must have begun with thinking.
    steps = prompt.history.steps
    begun = next((i for i in range(len(steps), 0, -1) if not steps[i - 1].calls), 0)
    if effort == "none" or budget < MIN_THINKING_BUDGET or (steps[begun:] and not steps[begun].replay):
        return {}
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _tool(name: str, description: str, parameters: Schema) -> dict[str, Any]:
    return {"name": name, "description": description, "input_schema": parameters}


def _user_blocks(content: Content) -> list[Block]:
    return [
        {"type": "text", "text": part["text"]}
        if part["type"] == "text"
        else {
            "type": "image",
            "source": {"type": "base64", "media_type": part["media_type"], "data": part["data"]},
        }
        for part in content
    ]


def _assistant_blocks(step: Step) -> list[Block]:
    calls: list[Block] = [
        {
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": orjson.Fragment(canonical(call.arguments)),
        }
        for call in step.calls
    ]
    blocks = step.replay.get("blocks", [])
    if blocks and sum(block["type"] == "tool_use" for block in blocks) == len(calls):
        return [calls.pop(0) if block["type"] == "tool_use" else block for block in blocks]
    return [{"type": "text", "text": step.text}, *calls] if step.text else calls


class Reader(Draft):
    def __init__(self, emit: Emit, quirks: Quirks, toolset: Toolset) -> None:
        super().__init__(emit, quirks, toolset)
        self._blocks: dict[int, Block] = {}
        self._pieces: dict[int, list[str]] = {}
        self._counts: dict[str, int] = {}

    def read(self, events: list[Any]) -> None:
        for event in events:
            kind = event.get("type")
            if kind == "content_block_delta":
                delta, index = event["delta"], event["index"]
                if piece := delta.get("text"):
                    self.new_text.append(piece)
                elif piece := delta.get("thinking"):
                    self.new_thinking.append(piece)
                elif signature := delta.get("signature"):
                    self._blocks[index]["signature"] = (
                        self._blocks[index].get("signature") or ""
                    ) + signature
                self._pieces[index].append(piece or delta.get("partial_json") or "")
            elif kind == "content_block_start":
                self._start(event["index"], event["content_block"])
            elif kind == "message_start":
                self._count(event["message"].get("usage"))
            elif kind == "message_delta":
                self._count(event.get("usage"))
                self._end(event["delta"].get("stop_reason"))
            elif kind == "message_stop":
                self.closed = True
            elif kind == "error" or event.get("error"):
                raise Fault(event)

    def read_whole(self, body: dict[str, Any]) -> None:
        if not isinstance(body.get("content"), list):
            raise Fault(body)
        for index, block in enumerate(body["content"]):
            self._start(index, block)
        self._count(body.get("usage"))
        self._end(body.get("stop_reason") or "end_turn")

    def replay(self, calls: list[ToolCall]) -> dict[str, Any]:
        blocks: list[Block] = []
        for index, block in self._blocks.items():
            kind, text = block["type"], "".join(self._pieces[index])
            if kind == "thinking":
                blocks.append({"type": kind, "thinking": text, "signature": block.get("signature") or ""})
            elif kind == "redacted_thinking":
                blocks.append(block)
            elif kind == "text" and text.strip():
                blocks.append({"type": kind, "text": text})
            elif kind == "tool_use":
                blocks.append({"type": kind})  # the call's place; the transcript holds the rest
        thinks = any(block["type"].endswith("thinking") for block in blocks)
        return {"blocks": blocks} if thinks and not blocks[-1]["type"].endswith("thinking") else {}

    def _start(self, index: int, block: Block) -> None:
        if block["type"] == "text" and any(known["type"] == "text" for known in self._blocks.values()):
            self.new_text.append("\n\n")
        self._blocks[index] = block
        self._pieces[index] = [block.get("text") or block.get("thinking") or ""]
        if block["type"] in ("text", "thinking"):
            (self.new_text if block["type"] == "text" else self.new_thinking).extend(self._pieces[index])
        elif block["type"] == "tool_use":
            self.calls.append(
                DraftCall(block.get("id") or "", block["name"], self._pieces[index], block.get("input"))
            )

    def _end(self, reason: str | None) -> None:
        if reason == "schema_enforcement_failed":
            raise Fault(f"The provider ended the answer with {reason}.", kind=Failure.SERVER)
        if reason:
            self.ending = _ENDINGS.get(reason, "stop")
        for call in self.calls:
            if not any(call.pieces):  # the arguments came whole, in the opening block
                call.add(call.extra)

    def _count(self, usage: dict[str, Any] | None) -> None:
        self._counts.update({name: count for name, count in (usage or {}).items() if count})
        read = self._counts.get("cache_read_input_tokens", 0)
        written = self._counts.get("cache_creation_input_tokens", 0)
        self.usage = Usage(
            input_tokens=self._counts.get("input_tokens", 0) + read + written,
            output_tokens=self._counts.get("output_tokens", 0),
            cached_tokens=read,
            cache_write_tokens=written,
        )
