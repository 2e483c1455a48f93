import pytest

from agents.wires import client, plan
from tests.agents.wires.talk import Talk
from tests.support.emulator import ModelEmulator


@pytest.fixture
def provider():
    with ModelEmulator() as emulator:
        yield emulator


@pytest.fixture
async def talk(provider, monkeypatch):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0, 0))
    monkeypatch.setattr(plan, "_lessons", {})
    yield Talk(provider)
    await client.close_clients()


@pytest.fixture(params=["chat", "responses", "anthropic"])
def wire(request, talk):
    talk.use(wire=request.param)
    return request.param
