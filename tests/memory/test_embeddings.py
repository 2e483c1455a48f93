from datetime import timedelta
from uuid import UUID

import pytest
from aiohttp import web
from django.utils import timezone

from agents.models import Budget, ModelCall, Process
from memory import background
from memory.models import Memory, MemorySettings, Passage
from memory.search import backlog
from tests.memory.helpers import collection, found, sent, store, upload, use
from tests.support.emulator import ModelEmulator
from tests.support.factories import ChatModelFactory, ProviderFactory
from tests.support.waiting import eventually
from tools import runtime

MEANINGS = [("coffee", "espresso", "咖啡"), ("car", "vehicle"), ("dog", "puppy")]


class Embedder(ModelEmulator):
    """Gives texts that share a meaning the same direction."""

    def __init__(self):
        super().__init__()
        self.inputs, self.status = [], 200

    async def _handle(self, http):
        body = await http.json()
        assert (http.path, http.headers["authorization"]) == ("/v1/embeddings", f"Bearer {self.key}")
        assert set(body) == {"model", "input", "encoding_format"} and all(body["input"])
        self.inputs += body["input"]
        if (status := 400 if any("poison" in text for text in body["input"]) else self.status) != 200:
            return web.json_response({"error": {"message": "No."}}, status=status)
        padding = [0.01] * (10 if body["model"] == "wide" else 1)
        rows = [
            {"index": n, "embedding": [float(any(w in text for w in words)) for words in MEANINGS] + padding}
            for n, text in enumerate(body["input"])
        ]
        return web.json_response({"data": rows[::-1], "usage": {"prompt_tokens": 3}})


@pytest.fixture
def embedder(site):
    with Embedder() as running:
        provider = ProviderFactory(base_url=running.url, api_key=running.key)
        running.fields = {"embedding_provider": provider, "embedding_model": "narrow"}
        yield running


def embedded(model):
    background.wake(background.EMBEDDING)
    eventually(lambda: not model.objects.filter(embedded_with="").exists())


def test_search_goes_by_meaning_and_falls_back_to_words(site, li, wang, model, embedder):
    store(li, "I drink espresso", at="2026-01-01T00:00:00Z")
    store(li, "poison", at="2026-02-01T00:00:00Z")
    store(li, "My puppy is Rex", at="2026-03-01T00:00:00Z")
    store(wang, "coffee")
    assert found(li, "咖啡") == []
    settings = MemorySettings.objects.create(agent=site.agent, **embedder.fields)
    embedded(Memory)
    assert found(li, "咖啡") == ["I drink espresso"]
    li.chat().ask("dog")
    assert "Rex" in sent(model) and "espresso" not in sent(model)
    assert ModelCall.objects.filter(purpose="embedding", person=li.person).count() == 2

    settings.embedding_model = "wide"
    settings.save()
    embedded(Memory)
    assert found(li, "咖啡") == ["I drink espresso"]
    embedder.status = 500
    store(li, "I sold the car")
    assert found(li, "car") == ["I sold the car"]


def test_an_agent_sends_no_query_to_a_provider_that_is_not_its_own(site, admin, li, model, embedder):
    collection(site, "fleet", **embedder.fields)
    upload(admin, "fleet", "rules.txt", b"Wash the vehicle weekly.")
    embedded(Passage)
    assert "Wash" in use(li.chat(), model, "knowledge_search", query="wash")
    assert embedder.inputs == ["Wash the vehicle weekly."]
    MemorySettings.objects.create(agent=site.agent, **embedder.fields)
    assert "Wash" in use(li.chat(), model, "knowledge_search", query="car")


def test_embeddings_are_priced_and_stop_at_a_budget(site, li, wang, embedder):
    Budget.objects.create(amount=3, each_person=True)
    shared = Budget.objects.create(amount=6, agent=site.agent)
    MemorySettings.objects.create(agent=site.agent, **embedder.fields)
    assert "/narrow" in next(backlog.statuses()).text
    ChatModelFactory(provider=embedder.fields["embedding_provider"], name="narrow", input_price=1_000_000)
    assert not list(backlog.statuses())
    store(li, "I drink espresso")
    embedded(Memory)
    assert found(li, "coffee") == ["I drink espresso"]
    assert list(ModelCall.objects.order_by("pk").values_list("person", "cost")) == [
        (None, 3),
        (li.person.pk, 3),
    ]

    store(li, "My puppy is Rex")
    assert not runtime.wait_for(backlog.step())
    assert embedder.inputs == ["I drink espresso", "coffee"]
    shared.delete()
    embedded(Memory)
    assert (found(li, "dog"), found(li, "espresso")[0]) == ([], "I drink espresso")
    found(wang, "car")
    assert set(embedder.inputs[2:]) == {"My puppy is Rex", "car"}


def test_only_one_worker_embeds(site, li, embedder):
    until = timezone.now() + timedelta(hours=1)
    other = Process.objects.create(pk=UUID(int=1), pid=1, roles="worker", expires_at=until)
    MemorySettings.objects.create(agent=site.agent, **embedder.fields)
    store(li, "I drink espresso")
    assert not runtime.wait_for(backlog.step()) and embedder.inputs == []
    other.delete()
    embedded(Memory)
    assert embedder.inputs == ["I drink espresso"]
