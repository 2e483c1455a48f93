"""Real processes under mixed load and random faults. docs/reliability.md describes it."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx2
import psutil

from tests.drill import checks
from tests.drill.faults import Faults
from tests.drill.load import Load, insist
from tests.drill.script import Script
from tests.support.emulator import ModelEmulator
from tests.support.platforms.feishu import Feishu
from tests.support.process import Installation
from tests.support.services import Postgres, Redis

WEB_PEOPLE, PLATFORM_PEOPLE = 16, 6


def _configure(installation, model, platform):
    senders = [platform.sender_id(f"p{n}") for n in range(PLATFORM_PEOPLE)]
    installation.configure(
        model,
        agent={"tools": {"bash": "allow"}},
        people=[{"username": "root", "superuser": True}],
        agents=[{"name": "careful", "model": "lab/big", "messages_per_minute": 0}],
        bots=[
            {"name": "careful", "agent": "careful"},
            {
                "name": "feishu",
                "agent": "mozi",
                "platform": "feishu",
                "allow_from": senders,
                **platform.settings,
            },
        ],
    )


def drill(folder, *, cluster, messages, faults, seed, settle_seconds=120, **launch):
    """Returns what went wrong, and figures of what was done."""
    with ExitStack() as stack:
        model, platform = stack.enter_context(ModelEmulator()), stack.enter_context(Feishu())
        postgres, redis = (
            (stack.enter_context(Postgres()), stack.enter_context(Redis())) if cluster else (None, None)
        )
        shared = {"DATABASE_URL": postgres.create_database(), "REDIS_URL": redis.url} if cluster else {}
        installation = Installation(folder, **launch, **shared, **platform.environment)
        stack.callback(installation.close)
        _configure(installation, model, platform)
        model.respond = script = Script(seed)
        user = installation.user("root")
        breaker = Faults(installation, script, platform, random.Random(seed), postgres, redis)
        load, done, made = Load(user, platform, seed), threading.Event(), Counter()

        pool = stack.enter_context(ThreadPoolExecutor(WEB_PEOPLE + PLATFORM_PEOPLE + 1))
        for event in (done, load.finished):
            stack.callback(event.set)
        people = [
            pool.submit(load.talk_on_the_web, n, "mozi" if n % 4 else "careful") for n in range(WEB_PEOPLE)
        ]
        people += [pool.submit(load.talk_on_the_platform, f"p{n}") for n in range(PLATFORM_PEOPLE)]
        people.append(pool.submit(load.approve, done))

        def wait_until_acknowledged(count):
            while load.acknowledged < count:
                for person in people:
                    assert not person.done(), person.exception()
                model.requests.clear()
                time.sleep(0.05)

        # Each fault strikes halfway through its share of the messages.
        for number in range(faults):
            start, end = messages * number // faults, messages * (number + 1) // faults
            load.release(end - start)
            wait_until_acknowledged((start + end) // 2)
            (fault := breaker.choose(only_kills=not cluster))()
            made[fault.__name__] += 1
        wait_until_acknowledged(messages)
        breaker.end()

        def problems():
            lines = insist(lambda: user.http.get("/metrics")).text.splitlines()
            figures = {line.rpartition(" ")[0]: float(line.split()[-1]) for line in lines if line[0] != "#"}
            if waiting := list(
                checks.leaks(figures, breaker.processes, postgres, platform, installation.home)
            ):
                return waiting
            return [*checks.messages(load), *checks.jobs(load)]

        def lasting_problems():
            deadline, found = time.monotonic() + settle_seconds, ["the server did not answer"]
            while found and time.monotonic() < deadline:
                time.sleep(1)
                with suppress(
                    httpx2.HTTPError, psutil.NoSuchProcess
                ):  # a command may end while it is counted
                    found = problems()
            return found

        if not (found := lasting_problems()):
            script.mend()
            load.close()
            found = lasting_problems()
        assert script.succeeded, "no command succeeded, so nothing was checked"
        ran = {
            "messages": load.acknowledged,
            "commands": len(checks.effects(installation.home)),
            "approvals": load.approved,
            "subagents": len(script.delegated),
            "jobs": len(load.jobs),
        }
        return [*found, *checks.side_effects(installation.home, script.succeeded)], {**ran, **made}
