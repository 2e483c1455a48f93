"""Mozi inside the test process: real Daphne, Celery worker and turns, on the database that the test sees."""

import asyncio
import threading

from django.conf import settings

from agents.models import Token
from mozi_site.server.process import start_worker
from tests.support.client import User
from tests.support.factories import AgentFactory, BotFactory, ChatModelFactory, PersonFactory, ProviderFactory
from tools import runtime
lazy from mozi_site.server.web import WebServer


def serve():
    """Start Daphne and the worker for the rest of the session."""
    ready = threading.Event()
    web = WebServer("127.0.0.1", 0, ready.set)
    runtime.adopt(web.loop)
    threading.Thread(target=web.run, daemon=True).start()
    assert ready.wait(30)
    start_worker()
    return web


async def fall_silent(web):
    """End what a test has left in flight, or it would write while the tables are emptied."""
    for protocol in list(web.connections):
        if hasattr(protocol, "dropConnection"):  # a socket; requests are left to finish
            protocol.dropConnection(abort=True)
    for task in runtime._background:
        task.cancel()
    requests = [details.get("application_instance") for details in web.connections.values()]
    if unfinished := [task for task in (*requests, *runtime._background) if task]:
        await asyncio.wait(unfinished, timeout=5)
    all_free = threading.Barrier(settings.DATABASE_THREADS, timeout=60)
    await asyncio.gather(*(runtime.db(all_free.wait) for _ in range(all_free.parties)))


class Site:
    """Has the agent and WebChat bot `mozi`, on the model lab/big of the emulator."""

    def __init__(self, url, model):
        self.url, self.model, self.users = url, model, []
        self.provider = ProviderFactory(name="lab", base_url=model.url, api_key=model.key)
        self.agent = AgentFactory(name="mozi", model=ChatModelFactory(provider=self.provider))
        self.bot = BotFactory(name="mozi", agent=self.agent)

    def user(self, username, **fields):
        person = PersonFactory(username=username, **fields)
        self.users.append(User(self.url, Token(person=person).issue(), person))
        return self.users[-1]

    def change_agent(self, **fields):
        vars(self.agent).update(fields)
        self.agent.save()

    def allow(self, *tools):
        for tool in tools:
            self.agent.toolrule_set.create(tool=tool, decision="allow")
