"""Who may read which collections, and the tool that searches them."""

from dataclasses import dataclass

from agents.models import Space
from agents.models.people import current_person
from agents.profile import profile_of
from memory.models import Collection, Edition, Passage
from memory.models.memories import settings_of
from memory.search import hybrid
from memory.search.lexical import Match
from tools import configuration
from tools.base import Context, Risk, tool
from tools.runtime import db

FOUND = 6


@configuration.cached
def collections_of(agent_id: int) -> list[Collection]:
    found = Collection.objects.filter(agents=agent_id)
    return list(found.select_related("embedding_provider").prefetch_related("groups"))


@dataclass(frozen=True)
class Reach:
    collections: list[Collection]
    embedded: list[Collection]  # those whose embedding provider may be sent this agent's queries


def reach(agent_id: int, person_id: int, *, in_group: bool) -> Reach:
    group_ids = frozenset() if in_group else current_person(person_id).group_ids
    readable = [
        collection
        for collection in collections_of(agent_id)
        if collection.everyone or any(group.pk in group_ids for group in collection.groups.all())
    ]
    providers = {model.provider_id for model in profile_of(agent_id).models.values()}
    trusted = {*providers, settings_of(agent_id).embedding_provider_id}
    return Reach(readable, [c for c in readable if c.embedding_provider_id in trusted])


def search(collections: list[Collection], query: hybrid.Query) -> list[Passage]:
    shelves = [collection.shelf for collection in collections]
    # A long list, because an edition that is coming or going takes places on it.
    ids = hybrid.rank(Passage, shelves, query, 100, Match.WORDS)
    current = Passage.objects.filter(edition__state=Edition.State.READY, edition__document__isnull=False)
    live = set(current.filter(pk__in=ids).values_list("pk", flat=True))
    return hybrid.in_order(
        current.select_related("edition__document"), [pk for pk in ids if pk in live][:FOUND]
    )


@tool(risk=Risk.LOW, read_only=True, everyday=True, gives_links=True)
async def knowledge_search(context: Context, query: str) -> str:
    """Search the company's documents by keywords. Cite the document and page that you use."""

    def allowed() -> Reach:
        in_group = Space.objects.filter(pk=context.space_id, chat__isnull=False).exists()
        return reach(context.agent_id, context.person_id, in_group=in_group)

    open_to_them = await db(allowed)
    prepared = await hybrid.prepare(query, open_to_them.embedded, context.agent_id, context.person_id)
    found = await db(search, open_to_them.collections, prepared)
    cited = [f"[{', '.join(filter(None, (str(p.edition.document), p.place)))}]\n{p.text}" for p in found]
    return "\n\n".join(cited) or "Nothing was found."
