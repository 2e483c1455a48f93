"""Tells the model which board is in use. That varies, so it goes in the history and not the system prompt."""

from agents import prompts
from agents.conversations import set_state
from agents.models import Conversation, Turn
from agents.transcript import last_context
from agents.turns.active import ActiveTurn
from boards import access
from tools.runtime import db

_OPENING = "Board in use:"


async def brief(turn: ActiveTurn) -> None:
    connection, note = await db(_note, turn)

    def follow_root(conversation: Conversation, _turn: Turn) -> None:
        turn.conversation = set_state(conversation.pk, access.STATE, connection)

    if connection and access.STATE not in turn.conversation.state:
        await turn.write(follow_root)  # offered_tools cannot look up a subagent's root
    last = last_context(turn.entries, _OPENING)
    if (connection or last) and note != last:
        turn.add_context(note)


def _note(turn: ActiveTurn) -> tuple[dict[str, object], str]:
    connection = access.connection_of(turn.conversation)
    device = access.devices().get(connection.get("id", 0))
    board = device.board if device and device.admits(turn.person) else None
    return connection, prompts.render("board", board=board, connection=connection)
