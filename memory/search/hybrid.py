"""The one search: by words, and also by meaning where there is an embedding model."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django.db.models import QuerySet

from agents.errors import Refused
from agents.wires.types import ModelError
from memory.models.base import Embeds, Searchable
from memory.search import embeddings, lexical, vectors
from memory.search.lexical import Match

log = logging.getLogger(__name__)

QUERY_SECONDS = 3
NEAREST = 30
LEAST_COSINE = 0.3
FUSION = 10  # reciprocal rank fusion's constant: small, so that a first place on either list counts


@dataclass(frozen=True)
class Query:
    text: str
    vectors: Mapping[str, Sequence[float]] = field(default_factory=dict)  # by embedder


async def prepare(text: str, sources: Iterable[Embeds], agent_id: int, person_id: int) -> Query:
    """Embed a query. When a model fails or a budget is used up, the search goes by words alone."""
    found = {}
    for embedder, source in {source.embedder: source for source in sources}.items():
        if embedder and text.strip():
            try:
                [found[embedder]] = await embeddings.embed(source, [text], QUERY_SECONDS, agent_id, person_id)
            except (ModelError, Refused) as error:
                log.warning("Searching without embeddings: %s", error)
    return Query(text, found)


def rank(
    model: type[Searchable], shelves: Sequence[str], query: Query, limit: int, match: Match = Match.NEARBY
) -> list[int]:
    """The ids of the best rows on these shelves."""
    rankings = [lexical.rank(model._meta.db_table, shelves, query.text, limit, match)]
    for embedder, vector in query.vectors.items():
        near = vectors.nearest(
            model.objects.filter(shelf__in=shelves, embedded_with=embedder), vector, NEAREST
        )
        rankings.append([pk for pk, cosine in near.items() if cosine >= LEAST_COSINE])
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for place, pk in enumerate(ranking):
            scores[pk] += 1 / (FUSION + place)
    return sorted(scores, key=scores.__getitem__, reverse=True)[:limit]


def in_order[S: Searchable](rows: QuerySet[S], ids: Sequence[int]) -> list[S]:
    found = rows.in_bulk(ids)
    return [found[pk] for pk in ids if pk in found]
