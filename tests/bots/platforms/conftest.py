import threading
from contextlib import ExitStack

import pytest
from django.core.management import call_command

from bots.connector import service
from bots.models import Bot
from bots.outbox import progress, sender
from bots.platforms import errors
from mozi_site.apply import apply
from tests.support.platforms import EMULATORS
from tests.support.platforms.base import fresh
from tests.support.waiting import eventually


def abilities_of(kind):
    return kind.abilities | ({"credentials"} if kind.wrong_settings else set())


def pytest_generate_tests(metafunc):
    """A test that takes `kind`, or `platform`, runs on every emulator that has the abilities it `needs`."""
    if "kind" in metafunc.fixturenames:
        needs = {ability for mark in metafunc.definition.iter_markers("needs") for ability in mark.args}
        able = [kind for kind in EMULATORS if needs <= abilities_of(kind)]
        metafunc.parametrize("kind", able, ids=[kind.platform for kind in able])


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(sender, "FIRST_RETRY_SECONDS", 0.02)
    monkeypatch.setattr(errors, "RETRY_SECONDS", (0.01, 0.01))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(progress, "PLACEHOLDER_SECONDS", 3600)
    monkeypatch.setattr(service, "LOOK_SECONDS", 0.5)


@pytest.fixture
def hold():
    yield (event := threading.Event())
    event.set()


@pytest.fixture
def emulate():
    """Starts emulators. The test fails if a bot broke one of their rules."""
    started = []
    with ExitStack() as stack:
        yield lambda kind: started.append(stack.enter_context(kind())) or started[-1]
    assert [rule for emulator in started for rule in emulator.violations] == []


@pytest.fixture
def add_bot(emulate, site):
    """Puts the agent on an emulated platform, where li and wang are listed, and waits until it is connected."""

    def add(kind, wait=True, **fields):
        emulator = emulate(kind)
        emulator.site_url, emulator.bot_name = site.url, fresh(f"{kind.platform}-")
        emulator.configure = lambda **changes: apply({"bots": [{"name": emulator.bot_name, **changes}]})
        listed = [emulator.sender_id(name) for name in ("li", "wang")]
        emulator.configure(
            **{"agent": "mozi", "platform": kind.platform, "allow_from": listed} | emulator.settings | fields
        )
        emulator.bot = Bot.objects.get(name=emulator.bot_name)
        if wait:
            emulator.set_up(call_command)
            eventually(lambda: emulator.connected)
        return emulator

    return add


@pytest.fixture
def platform(add_bot, kind):
    return add_bot(kind)
