"""OpenAI chat completions, as the many compatible servers speak it."""

from itertools import pairwise
from typing import Any

from agents.events import Emit
from agents.transcript import ToolCall
from agents.wires.draft import Draft, DraftCall, Ending
from agents.wires.errors import Fault
from agents.wires.history import Content, Step, data_url, only_text
from agents.wires.jsontext import canonical
from agents.wires.prompt import Prompt
from agents.wires.quirks import Quirks
from agents.wires.schemas import Schema
from agents.wires.toolset import Toolset
from agents.wires.types import Failure, Usage

PATH = "/chat/completions"
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_ENDINGS: dict[str, Ending] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "overflow",
    "model_context_window_exceeded": "overflow",
    "content_filter": "filtered",
    "sensitive": "filtered",
    "safety": "filtered",
}
_BROKEN_ENDINGS = ("error", "abort", "insufficient_system_resource", "malformed_function_call")


def write(prompt: Prompt) -> dict[str, Any]:
    quirks = prompt.quirks
    messages: list[dict[str, Any]] = []
    if prompt.system:
        messages.append({"role": quirks.system_role, "content": prompt.system})
    messages.append(_user(prompt.history.opening))
    for step in prompt.history.steps:
        messages.append(_assistant(step, quirks))
        messages += [{"role": "tool", "tool_call_id": call.id, "content": call.result} for call in step.calls]
        if step.then:
            if step.calls and quirks.assistant_after_tools:
                messages.append(_assistant(Step("(Results received.)"), quirks))
            messages.append(_user(step.then))
    if quirks.explicit_cache and quirks.cache_markers:
        _mark_for_caching(messages)
    body: dict[str, Any] = {"model": prompt.model, "messages": messages, "stream": True}
    if quirks.stream_usage:
        body["stream_options"] = {"include_usage": True}
    if prompt.toolset.tools:
        body["tools"] = prompt.toolset.definitions(_tool, quirks.typed_schemas)
    if prompt.temperature is not None:
        body["temperature"] = prompt.temperature
    if prompt.output_cap:
        body[quirks.output_cap_field] = prompt.output_cap
    if quirks.reasoning_split:
        body["reasoning_split"] = True
    effort = "none" if prompt.toolset.tools and not quirks.reasoning_with_tools else prompt.effort
    if effort:
        body[quirks.thinking_switch] = {
            "reasoning_effort": effort,
            "reasoning": {"effort": effort},
            "thinking": {"type": "disabled" if effort == "none" else "enabled"},
            "enable_thinking": effort != "none",
        }[quirks.thinking_switch]
    return body


def _mark_for_caching(messages: list[dict[str, Any]]) -> None:
    """The system prompt, the end of the previous request, which is read, and the end of this one."""
    ends = [before for before, after in pairwise(messages) if after["role"] == "assistant"][-1:]
    system = [message for message in messages[:1] if message["role"] != "user"]
    for message in (*system, *ends, messages[-1]):
        content = message["content"]
        *parts, last = content if isinstance(content, list) else [{"type": "text", "text": content}]
        message["content"] = [*parts, {**last, "cache_control": {"type": "ephemeral"}}]


def _tool(name: str, description: str, parameters: Schema) -> dict[str, Any]:
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def _user(content: Content) -> dict[str, Any]:
    parts = only_text(content) or [
        part if part["type"] == "text" else {"type": "image_url", "image_url": {"url": data_url(part)}}
        for part in content
    ]
    return {"role": "user", "content": parts}


def _assistant(step: Step, quirks: Quirks) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": step.text or None}
    if quirks.reasoning_replay != "never":
        if "details" in step.replay:
            message["reasoning_details"] = step.replay["details"]
        elif "field" in step.replay:
            message[step.replay["field"]] = step.thinking
        if quirks.reasoning_replay == "always":
            message.setdefault("reasoning_content", "")
    if step.calls:
        message["tool_calls"] = calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": canonical(call.arguments).decode()},
            }
            for call in step.calls
        ]
        extras = step.replay.get("extras") or ([_UNSIGNED] if quirks.thought_signatures else [])
        for call, extra in zip(calls, extras, strict=False):
            if extra:
                call["extra_content"] = extra
    return message


class Reader(Draft):
    reads_markup = True

    def __init__(self, emit: Emit, quirks: Quirks, toolset: Toolset) -> None:
        super().__init__(emit, quirks, toolset)
        self._by_index: dict[int | None, DraftCall] = {}
        self._early_extra: Any = None
        self._reasoning_field = ""
        self._details: list[dict[str, Any]] = []

    def read(self, events: list[Any]) -> None:
        add_text = self.new_text.append
        for event in events:
            if event.get("error") or ("base_resp" in event and (event["base_resp"] or {}).get("status_code")):
                raise Fault(event)
            if event.get("usage"):
                self._read_usage(event["usage"])
            if not (choices := event.get("choices")):
                continue
            choice = choices[0]
            if delta := choice.get("delta"):
                content = delta.get("content")
                if type(content) is str and len(delta) == 1:
                    add_text(content)
                else:
                    self._read_delta(delta)
            if choice.get("usage"):
                self._read_usage(choice["usage"])
            if choice.get("finish_reason"):
                self._read_ending(choice)

    def read_whole(self, body: dict[str, Any]) -> None:
        if not body.get("choices"):
            raise Fault(body)
        choice = body["choices"][0]
        for index, call in enumerate(choice["message"].get("tool_calls") or ()):
            call["index"] = index
        whole = {**choice, "delta": choice["message"], "finish_reason": choice.get("finish_reason") or "stop"}
        self.read([{**body, "choices": [whole]}])

    def replay(self, calls: list[ToolCall]) -> dict[str, Any]:
        extras = [call.extra for call in self.calls]
        kept = {"field": self._reasoning_field, "details": self._details, "extras": any(extras) and extras}
        return {name: value for name, value in kept.items() if value}

    def _read_ending(self, choice: dict[str, Any]) -> None:
        reason = choice["finish_reason"].lower()
        if choice.get("error"):
            raise Fault(choice["error"])
        if any(broken in reason for broken in _BROKEN_ENDINGS):
            raise Fault(f"The provider ended the answer with {reason}.", kind=Failure.SERVER)
        if not self.ending or self.ending == "stop":
            self.ending = _ENDINGS.get(reason.partition(":")[0], "stop")

    def _read_usage(self, usage: dict[str, Any]) -> None:
        details = usage.get("prompt_tokens_details") or {}
        cached = (
            details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
        )
        self.usage = Usage(
            input_tokens=usage.get("prompt_tokens") or 0,
            output_tokens=usage.get("completion_tokens") or 0,
            cached_tokens=cached or 0,
            cache_write_tokens=details.get("cache_write_tokens") or 0,
        )

    def _read_delta(self, delta: dict[str, Any]) -> None:
        field = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
        reasoning = delta.get(field)
        if reasoning and isinstance(reasoning, str):
            self._reasoning_field = field
            self.new_thinking.append(reasoning)
        for detail in delta.get("reasoning_details") or ():
            self._merge_detail(detail)
            if not reasoning:
                self.new_thinking.append(detail.get("text") or detail.get("summary") or "")
        content = delta.get("content") or delta.get("refusal")
        if isinstance(content, str):
            self.new_text.append(content)
        elif content:
            for part in content:
                self.new_text.append(part.get("text") or "")
                self.new_thinking += [piece.get("text") or "" for piece in part.get("thinking") or ()]
        for piece in delta.get("tool_calls") or ():
            self._read_call(piece)
        if delta.get("extra_content"):
            self._read_call({"extra_content": delta["extra_content"]})

    def _merge_detail(self, detail: dict[str, Any]) -> None:
        last = self._details[-1] if self._details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if key and last.get("type") == detail["type"] and last.get("index") == detail.get("index"):
            joined = (last.get(key) or "") + (detail.get(key) or "")
            last.update({name: value for name, value in detail.items() if value}, **{key: joined})
        else:
            self._details.append(detail)

    def _read_call(self, piece: dict[str, Any]) -> None:
        function = piece.get("function") or {}
        index, call_id, name = piece.get("index"), piece.get("id") or "", function.get("name") or ""
        arguments, extra = function.get("arguments"), piece.get("extra_content")
        if not (call_id or name or arguments):  # a signature on its own, before or after its call
            if signed := self._by_index.get(index) or next(iter(self.calls), None):
                signed.extra = signed.extra or extra
            else:
                self._early_extra = extra
            return
        call = self._by_index.get(index)
        if call is None or _begins_another(call, call_id, name, arguments):
            call = self._by_index[index] = self._by_index[None] = DraftCall(extra=self._early_extra)
            self._early_extra = None
            self.calls.append(call)
        call.id, call.name, call.extra = call.id or call_id, call.name or name, extra or call.extra
        call.add(arguments)


def _begins_another(call: DraftCall, call_id: str, name: str, arguments: Any) -> bool:
    """Servers repeat ids and indexes across calls, and names and ids within one."""
    if not name or not call.name:
        return False
    if name != call.name or (call_id and call.id and call_id != call.id):
        return True
    opens = isinstance(arguments, dict) or (arguments or "").lstrip().startswith("{")
    return opens and "".join(call.pieces[-2:]).rstrip().endswith("}")
