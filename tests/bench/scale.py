"""Several workers on PostgreSQL and Redis, and memory over a long run. About a quarter of an hour."""

import asyncio
import resource
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import aiohttp
import psycopg

from tests.bench import turns
from tests.bench.support import model
from tests.bench.support.peers import Mozi
from tests.support.services import Postgres, Redis
from tests.support.waiting import eventually

WINDOW_SECONDS = 100
QUEUE = """
from agents import intake
from agents.models import Person
from bots.webchat.access import open_with
person = Person.objects.get()
for _ in range(2200):
    intake.accept(open_with(person, "mozi").pk, "hi <<slow>>")
"""


@contextmanager
def cluster(model_url):
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), postgres.create_database()
        mozi = Mozi(folder, model_url, DATABASE_URL=url, REDIS_URL=redis.url)
        stack.callback(lambda: [process.kill() for process in mozi.installation.processes])

        def count(condition):
            with psycopg.connect(url) as connection:
                return connection.execute(f"SELECT count(*) FROM agents_turn WHERE {condition}").fetchone()[0]

        yield mozi, postgres, count


def finished_by(workers, model_url):
    with cluster(model_url) as (mozi, _postgres, count):
        mozi.installation.run("shell", "-c", QUEUE)
        end = time.monotonic() + WINDOW_SECONDS
        for _ in range(workers):
            mozi.installation.start("--role", "worker")
        time.sleep(end - time.monotonic())
        return count("state = 'done'")


async def crowded(model_url, report):
    with cluster(model_url) as (mozi, postgres, count):
        for role in ("web", "beat", "connector", "worker"):
            doomed = mozi.installation.start("--role", role)
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            conversations = [await mozi.open(http) for _ in range(2500)]
            running = [asyncio.create_task(anext(ask("hi <<slow>>"))) for ask in conversations[:500]]
            await asyncio.to_thread(eventually, lambda: count("state = 'running'") == 500, 55)
            report("Database connections with 2,000 idle sockets and 500 turns", postgres.connections())
            await asyncio.to_thread(mozi.installation.start, "--role", "worker")
            doomed.kill()
            killed = time.monotonic()
            await asyncio.to_thread(eventually, lambda: count("state = 'running' AND claims = 1") == 0, 60)
            await asyncio.to_thread(eventually, lambda: count("state = 'queued'") == 0, 60)
            report("Until a dead worker's 500 turns all run elsewhere", time.monotonic() - killed, "s")
            for task in running:
                task.cancel()


async def long_run(model_url, report):
    with tempfile.TemporaryDirectory() as folder:
        mozi = Mozi(Path(folder), model_url)
        async with turns.running(mozi, model_url, {}):
            for thousands in range(1, 51):
                async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
                    await turns.cpu_per_turn(mozi, [await mozi.open(http) for _ in range(50)], 20)
                if thousands in (5, 50):
                    report(f"Memory after {thousands},000 turns", turns.megabytes(mozi), "MB")


def run(report):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with model.serving() as url:
        for workers in (1, 4):
            report(
                f"Turns of a 60 s model finished in {WINDOW_SECONDS} s by {workers}",
                finished_by(workers, url),
            )
        asyncio.run(crowded(url, report))
        asyncio.run(long_run(url, report))
