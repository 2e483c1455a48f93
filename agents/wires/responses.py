"""OpenAI Responses, with nothing stored at the provider."""

from typing import Any

from agents.events import Emit
from agents.transcript import ToolCall
from agents.wires.draft import Draft, DraftCall
from agents.wires.errors import Fault
from agents.wires.history import AnsweredCall, Content, Step, data_url, only_text
from agents.wires.jsontext import canonical
from agents.wires.prompt import Prompt
from agents.wires.quirks import Quirks
from agents.wires.schemas import Schema
from agents.wires.toolset import Toolset
from agents.wires.types import Usage

PATH = "/responses"
MIN_OUTPUT_TOKENS = 16


def write(prompt: Prompt) -> dict[str, Any]:
    quirks = prompt.quirks
    items = [_user(prompt.history.opening)]
    for step in prompt.history.steps:
        items += _output_items(step)
        items += [{"type": "function_call_output", "call_id": c.id, "output": c.result} for c in step.calls]
        if step.then:
            items.append(_user(step.then))
    body: dict[str, Any] = {"model": prompt.model, "input": items, "stream": True, "store": False}
    if prompt.system:
        body["instructions"] = prompt.system
    if quirks.encrypted_reasoning:
        body["include"] = ["reasoning.encrypted_content"]
    if prompt.toolset.tools:
        body["tools"] = prompt.toolset.definitions(_tool, quirks.typed_schemas)
    if prompt.temperature is not None:
        body["temperature"] = prompt.temperature
    if prompt.output_cap:
        body["max_output_tokens"] = max(prompt.output_cap, MIN_OUTPUT_TOKENS)
    if prompt.effort:
        body["reasoning"] = {"effort": prompt.effort}
        if quirks.reasoning_summary and prompt.effort != "none":
            body["reasoning"]["summary"] = "auto"
    return body


def _tool(name: str, description: str, parameters: Schema) -> dict[str, Any]:
    # Strict mode would make every optional argument required.
    return {
        "type": "function",
        "name": name,
        "description": description,
        "parameters": parameters,
        "strict": False,
    }


def _user(content: Content) -> dict[str, Any]:
    parts = only_text(content) or [
        {"type": "input_text", "text": part["text"]}
        if part["type"] == "text"
        else {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
        for part in content
    ]
    return {"role": "user", "content": parts}


def _output_items(step: Step) -> list[dict[str, Any]]:
    items = step.replay.get("items", [])
    if items and sum(item["type"] == "function_call" for item in items) == len(step.calls):
        calls = iter(step.calls)
        return [_call(next(calls), item) if item["type"] == "function_call" else item for item in items]
    said = [{"type": "message", "role": "assistant", "content": step.text}] if step.text else []
    return [*said, *(_call(call, {}) for call in step.calls)]


def _call(call: AnsweredCall, original: dict[str, Any]) -> dict[str, Any]:
    arguments = original.get("arguments") or canonical(call.arguments).decode()
    return {
        **original,
        "type": "function_call",
        "call_id": call.id,
        "name": call.name,
        "arguments": arguments,
    }


class Reader(Draft):
    def __init__(self, emit: Emit, quirks: Quirks, toolset: Toolset) -> None:
        super().__init__(emit, quirks, toolset)
        self._items: list[dict[str, Any]] = []
        self._unfinished_calls: dict[Any, dict[str, Any]] = {}
        self._has_text = self._has_thinking = False

    def read(self, events: list[Any]) -> None:
        for event in events:
            kind = event.get("type")
            if kind == "response.output_text.delta" or kind == "response.refusal.delta":
                self._has_text = True
                self.new_text.append(event["delta"])
            elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
                self._has_thinking = True
                self.new_thinking.append(event["delta"])
            elif kind == "response.reasoning_summary_part.added" and self._has_thinking:
                self.new_thinking.append("\n\n")
            elif kind == "response.output_item.added":
                if event["item"]["type"] == "function_call":
                    self._unfinished_calls[event.get("output_index")] = event["item"]
                elif event["item"]["type"] == "message" and self._has_text:
                    self.new_text.append("\n\n")
            elif kind == "response.output_item.done":
                self._unfinished_calls.pop(event.get("output_index"), None)
                self._items.append(event["item"])
            elif kind in ("response.completed", "response.incomplete", "response.failed"):
                self.read_whole(event["response"])
            elif kind == "error" or event.get("error"):
                raise Fault(event)

    def read_whole(self, body: dict[str, Any]) -> None:
        if (
            body.get("error")
            or body.get("status") == "failed"
            or not body.keys() & {"output", "status", "usage"}
        ):
            raise Fault(body.get("error") or body)
        if not self._items or self._unfinished_calls:
            self._items = body.get("output") or [*self._items, *self._unfinished_calls.values()]
        for item in self._items:
            if item["type"] == "function_call":
                self.calls.append(DraftCall(item.get("call_id") or "", item.get("name") or ""))
                self.calls[-1].add(item.get("arguments"))
            elif item["type"] == "message" and not self._has_text:
                self.new_text += [part.get("text") or part.get("refusal") or "" for part in item["content"]]
            elif item["type"] == "reasoning" and not self._has_thinking:
                self.new_thinking += [part["text"] for part in item.get("summary") or ()]
        reason = (body.get("incomplete_details") or {}).get("reason")
        cut = reason or body.get("status") == "incomplete"
        self.ending = "filtered" if reason == "content_filter" else "length" if cut else "stop"
        self.closed = True
        usage = body.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        self.usage = Usage(
            input_tokens=usage.get("input_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
            cached_tokens=details.get("cached_tokens") or 0,
            cache_write_tokens=details.get("cache_write_tokens") or 0,
        )

    def replay(self, calls: list[ToolCall]) -> dict[str, Any]:
        reasoning = [item for item in self._items if item["type"] == "reasoning"]
        # Reasoning that comes back as a bare id is looked up at the provider, which stored nothing.
        whole = all(item.get("encrypted_content") or item.get("content") for item in reasoning)
        needed = reasoning or any(item.get("phase") for item in self._items)
        sound = not self.truncated and not any("error" in call for call in calls)
        return {"items": self._items} if needed and whole and sound else {}
