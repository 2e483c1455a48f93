"""OpenAI Responses."""

import re
import secrets

from tests.support.emulator.chat import error
from tests.support.emulator.rules import check_tools, sign
from tests.support.emulator.steps import Token, require, tokens

__all__ = ["check", "error", "stream"]


def check(request, dialect):
    body = request.body
    check_tools([(tool["name"], tool["parameters"]) for tool in body.get("tools", ())], dialect)
    for field in ("messages", "max_tokens", "max_completion_tokens", "reasoning_effort", "stream_options"):
        require(field not in body, f"Unknown parameter: '{field}'.")
    require(
        body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': integer below minimum value."
    )
    require(
        not re.match("gpt-[5-9]", body["model"]) or "temperature" not in body,
        "Unsupported parameter: 'temperature'",
    )
    items = body["input"]
    require(any(item.get("role") == "user" for item in items), "Input must hold a user message.")
    unanswered, seen = set(), set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind = item.get("type", "message")
        if kind == "reasoning":
            missing = f"Item with id '{item['id']}' not found. Items are not persisted when `store` is false."
            require(item.get("encrypted_content"), missing, status=404)
            require(
                item["encrypted_content"] == sign(body["model"], item["id"]),
                "The encrypted content could not be verified.",
                code="invalid_encrypted_content",
            )
            require(
                following.get("id"),
                "Item of type 'reasoning' was provided without its required following item.",
            )
        elif kind == "function_call":
            require(
                re.fullmatch(r".{1,64}", item["call_id"]) and item["call_id"] not in seen, "Invalid call_id"
            )
            require(re.fullmatch(r"[\w-]{1,64}", item["name"], re.ASCII), "Invalid function name")
            seen.add(item["call_id"])
            unanswered.add(item["call_id"])
        elif kind == "function_call_output":
            require(item["call_id"] in unanswered, "No tool call found for function call output.")
            unanswered.remove(item["call_id"])
        else:
            require(item["role"] != "assistant" or "type" in item, "Cannot determine type of 'item'")
            require(item["content"], "A message must not be empty.")
            allowed = (
                {"output_text", "refusal"} if item["role"] == "assistant" else {"input_text", "input_image"}
            )
            parts = item["content"] if isinstance(item["content"], list) else []
            require({part["type"] for part in parts} <= allowed, f"Supported values are: {sorted(allowed)}")
    require(not unanswered, "No tool output found for function call.")


def stream(say, request, dialect):
    yield {"type": "response.created", "response": {"id": "resp_1", "status": "in_progress", "output": []}}
    output = []
    for item, delta_type, pieces in _items(say, request):
        place = {"output_index": len(output)}
        opening = {name: value for name, value in item.items() if name in ("type", "id", "name", "call_id")}
        yield {"type": "response.output_item.added", **place, "item": opening}
        for piece in pieces:
            yield Token(type=f"response.{delta_type}.delta", **place, item_id=item["id"], delta=piece)
        yield {"type": "response.output_item.done", **place, "item": item}
        output.append({name: value for name, value in item.items() if name != "encrypted_content"})
    if say.ending in ("unfinished", "dropped"):
        return
    reason = {"length": "max_output_tokens", "filtered": "content_filter"}.get(say.ending)
    status = "incomplete" if reason else "completed"
    usage = {
        "input_tokens": say.prompt_tokens(request),
        "output_tokens": say.output_tokens,
        "input_tokens_details": {"cached_tokens": say.cached_tokens},
    }
    details = reason and {"reason": reason}
    response = {
        "status": status,
        "output": output,
        "usage": usage,
        "error": None,
        "incomplete_details": details,
    }
    yield {"type": f"response.{status}", "response": response}


def _items(say, request):
    if say.thinking:
        item = {"type": "reasoning", "id": f"rs_{secrets.token_hex(8)}"}
        item["summary"] = [{"type": "summary_text", "text": say.thinking}]
        if "reasoning.encrypted_content" in request.body.get("include", ()):
            item["encrypted_content"] = sign(request.model, item["id"])
        yield item, "reasoning_summary_text", tokens(say.thinking)
    if say.text:
        item = {
            "type": "message",
            "id": f"msg_{secrets.token_hex(8)}",
            "role": "assistant",
            "status": "completed",
        }
        item["phase"] = "commentary" if say.calls else "final_answer"
        item["content"] = [{"type": "output_text", "text": say.text, "annotations": []}]
        yield item, "output_text", tokens(say.text)
    for call in say.calls:
        item = {"type": "function_call", "id": f"fc_{secrets.token_hex(8)}", "name": call.name}
        item |= {"call_id": call.id or f"call_{secrets.token_hex(12)}", "arguments": call.json}
        yield item, "function_call_arguments", call.pieces
