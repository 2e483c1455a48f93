"""/memory: the memories of the space in which it is typed, and no others."""

import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents import attachments, titles
from agents.errors import Refused
from agents.markup import as_text
from agents.models import Conversation
from agents.slash.registry import Command, Invocation
from memory import memories
from memory.models import Memory
from memory.models.memories import memory_shelf
from memory.search.lexical import Match
from tools.runtime import db

SHOWN, SHOWN_CHARACTERS = 30, 200
USAGE = "[search WORDS | add TEXT | edit N TEXT | pin N | unpin N | delete N | export]"


async def run(call: Invocation) -> str:
    conversation = call.conversation
    verb, rest = [*call.arguments.split(None, 1), "", ""][:2]
    own = Memory.objects.filter(space=conversation.space_id)
    try:
        match verb.lower():
            case "" | "list":
                return _listing(await db(list, own.order_by("-pinned", "-pk")[:SHOWN]), await db(own.count))
            case "add":
                new = Memory(agent_id=conversation.agent_id, space_id=conversation.space_id, text=rest)
                return _saved(await db(memories.save, new))
            case "edit":
                memory, text = await db(_named, conversation, rest)
                return _saved(await db(memories.save, memory, text=text))
            case "pin" | "unpin":
                memory, _text = await db(_named, conversation, rest)
                return _saved(await db(memories.save, memory, pinned=verb.lower() == "pin"))
            case "delete" | "forget":
                memory, more = await db(_named, conversation, rest)
                if more:
                    raise Refused(_("Delete one memory at a time, by its number."))
                await memories.forget(own.filter(pk=memory.pk))
                return _("Memory %(number)d is forgotten.") % {"number": memory.pk}
            case "export":
                await attachments.send(conversation.pk, "memories.json", await db(memories.export, own))
                return _("The memories are in the file above.")
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None
    words = rest if verb.lower() == "search" else call.arguments
    query = await memories.query_for(conversation.agent_id, call.person.pk, words)
    shelf = memory_shelf(conversation.agent_id, conversation.space_id)
    found = await db(memories.search, [shelf], query, SHOWN, Match.DIRECT)
    return _listing(found, len(found))


def _named(conversation: Conversation, text: str) -> tuple[Memory, str]:
    named = re.fullmatch(r"#?(\d{1,18})(?:\s+(.*))?", text, re.DOTALL)
    if named and (memory := Memory.objects.filter(space=conversation.space_id, pk=int(named[1])).first()):
        return memory, named[2] or ""
    raise Refused(_("There is no memory with that number here. Send /memory for the list."), 404)


def _saved(memory: Memory) -> str:
    return _("Saved as memory %(number)d.") % {"number": memory.pk}


def _listing(found: list[Memory], count: int) -> str:
    lines = []
    for memory in found:
        plain = as_text(titles.shorten(memory.text, SHOWN_CHARACTERS))
        lines.append(f"- `{memory.pk}` {'📌 ' * memory.pinned}{plain}")
    if count > len(found):
        lines.append("\n" + _("And %(count)d more.") % {"count": count - len(found)})
    return "\n".join(lines or [_("No memories.")]) + f"\n\n`/memory {USAGE}`"


COMMAND = Command("memory", gettext_lazy("See and change what the bot remembers here"), run, "[WORDS]")
