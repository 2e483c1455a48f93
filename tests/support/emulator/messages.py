"""Anthropic messages. A thinking signature covers the system prompt, the tools and all earlier messages."""

import re
import secrets

from tests.support.emulator.rules import check_tools, sign
from tests.support.emulator.steps import Token, require, tokens

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def check(request, dialect):
    body, version = request.body, request.headers.get("anthropic-version")
    require(version, "anthropic-version: header is required")
    require(version == "2023-06-01" or dialect in ("", "anthropic"), "unsupported anthropic-version")
    require(
        version == "2023-06-01" or "temperature" not in body, "temperature: Extra inputs are not permitted"
    )
    require(body.get("max_tokens"), "max_tokens: Field required")
    require(
        request.raw.count(b'"cache_control":') <= 4,
        "A maximum of 4 blocks with cache_control may be provided.",
    )
    check_tools([(tool["name"], tool["input_schema"]) for tool in body.get("tools", ())], dialect)
    thinking, messages = body.get("thinking", {}), body["messages"]
    if re.match(r"claude-\w+-5", body["model"]):
        require(
            thinking.get("type", "adaptive") == "adaptive",
            f'"thinking.type.{thinking.get("type")}" is not supported',
        )
    if thinking.get("type") == "enabled":
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "budget_tokens is out of bounds")
    require(messages and messages[0]["role"] == "user", "first message must use the user role")
    require(messages[-1]["role"] == "user", "This model does not support assistant message prefill.")
    unanswered, seen = set(), set()
    for position, message in enumerate(messages):
        content = message["content"]
        require(content, "all messages must have non-empty content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for block in blocks:
            if block["type"] == "tool_result":
                require(
                    block["tool_use_id"] in unanswered, "unexpected tool_use_id found in tool_result blocks"
                )
                unanswered.remove(block["tool_use_id"])
                parts = block["content"] if isinstance(block["content"], list) else []
                require(
                    not block.get("is_error") or all(p["type"] == "text" for p in parts),
                    "all content must be type text if is_error is true",
                )
            else:
                require(
                    not unanswered, "tool_use ids were found without tool_result blocks immediately after"
                )
                _check_block(block, body, position, seen)
        require(not unanswered, "tool_use ids were found without tool_result blocks immediately after")
        unanswered = {block["id"] for block in blocks if block["type"] == "tool_use"}


def _check_block(block, body, position, seen):
    if block["type"] == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    elif block["type"] == "tool_use":
        require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", block["id"]), "tool_use.id: String should match pattern")
        require(block["id"] not in seen, "tool_use ids must be unique")
        require(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
        seen.add(block["id"])
    elif block["type"] == "thinking":
        own, prefix = _signature(body, position, block["thinking"]).split(".")
        require(block["signature"].startswith(own), "Invalid `signature` in `thinking` block")
        require(block["signature"].endswith(prefix), "This block is bound to a different conversation.")


def _signature(body, position, thinking):
    prefix = [body.get("system"), body.get("tools"), body["messages"][:position]]
    return f"{sign(body['model'], thinking)}.{sign(_without_cache_markers(prefix))}"


def _without_cache_markers(value):
    if isinstance(value, dict):
        return {name: _without_cache_markers(item) for name, item in value.items() if name != "cache_control"}
    return [_without_cache_markers(item) for item in value] if isinstance(value, list) else value


def error(message, status, code, dialect):
    return {"type": "error", "error": {"type": ERROR_TYPES.get(status, "api_error"), "message": message}}


def stream(say, request, dialect):
    fresh = say.prompt_tokens(request) - say.cached_tokens
    usage = {"input_tokens": fresh, "cache_read_input_tokens": say.cached_tokens, "output_tokens": 0}
    yield {
        "type": "message_start",
        "message": {"id": "msg_1", "role": "assistant", "content": [], "usage": usage},
    }
    yield {"type": "ping"}
    for index, (block, deltas) in enumerate(_blocks(say, request.body)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield Token(type="content_block_delta", index=index, delta=delta)
        yield {"type": "content_block_stop", "index": index}
    if say.ending in ("unfinished", "dropped"):
        return
    reasons = {"stop": "tool_use" if say.calls else "end_turn", "length": "max_tokens", "filtered": "refusal"}
    delta = {"stop_reason": reasons.get(say.ending, say.ending)}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": say.output_tokens}}
    yield {"type": "message_stop"}


def _blocks(say, body):
    if say.thinking:
        deltas = [{"type": "thinking_delta", "thinking": token} for token in tokens(say.thinking)]
        signature = {
            "type": "signature_delta",
            "signature": _signature(body, len(body["messages"]), say.thinking),
        }
        yield {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signature]
    if say.text:
        yield (
            {"type": "text", "text": ""},
            [{"type": "text_delta", "text": token} for token in tokens(say.text)],
        )
    for call in say.calls:
        block = {"type": "tool_use", "id": call.id or f"toolu_{secrets.token_hex(12)}", "name": call.name}
        yield {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in call.pieces]
