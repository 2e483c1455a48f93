"""Rarely used tools cost nothing until the model asks for them."""

from agents import keywords
from agents.conversations import set_state
from agents.models import Conversation, Turn
from agents.turns.calls import turn_of
from tools.base import Context, Risk, tool

LOADED = "loaded_tools"
MAX_FOUND = 12
MAX_LOADED = 80  # OpenAI takes at most 128 tools in a request


@tool(risk=Risk.LOW, read_only=True, everyday=True)
async def find_tools(context: Context, query: str) -> str:
    """Load more tools by name or English keywords. Search here before saying that you cannot do something."""
    turn = turn_of(context)
    rules, groups = turn.profile.rules, turn.person.group_ids
    hidden = [t for t in turn.profile.tools.values() if not t.everyday and not rules.denies(t.name, groups)]
    if not (found := keywords.search(hidden, query, lambda t: t.description)[:MAX_FOUND]):
        return "Nothing matched. These can be loaded: " + ", ".join(t.name for t in hidden[:300])

    def load(conversation: Conversation, _turn: Turn) -> None:
        names = dict.fromkeys([*(t.name for t in found), *conversation.state.get(LOADED, ())])
        set_state(conversation.pk, LOADED, list(names)[:MAX_LOADED])

    await turn.write(load)
    return "Loaded, and ready to call: " + ", ".join(t.name for t in found)
