"""Embeds, in the background, the rows that have no vector yet. Until then they are found by their words."""

import logging
from collections.abc import Sequence

from agents.wires.types import Failure, ModelError
from memory.models import Collection, MemorySettings
from memory.models.base import Embeds, Searchable
from memory.search import embeddings, vectors
from tools import configuration
from tools.runtime import db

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


def _batches() -> list[tuple[Embeds, list[Searchable]]]:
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
        except ModelError as error:
            log.warning("Embedding failed, and will be tried again: %s", error)
    return advanced
