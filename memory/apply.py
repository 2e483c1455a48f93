from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agents.models import Agent
from memory import memories
from memory.models import Collection, Memory, MemorySettings
from tools.apply import Entry, Section, as_list, problem, related

EMBEDDING = ("embedding_provider", "embedding_model")


class Collections(Section[Collection]):
    name = "collections"
    model = Collection
    fields = ("agents", "everyone", "groups", *EMBEDDING)


class Settings(Section[MemorySettings]):
    name = "memory_settings"
    model = MemorySettings
    key = "agent"
    fields = ("consolidate", *EMBEDDING)

    def find(self, entry: Entry) -> MemorySettings:
        agent = related("agent", Agent, entry.get("agent"))
        return self.rows().filter(agent=agent).first() or MemorySettings(agent=agent)


class SharedMemories(Section[Memory]):
    name = "shared_memories"
    model = Memory
    key = "text"
    fields = ("agent", "pinned")
    extra = ("tags",)

    def rows(self) -> QuerySet[Memory]:
        return super().rows().filter(space=None)

    def find(self, entry: Entry) -> Memory:
        if not isinstance(text := entry.get("text"), str):
            raise problem("text", _("Expected text. Put the value in quotes."))
        lookup = {"agent": related("agent", Agent, entry.get("agent")), "text": text.strip()}
        return self.rows().filter(**lookup).first() or Memory(**lookup)

    def apply(self, row: Memory, entry: Entry) -> None:
        self.check_keys(entry)
        self.assign(row, entry)
        row.clean_fields(exclude=[field.name for field in Memory._meta.fields if field.name != "pinned"])
        memories.save(row, tags=[str(tag) for tag in as_list("tags", entry.get("tags", row.tags))])

    def dump(self, row: Memory, *, secrets: bool = False) -> Entry:
        return super().dump(row) | ({"tags": row.tags} if row.tags else {})
