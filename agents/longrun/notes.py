"""Working notes. They are kept beside the history, so that they outlive compaction and interruption."""

from collections.abc import Mapping, Sequence
from typing import Any

from agents import tokens
from agents.conversations import set_state
from agents.transcript import Entry
from agents.turns.active import ActiveTurn
from agents.turns.calls import turn_of
from tools.base import Context, Risk, ToolError, tool
from tools.text import storable

NOTES = "notes"
MAX_TOKENS = 2000
PROMPT = "On a task of many steps, keep notes with update_notes(aim, finished, left, learned)."
_HEADINGS = ("aim", "finished", "left", "learned")


def _written(sections: Mapping[str, Any]) -> str:
    texts = ((heading, sections.get(heading) or "") for heading in _HEADINGS)
    lines = (
        (heading, "; ".join(map(str, text)) if isinstance(text, list) else text) for heading, text in texts
    )
    return storable("\n".join(f"{heading.title()}: {text}" for heading, text in lines if text))


Section = str | list[str]


@tool(risk=Risk.LOW, read_only=True)
async def update_notes(
    context: Context, aim: Section = "", finished: Section = "", left: Section = "", learned: Section = ""
) -> str:
    """Replace your working notes on a long task, after each part that you finish. You keep them when older
    messages are summarised or the work is interrupted. With no arguments, clears them."""
    turn = turn_of(context)
    text = _written({"aim": aim, "finished": finished, "left": left, "learned": learned})
    cap = min(MAX_TOKENS, turn.targets[0].context_window // 10)
    if (size := tokens.in_text(text)) > cap:
        raise ToolError(
            f"Not saved: the notes take about {size} tokens, and the limit is {cap}. Shorten them."
        )
    await turn.write(lambda conversation, _turn: _save(turn, conversation.pk, text))
    return "Saved." if text else "Cleared."


def _save(turn: ActiveTurn, conversation_id: Any, text: str) -> None:
    turn.conversation = set_state(conversation_id, NOTES, text or None)


def show_if_out_of_sight(turn: ActiveTurn) -> None:
    if (notes := turn.conversation.state.get(NOTES)) and not _in_sight(notes, turn.entries):
        turn.add_context(f"Your working notes. Do not redo what is finished.\n{notes}")


def _in_sight(notes: str, entries: Sequence[Entry]) -> bool:
    return any(
        (part["type"] == "context" and part["text"].endswith(f"finished.\n{notes}\n</context>"))
        or (
            part["type"] == "tool_call"
            and part["name"] == update_notes.name
            and _written(part["arguments"]) == notes
        )
        for entry in reversed(entries)
        for part in entry.parts
    )
