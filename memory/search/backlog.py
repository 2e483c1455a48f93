"""Embeds, in the background, the rows that have no vector yet. Until then they are found by their words."""

import logging
from collections.abc import Iterator, Sequence

from django.urls import reverse
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.models import Budget, Process
from agents.turns.lease import PROCESS_ID
from agents.wires.types import Failure, ModelError
from memory.models import Collection, MemorySettings
from memory.models.base import Embeds, Searchable
from memory.search import embeddings, vectors
from tools import configuration
from tools.runtime import db
from tools.status import Status

log = logging.getLogger(__name__)

SECONDS = 60
SHORT_CHARACTERS = 400  # fits the 512 tokens of the smallest models, in Chinese too
_ABOUT_THE_TEXT = (Failure.OVERFLOW, Failure.REJECTED, Failure.FILTERED)


@configuration.cached
def _sources() -> list[Embeds]:
    return [
        source
        for model in (MemorySettings, Collection)
        for source in model.objects.exclude(embedding_provider=None).select_related("embedding_provider")
    ]


def statuses() -> Iterator[Status]:
    unpriced = {
        f"{source.embedding_provider}/{source.embedding_model}"
        for source in _sources()
        if embeddings.price_of(source.embedding_provider_id, source.embedding_model) is None
    }
    if unpriced and Budget.objects.exists():
        words = _(
            "Budgets cannot count %(models)s: add it under Models with its input price, 0 if it is free."
        )
        link = reverse("admin:agents_chatmodel_changelist")
        yield Status(_("Embeddings"), words % {"models": ", ".join(sorted(unpriced))}, "warning", link)


def _is_left_to_another() -> bool:
    """One worker embeds, or each would pay for the same rows."""
    first = Process.alive().filter(roles__contains="worker").order_by("pk").first()
    return first is not None and first.pk != PROCESS_ID


def _batches() -> list[tuple[Embeds, list[Searchable]]]:
    if not _sources() or _is_left_to_another():
        return []
    return [
        (source, batch)
        for source in _sources()
        for rows in source.searchables()
        if (batch := list(rows.filter(embedded_with="")[: embeddings.BATCH]))
    ]


def _store(source: Embeds, rows: Sequence[Searchable], found: Sequence[Sequence[float] | None]) -> None:
    if any(now == source and now.embedder == source.embedder for now in _sources()):
        vectors.store(rows, found, source.embedder)


async def _embed(source: Embeds, texts: Sequence[str]) -> Sequence[Sequence[float] | None]:
    agent_id = getattr(source, "agent_id", None)
    try:
        return await embeddings.embed(source, texts, SECONDS, agent_id)
    except ModelError as error:
        if error.kind not in _ABOUT_THE_TEXT:
            raise
    # If the model takes other text, one that it refuses must not hold up the rest for ever.
    await embeddings.embed(source, ["test"], SECONDS, agent_id)
    found: list[Sequence[float] | None] = []
    for text in texts:
        try:
            found += await embeddings.embed(source, [text[:SHORT_CHARACTERS]], SECONDS, agent_id)
        except ModelError as error:
            if error.kind not in _ABOUT_THE_TEXT:
                raise
            found.append(None)
    return found


async def step() -> bool:
    advanced = False
    for source, rows in await db(_batches):
        try:
            await db(_store, source, rows, await _embed(source, [row.text for row in rows]))
            advanced = True
        except (ModelError, Refused) as error:
            log.warning("Embedding failed, and will be tried again: %s", error)
    return advanced
