"""Chat completions, in each vendor's dialect."""

import re
import secrets

from tests.support.emulator.rules import check_tools, is_json_object, sign
from tests.support.emulator.steps import Token, require, tokens

NEEDS_REASONING = {"deepseek", "moonshot", "xiaomi"}
REFUSES_REASONING = {"groq", "mistral", "cerebras"}
SENDS_DETAILS = {"openrouter", "minimax"}
SWITCHES = {
    "thinking": {"deepseek", "ark", "zhipu", "moonshot", "xiaomi"},
    "enable_thinking": {"dashscope", "modelscope"},
    "reasoning": {"openrouter"},
    "reasoning_split": {"minimax"},
}


def check(request, dialect):
    body = request.body
    require(body.get("tools") != [], "[] is too short - 'tools'")
    check_tools(
        [(t["function"]["name"], t["function"]["parameters"]) for t in body.get("tools", ())], dialect
    )
    _check_parameters(body, dialect)
    messages = body["messages"]
    if not any(message["role"] == "user" for message in messages):
        require(dialect != "ollama", "no user query found in messages", status=500)
        require(False, "messages 参数非法。请检查文档。", code="1214")
    unanswered, seen, previous = set(), set(), ""
    for message in messages:
        role = message["role"]
        require(role != "developer" or dialect in ("", "openai"), "unknown variant `developer`")
        listed = isinstance(message.get("content"), list)
        require(not listed or dialect != "deepseek", "invalid type: sequence, expected a string")
        require(
            (dialect, previous, role) != ("mistral", "tool", "user"),
            "Unexpected role 'user' after role 'tool'",
        )
        previous = role
        if role == "tool":
            orphan = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'"
            require(message["tool_call_id"] in unanswered, orphan)
            unanswered.remove(message["tool_call_id"])
            continue
        require(not unanswered, "An assistant message with 'tool_calls' must be followed by tool messages")
        require(message.get("content") or message.get("tool_calls"), f"the {role} message must not be empty")
        if role == "assistant":
            _check_reasoning(message, body["model"], dialect)
        for call in message.get("tool_calls", ()):
            pattern = r"[A-Za-z0-9]{9}" if dialect == "mistral" else r".{1,40}"
            require(re.fullmatch(pattern, call["id"]), f"Invalid tool call id {call['id']!r}")
            require(call["id"] not in seen, f"Duplicate tool call id {call['id']!r}")
            require(re.fullmatch(r"[\w-]{1,64}", call["function"]["name"], re.ASCII), "Invalid function name")
            require(
                is_json_object(call["function"]["arguments"]), "function.arguments must be in JSON format"
            )
            seen.add(call["id"])
            unanswered.add(call["id"])
    require(not unanswered, "An assistant message with 'tool_calls' must be followed by tool messages")


def _check_parameters(body, dialect):
    model = body["model"]
    for field, vendors in SWITCHES.items():
        require(
            field not in body or not dialect or dialect in vendors, f"Unrecognized request argument: {field}"
        )
    if dialect in ("deepseek", "zhipu", "moonshot", "together", "nvidia"):
        require("max_completion_tokens" not in body, "Unrecognized request argument: max_completion_tokens")
    if dialect == "moonshot":
        require(body.get("temperature", 1) == 1, "invalid temperature: only 1 is allowed for this model")
        require(not {"thinking", "reasoning_effort"} <= body.keys(), "cannot specify both")
    if dialect == "ark":
        cap = body.get("max_completion_tokens", 0)
        require(
            cap <= 32768, f"integer above maximum value, expected a value <= 32768, but got {cap} instead"
        )
    if dialect == "openai":
        require(
            "max_tokens" not in body, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        )
        require("temperature" not in body, "Unsupported parameter: 'temperature'")
        require(
            not model.endswith(("-pro", "-codex")), "This model is only supported in v1/responses", status=404
        )
        reasons = body.get("reasoning_effort", "none" if model == "gpt-5.4" else "medium") != "none"
        require(
            not (reasons and "tools" in body),
            f"Function tools with reasoning_effort are not supported for {model}",
        )


def _check_reasoning(message, model, dialect):
    calls = message.get("tool_calls")
    if dialect in NEEDS_REASONING and calls:
        require(
            "reasoning_content" in message,
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )
    if dialect in REFUSES_REASONING:
        for field in ("reasoning_content", "reasoning"):
            require(field not in message, f"property '{field}' is unsupported")
    for detail in message.get("reasoning_details", ()):
        require(
            detail.get("signature") == sign(model, detail["text"]), "Invalid signature in reasoning details"
        )
    if dialect == "gemini" and calls:
        signature = calls[0].get("extra_content", {}).get("google", {}).get("thought_signature")
        require(signature, "Function call is missing a thought_signature in functionCall parts.")
        valid = (sign(model, calls[0]["function"]["name"]), "skip_thought_signature_validator")
        require(signature in valid, "Corrupted thought signature.")


def error(message, status, code, dialect):
    body = {"error": {"message": message, "type": "server_error" if status >= 500 else "error", "code": code}}
    return [body] if dialect == "gemini" else body


def stream(say, request, dialect):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": request.model}

    def chunk(delta, finish=None, **more):
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish, **more}]}

    yield chunk({"role": "assistant", "content": ""})
    if dialect == "openrouter":
        yield b": OPENROUTER PROCESSING\n\n"
    for delta in _thinking(say.thinking, request, dialect) if say.thinking else ():
        yield Token(chunk(delta))
    for token in tokens(say.text):
        yield Token(chunk({"content": token}))
    for position, call in enumerate(say.calls):
        for piece in _call(call, position, request.model, dialect):
            yield Token(chunk({"tool_calls": [piece]}))
    if say.ending in ("unfinished", "dropped"):
        return
    stop = "tool_calls" if say.calls and dialect != "gemini" else "stop"
    finish = {"stop": stop, "filtered": "content_filter"}.get(say.ending, say.ending)
    usage = {"prompt_tokens": say.prompt_tokens(request), "completion_tokens": say.output_tokens}
    if dialect == "deepseek":
        usage["prompt_cache_hit_tokens"] = say.cached_tokens
    elif dialect in ("moonshot", "stepfun"):
        usage["cached_tokens"] = say.cached_tokens
    else:
        usage["prompt_tokens_details"] = {"cached_tokens": say.cached_tokens}
    yield chunk(None, finish, usage=usage) if dialect == "moonshot" else chunk({}, finish)
    if dialect != "moonshot" and request.body.get("stream_options", {}).get("include_usage"):
        yield {**head, "choices": [], "usage": usage}
    yield b"data: [DONE]\n\n"


def _thinking(text, request, dialect):
    if dialect == "minimax" and not request.body.get("reasoning_split"):
        return [{"content": piece} for piece in ("<think>", *tokens(text), "</think>\n\n")]
    if dialect == "mistral":
        return [
            {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": t}]}]}
            for t in tokens(text)
        ]
    if dialect in SENDS_DETAILS:
        detail = {"type": "reasoning.text", "index": 0}
        deltas = [{"reasoning_details": [{**detail, "text": token}]} for token in tokens(text)]
        if dialect == "openrouter":
            deltas = [{**delta, "reasoning": delta["reasoning_details"][0]["text"]} for delta in deltas]
        return [*deltas, {"reasoning_details": [{**detail, "signature": sign(request.model, text)}]}]
    fields = {"groq": ["reasoning"], "ollama": ["reasoning"], "stepfun": ["reasoning", "reasoning_content"]}
    return [dict.fromkeys(fields.get(dialect, ["reasoning_content"]), token) for token in tokens(text)]


def _call(call, position, model, dialect):
    call_id = call.id or ("call_shared" if dialect == "zhipu" else f"call_{position}")
    whole = {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": call.json}}
    if dialect == "gemini":
        signature = {"extra_content": {"google": {"thought_signature": sign(model, call.name)}}}
        return [{**whole, "id": ""}, signature] if position == 0 else [{**whole, "id": ""}]
    if dialect == "ollama":
        return [{**whole, "index": 0, "id": call.id or f"call_{secrets.token_hex(4)}"}]
    opening = {**whole, "index": position, "function": {"name": call.name, "arguments": ""}}
    blank = {"id": ""} if dialect == "dashscope" else {}
    return [opening, *({"index": position, **blank, "function": {"arguments": p}} for p in call.pieces)]
