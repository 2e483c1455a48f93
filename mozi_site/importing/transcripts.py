"""Messages in OpenAI's form or in pi's, as Mozi's transcript."""

import json
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import Any

from django.utils.translation import gettext as _

from agents.transcript import Part, ToolCall, calls_of, result_part, text_of, text_part
from mozi_site.importing.found import Said
from mozi_site.importing.reading import Unusable, moment_of
from tools.text import storable, storable_json


def convert(messages: Iterable[Any], start: datetime, zone: tzinfo) -> tuple[list[Said], Counter[str]]:
    """The transcript, in which each tool call has its result, and a count of what could not be kept."""
    said, lost, at = list[Said](), Counter[str](), start
    open_calls: dict[str, ToolCall] = {}

    def close_calls() -> None:
        for call in open_calls.values():
            said.append(Said("tool", [result_part(call, "No result was recorded.", is_error=True)], at))
        open_calls.clear()

    for message in messages:
        role = message.get("role") if isinstance(message, dict) else None
        if role not in ("user", "assistant", "tool", "toolResult"):
            lost[_("messages of other kinds")] += role != "system"
            continue
        try:
            at = moment_of(message.get("timestamp"), zone) or at
        except Unusable:
            lost[_("times that cannot be read")] += 1
        parts = _parts(message, lost)
        if role in ("user", "assistant"):
            close_calls()
            open_calls.update({call["id"]: call for call in calls_of(parts)})
            said += [Said(role, parts, at)] if parts else []
        elif call := open_calls.pop(_text(message.get("tool_call_id") or message.get("toolCallId")), None):
            said.append(
                Said("tool", [result_part(call, text_of(parts), is_error=bool(message.get("isError")))], at)
            )
        else:
            lost[_("results of unknown tool calls")] += 1
    close_calls()
    return said, +lost


def _parts(message: dict[str, Any], lost: Counter[str]) -> list[Part]:
    content = message.get("content")
    blocks = content if isinstance(content, list) else [content] if content else []
    parts: list[Part] = []
    if thinking := message.get("reasoning_content"):
        parts.append({"type": "thinking", "text": _text(thinking)})
    calls = message.get("tool_calls")
    for block in [*blocks, *(calls if isinstance(calls, list) else ())]:
        match block:
            case str(text) | {"type": "text", "text": str(text)}:
                parts += [text_part(storable(text))] if text.strip() else []
            case {"type": "thinking", "thinking": str(text)}:
                parts.append({"type": "thinking", "text": storable(text)})
            case {"id": str(call_id), "function": dict(call)} | ({"id": str(call_id), "name": _} as call):
                name, arguments = _text(call.get("name")), _arguments(call.get("arguments"))
                parts.append(
                    {"type": "tool_call", "id": _text(call_id), "name": name, "arguments": arguments}
                )
            case _:
                lost[_("pictures and files")] += 1
    return parts


def _arguments(given: Any) -> dict[str, Any]:
    try:
        found = json.loads(given, parse_constant=str) if isinstance(given, str) and given else given or {}
        return dict(storable_json(found if isinstance(found, dict) else {"input": found}))
    except ValueError, RecursionError:
        return {"input": _text(given)}


def _text(value: Any) -> str:
    return storable(str(value or ""))
