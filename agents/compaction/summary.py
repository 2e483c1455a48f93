"""Writing the summary: by the agent's own models, or from excerpts when they cannot."""

from collections.abc import Iterator, Sequence

import orjson

from agents import model_calls, prompts, tokens
from agents.models import Conversation, Role
from agents.transcript import Part
from agents.turns.history import Row
from agents.wires.types import Failure, ModelError
from tools.text import storable

MAX_CALLS = 8  # a history far larger than the window is shortened first
MIN_BATCH_TOKENS = 800
_TOOL_TOKENS = 600
_EXCERPT_TOKENS = 50


async def summarise(
    conversation: Conversation, rows: Sequence[Row], cap: int, limit: int, turn_id: int | None
) -> str:
    """The earlier summary, brought up to date with these rows, in calls of about `limit` tokens at most."""
    lines = [line for row in rows for part in row.entry.parts if (line := _line(row.role, part))]
    if not lines and tokens.in_text(conversation.summary) <= cap:
        return conversation.summary
    batch = max(int(limit * 0.8) - cap, MIN_BATCH_TOKENS)
    while True:
        summary = tokens.cut_text(conversation.summary, max(cap, batch // 2))
        try:
            for text in _batches(lines, batch):
                prompt = prompts.render("summary", summary=summary, messages=text, words=cap // 2)
                answer = await model_calls.ask(conversation, prompt, "summary", turn_id=turn_id)
                if not answer:
                    raise ModelError(Failure.EMPTY, conversation.model or "The model", "")
                summary = tokens.cut_text(storable(answer), cap)
        except ModelError as error:
            if error.kind != Failure.OVERFLOW or batch == MIN_BATCH_TOKENS:
                raise
            batch = max(min(batch, tokens.in_text(text)) // 2, MIN_BATCH_TOKENS)
        else:
            return summary


def excerpts(summary: str, rows: Sequence[Row], cap: int) -> str:
    """The earlier summary, then the start of each message. It needs no model."""
    lines = (_line(row.role, part) for row in rows for part in row.entry.parts if part["type"] != "context")
    recent = "\n".join(" ".join(tokens.cut_text(line, _EXCERPT_TOKENS).split()) for line in lines if line)
    each = tokens.fair_cap([tokens.in_text(summary), tokens.in_text(recent)], cap)
    return f"{tokens.cut_text(summary, each)}\n{tokens.cut_text(recent, each)}".strip()


def _line(role: str, part: Part) -> str:
    # Added context is left out: whatever supplied it does so again, and a deleted memory must not live on here.
    if part["type"] == "context" and role == Role.USER:
        return tokens.cut_text(part["text"], _TOOL_TOKENS)
    if part["type"] == "text":
        return f"{'Assistant' if role == Role.ASSISTANT else 'User'}: {part['text']}"
    if part["type"] == "tool_call":
        arguments = orjson.dumps(part["arguments"]).decode()
        return f"Called {part['name']}: {tokens.cut_text(arguments, _TOOL_TOKENS)}"
    if part["type"] == "tool_result":
        return f"{'Failed' if part['is_error'] else 'Result'}: {tokens.cut_text(part['text'], _TOOL_TOKENS)}"
    return f"Attached: {part['name']}" if part["type"] == "file" else ""


def _batches(lines: Sequence[str], size: int) -> Iterator[str]:
    total = int(size * MAX_CALLS * 0.75)
    each = min(max(tokens.fair_cap([tokens.in_text(line) for line in lines], total), _EXCERPT_TOKENS), size)
    batch: list[str] = []
    used = 0
    for line in tokens.cut_text("\n".join(tokens.cut_text(line, each) for line in lines), total).split("\n"):
        if batch and used + tokens.in_text(line) > size:
            yield "\n".join(batch)
            batch, used = [], 0
        batch.append(line)
        used += tokens.in_text(line) + 1
    yield "\n".join(batch)
