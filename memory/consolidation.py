"""Draws lasting facts and a dated summary from a conversation that was compacted or has gone idle."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import pydantic
from django.core.exceptions import ValidationError
from django.db.models import F, Q
from django.utils import timezone
lazy import json_repair

from agents import model_calls, prompts
from agents.conversations import locked
from agents.errors import Refused
from agents.models import Conversation, Message, Role
from agents.profile import profile_of
from agents.wires.types import Failure, ModelError
from memory import background, history, memories, traces
from memory.models import Excerpt, Forgotten, Memory, Progress
from memory.models.memories import settings_of
from memory.search.hybrid import Query
from memory.search.lexical import Match
from tools import words
from tools.runtime import db
from tools.text import storable

log = logging.getLogger(__name__)

IDLE, OLDEST = timedelta(minutes=30), timedelta(days=7)
RETRY, MAX_ATTEMPTS = timedelta(minutes=10), 5
MAX_BYTES, MESSAGE_CHARACTERS, MAX_FACTS = 60_000, 1500, 20


class Fact(pydantic.BaseModel):
    text: str
    sources: list[int] | int | None = pydantic.Field(None, alias="from")
    corrects: int | None = None


class Findings(pydantic.BaseModel):
    summary: str
    facts: list[Fact] | None = None


@dataclass(frozen=True)
class Stretch:
    """The messages of one model call."""

    conversation: Conversation
    messages: list[Message]
    end: int
    known: dict[int, Memory]
    prompt: str  # empty if there is nothing to ask
    last_forgotten: int


def request(conversation: Conversation) -> None:
    if conversation.kind == Conversation.Kind.CHAT:
        Progress.objects.get_or_create(conversation=conversation)
        Progress.objects.filter(conversation=conversation, due_at=None).update(due_at=timezone.now())
        background.wake(background.CONSOLIDATING)


def _claim() -> Progress | None:
    due = Progress.objects.filter(due_at__lte=timezone.now()).order_by("due_at")
    if progress := background.claim(due):
        return progress
    idle = Conversation.objects.filter(
        Q(progress=None) | Q(progress__consolidated__lt=F("length"), progress__due_at=None),
        updated_at__range=(timezone.now() - OLDEST, timezone.now() - IDLE),
        kind=Conversation.Kind.CHAT,
        length__gt=0,
    )
    if conversation := next(iter(idle[:1]), None):
        Progress.objects.update_or_create(
            conversation=conversation, defaults={"due_at": timezone.now() - IDLE}
        )
        return background.claim(due)
    return None


async def step() -> bool:
    if not (progress := await db(_claim)):
        return False
    try:
        while await db(history.index_some, progress.pk):
            pass
        stretch = await db(_stretch, progress)
        findings = None
        if stretch.prompt:
            findings = _read(await model_calls.ask(stretch.conversation, stretch.prompt, "consolidation"))
        await db(_store, progress, stretch, findings)
    except Refused:  # a budget or a deletion has to pass first, however long it takes: that is no failure
        waiting = {"due_at": timezone.now() + RETRY, "attempts": progress.attempts - 1}
        await db(Progress.objects.filter(pk=progress.pk).update, process=None, **waiting)
    except (ModelError, pydantic.ValidationError) as error:
        cause = "the answer was not the JSON asked for" if isinstance(error, ValueError) else error
        log.warning("Consolidating conversation %s failed: %s", progress.pk, cause)
        too_long = isinstance(error, ModelError) and error.kind == Failure.OVERFLOW
        later = timezone.now() + RETRY * (0 if too_long else 2**progress.attempts)
        await db(Progress.objects.filter(pk=progress.pk).update, process=None, due_at=later)
    return True


def _read(answer: str) -> Findings:
    return Findings.model_validate(json_repair.loads(answer[max(answer.find("{"), 0) :]))


def _last_forgotten(conversation: Conversation) -> int:
    ours = Forgotten.objects.filter(
        Q(space=conversation.space_id) | Q(space=None, agent=conversation.agent_id)
    )
    if ours.filter(traces__isnull=False).exists():
        raise Refused("a deleted memory is still being erased")
    return ours.order_by("pk").values_list("pk", flat=True).last() or 0


def _stretch(progress: Progress) -> Stretch:
    conversation = Conversation.objects.select_related("space", "person").get(pk=progress.pk)
    profile, person, last_forgotten = (
        profile_of(conversation.agent_id),
        conversation.person,
        _last_forgotten(conversation),
    )
    if (
        progress.attempts > MAX_ATTEMPTS
        or not settings_of(conversation.agent_id).consolidate
        or not profile.admits(person)
    ):
        return Stretch(conversation, [], conversation.length, {}, "", last_forgotten)
    budget = min(MAX_BYTES, *(target.context_window for target in profile.targets))  # a third of the window
    budget >>= progress.attempts - 1  # the window may be smaller than stated
    unread = history.spoken(conversation).filter(
        position__range=(progress.consolidated + 1, conversation.length)
    )
    messages, lines, end, room = list[Message](), list[str](), conversation.length, budget
    for message in unread.iterator(100):
        if room <= 0:
            end = (message.position or 0) - 1
            break
        if text := " ".join(history.words_of(message)[:MESSAGE_CHARACTERS].split()):
            messages.append(message)
            speaker = person.get_full_name() if message.role == Role.USER else "Assistant"
            lines.append(f"[{len(messages)}] {speaker}: {text}")
            room -= len(lines[-1].encode())
    if not (requests := [history.words_of(m) for m in messages if m.role == Role.USER]):
        return Stretch(conversation, [], end, {}, "", last_forgotten)
    known = _related(conversation, requests, budget // 2, person.zone)
    prompt = prompts.render(
        "consolidate",
        person=person.get_full_name(),
        group=conversation.space.chat_id,
        date=f"{messages[-1].created_at.astimezone(person.zone):%a %Y-%m-%d}",
        known=[memories.line(memory, person.zone) for memory in known.values()],
        messages=lines,
    )
    return Stretch(conversation, messages, end, known, prompt, last_forgotten)


def _related(conversation: Conversation, requests: Sequence[str], room: int, zone: Any) -> dict[int, Memory]:
    """The memories that new facts could repeat or correct."""
    shelves = memories.shelves(conversation.agent_id, conversation.space_id)
    step = len(requests) // 10 + 1
    queries = [Query(" ".join(requests[start : start + step])) for start in range(0, len(requests), step)]
    found = [memory for query in queries for memory in memories.search(shelves, query, 4, Match.DIRECT)]
    known = {}
    for memory in [*found, *Memory.objects.filter(shelf=shelves[0]).order_by("-position")[:20]]:
        size = len(memories.line(memory, zone).encode())
        if memory.pk not in known and size <= room:
            known[memory.pk], room = memory, room - size
    return known


def _store(progress: Progress, stretch: Stretch, findings: Findings | None) -> None:
    with locked(progress.pk) as conversation, background.held(progress) as progress:
        # After a deletion meanwhile, the model has read what it must not keep: the stretch is asked again.
        if _last_forgotten(conversation) == stretch.last_forgotten:
            if findings:
                _keep(stretch, findings)
            progress.consolidated, progress.attempts = stretch.end, 0
            if stretch.end >= stretch.conversation.length:
                progress.due_at = None
        progress.process = None
        progress.save()


def _keep(stretch: Stretch, findings: Findings) -> None:
    conversation = stretch.conversation
    requests = [message for message in stretch.messages if message.role == Role.USER]
    tombstones = [
        (forgotten.at, set(digests))
        for forgotten in Forgotten.objects.filter(space=conversation.space_id)
        for digests in forgotten.digests
    ]
    terms_said = {message: words.key_terms(history.words_of(message)) for message in requests}

    def stated_in(text: str) -> list[Message]:
        terms = words.key_terms(text)
        return [message for message, said in terms_said.items() if terms and traces.covers(said, terms, 0.4)]

    def is_forgotten(text: str) -> bool:
        """Unless the person has said it again since."""
        digests = set(traces.digests(words.terms(text)))
        deleted = [at for at, statement in tombstones if traces.covers(digests, statement)]
        return bool(deleted) and not any(message.created_at > max(deleted) for message in stated_in(text))

    for fact in (findings.facts or [])[:MAX_FACTS]:
        if not is_forgotten(fact.text):
            numbers = fact.sources if isinstance(fact.sources, list) else [fact.sources]
            cited = [
                m for number, m in enumerate(stretch.messages, 1) if number in numbers and m in terms_said
            ]
            _remember(stretch, fact, cited or stated_in(fact.text))
    summary = storable(findings.summary)[:2000]
    for sentence in filter(is_forgotten, traces.sentences(summary)):
        summary = summary.replace(sentence, "")
    if summary.strip():
        history.add(conversation, [Excerpt(text=summary.strip(), at=stretch.messages[-1].created_at)])


def _remember(stretch: Stretch, fact: Fact, sources: Sequence[Message]) -> None:
    conversation = stretch.conversation
    shelves = memories.shelves(conversation.agent_id, conversation.space_id)
    terms = set(words.terms(fact.text))
    alike = memories.search(shelves, Query(fact.text), 5, Match.DIRECT)
    if any(terms == set(words.terms(memory.text)) for memory in alike):
        return
    memory = Memory(agent_id=conversation.agent_id, space_id=conversation.space_id)
    if old := stretch.known.get(fact.corrects or 0):
        # Pinned and shared memories change only with a person's consent, and their own edit is the newer.
        open_to_change = Memory.objects.filter(space=conversation.space_id, pinned=False, text=old.text)
        memory = open_to_change.filter(pk=old.pk).first() or memory
    said = sources[-1] if sources else stretch.messages[-1]
    try:
        memories.save(
            memory, text=fact.text, at=said.created_at, sources=[*memory.sources, *(m.pk for m in sources)]
        )
    except ValidationError:
        log.info("Consolidation proposed a memory that is empty or too long")
