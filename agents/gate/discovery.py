"""Rarely used tools cost nothing until the model asks for them."""

import re
from collections import Counter

from agents.conversations import set_state
from agents.models import Conversation, Turn
from agents.turns.calls import turn_of
from tools.base import Context, Risk, Tool, tool

LOADED = "loaded_tools"
MAX_FOUND = 12
MAX_LOADED = 80  # OpenAI takes at most 128 tools in a request


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[a-z0-9]{2,}|[\u4e00-\u9fff]", text.lower())}


def _best(tools: list[Tool], query: str) -> list[Tool]:
    """Rare words count for more than common ones, and a name for more than a description."""
    wanted = _words(query)
    texts = {t.name: _words(f"{t.name} {t.description}") for t in tools}
    spread = Counter(word for words in texts.values() for word in words & wanted)
    named = set(re.findall(r"[\w.-]+", query))

    def score(t: Tool) -> float:
        in_name = _words(t.name)
        return 10 * (t.name in named) + sum(
            (3 if w in in_name else 1) / spread[w] ** 0.5 for w in texts[t.name] & wanted
        )

    return sorted(filter(score, tools), key=score, reverse=True)[:MAX_FOUND]


@tool(risk=Risk.LOW, read_only=True, everyday=True)
async def find_tools(context: Context, query: str) -> str:
    """Load more tools by name or English keywords. Search here before saying that you cannot do something."""
    turn = turn_of(context)
    rules, groups = turn.profile.rules, turn.person.group_ids
    hidden = [t for t in turn.profile.tools.values() if not t.everyday and not rules.denies(t.name, groups)]
    if not (found := _best(hidden, query)):
        return "Nothing matched. These can be loaded: " + ", ".join(t.name for t in hidden[:300])

    def load(conversation: Conversation, _turn: Turn) -> None:
        names = dict.fromkeys([*(t.name for t in found), *conversation.state.get(LOADED, ())])
        set_state(conversation.pk, LOADED, list(names)[:MAX_LOADED])

    await turn.write(load)
    return "Loaded, and ready to call: " + ", ".join(t.name for t in found)
