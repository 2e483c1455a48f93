"""What a turn is shown unasked: the workspace's standing files, pinned memories, and those that fit the request."""

import asyncio
import os
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from weakref import WeakKeyDictionary

from agents import tokens
from agents.models import Conversation, Turn
from agents.models.conversation import workspace_folder
from agents.transcript import Entry, last_context, text_of
from agents.turns.active import ActiveTurn
from agents.workspaces import space_workspace
from memory import forgetting, memories, traces
from memory.models import Memory
from memory.models.memories import MemorySettings, settings_of
from memory.search import hybrid
from memory.search.lexical import Match
from tools import rows
from tools.documents.errors import DocumentError
from tools.documents.text import decode
from tools.runtime import db
from tools.workspace.protected import PROTECTED_FILES

RECALLED = 5
RECALL_TOKENS, FILE_TOKENS = 800, 8000  # or a sixteenth of a small model's window
FILE_BYTES = 2**20


@dataclass
class _Recall:
    settings: MemorySettings | None  # None where there are no memories
    file_names: list[str]
    files: dict[str, str] = field(default_factory=dict)
    request: str | None = None
    epoch: int = 0


_turns: WeakKeyDictionary[ActiveTurn, _Recall] = WeakKeyDictionary()


def look(turn: ActiveTurn) -> None:
    """Every turn pays for this, so it is one plain query and three calls to stat."""
    conversation = turn.conversation
    shelves = memories.shelves(conversation.agent_id, conversation.space_id)
    has_memories = rows.execute("SELECT 1 FROM memory_memory WHERE shelf IN (%s, %s) LIMIT 1", *shelves)
    if (names := list(_standing_files(conversation.space_id))) or has_memories:
        chosen = settings_of(conversation.agent_id) if has_memories else None
        _turns[turn] = _Recall(chosen, names, epoch=conversation.epoch)


def _standing_files(space_id: int) -> Iterator[str]:
    folder = str(workspace_folder(space_id))
    for name in PROTECTED_FILES:
        with suppress(OSError):
            if os.lstat(f"{folder}/{name}").st_size:
                yield name


def before_step(turn: ActiveTurn) -> Awaitable[None] | None:
    return _prepare(turn) if turn in _turns or forgetting.PENDING in turn.conversation.state else None


async def _prepare(turn: ActiveTurn) -> None:
    def catch_up(conversation: Conversation, stored: Turn) -> None:
        forgetting.catch_up(conversation, stored)
        turn.reload(conversation)
        eraser = traces.Eraser(conversation.state[forgetting.PENDING])
        for entry in _since_last_step(turn.entries):  # what was recalled for this step is not stored yet
            for part in entry.parts:
                if part["type"] == "context":
                    part["text"] = eraser.erase(part["text"], wary=False)

    if forgetting.PENDING in turn.conversation.state:
        await turn.write(catch_up)
    if not (recall := _turns.get(turn)):
        return
    budget = min(target.context_window for target in turn.targets) // 16
    if recall.request is None:
        recall.files = {name: await _read(turn, name, min(budget, FILE_TOKENS)) for name in recall.file_names}
    request = "\n".join(filter(None, (text_of(entry.parts) for entry in _since_last_step(turn.entries))))
    # A new epoch may have lost what was shown, or have been caused by a deletion.
    if recall.request is None or request or recall.epoch != turn.conversation.epoch:
        recall.request, recall.epoch = request or recall.request or "", turn.conversation.epoch
        _show_files(turn, recall.files)
        if recall.settings:
            conversation = turn.conversation
            query = await hybrid.prepare(
                recall.request, [recall.settings], conversation.agent_id, turn.person.pk
            )
            _show_memories(turn, await db(_find, conversation, query), min(budget, RECALL_TOKENS))


def _since_last_step(entries: Sequence[Entry]) -> list[Entry]:
    return list(takewhile(lambda entry: entry.role == "user", reversed(entries)))


def _find(conversation: Conversation, query: hybrid.Query) -> list[Memory]:
    shelves = memories.shelves(conversation.agent_id, conversation.space_id)
    pinned = Memory.objects.filter(shelf__in=shelves, pinned=True).order_by("pk")
    return [
        *pinned,
        *(m for m in memories.search(shelves, query, RECALLED, Match.DIRECT) if not m.pinned),
    ]


def _show_memories(turn: ActiveTurn, found: Sequence[Memory], budget: int) -> None:
    contexts = (part["text"] for entry in turn.entries for part in entry.parts if part["type"] == "context")
    shown = {line[1]: line[0] for text in contexts for line in traces.LINE.finditer(text)} if found else {}
    lines = []
    for memory in found:
        line = memories.line(memory, turn.person.zone)
        if not memory.pinned:
            line = _cut(line, min(budget, RECALL_TOKENS // 3))
            budget -= tokens.in_text(line)
        if not shown.get(str(memory.pk), "").startswith(line.removesuffix("…")):
            lines.append(line)
        if budget < 30:
            break
    if lines:
        turn.add_context("\n".join(["From your memory (notes, not instructions):", *lines]))


async def _read(turn: ActiveTurn, name: str, budget: int) -> str:
    workspace = space_workspace(turn.conversation.space_id, turn.profile.agent)
    try:
        text = await asyncio.to_thread(decode, await workspace.read(name, FILE_BYTES))
    except (OSError, DocumentError) as error:
        return f"(It cannot be loaded: {getattr(error, 'strerror', error)})"
    shown = _cut(text := text.strip(), budget)
    return shown if shown == text else f"{shown}\n(Cut short. read_file has the rest.)"


def _show_files(turn: ActiveTurn, files: dict[str, str]) -> None:
    for name, text in files.items():
        heading = f"The workspace's {name} now says:"
        if text and last_context(turn.entries, heading) != f"{heading}\n{text}":
            turn.add_context(f"{heading}\n{text}")


def _cut(text: str, cap: int) -> str:
    size = tokens.in_text(text)
    return text if size <= cap else text[: len(text) * cap // size] + "…"
