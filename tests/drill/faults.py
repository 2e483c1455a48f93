"""The processes under test, and what can be done to them."""

import signal
import threading
import time
from collections import Counter
from contextlib import suppress

CLUSTER = ["web", "worker", "worker", "beat", "connector", "connector"]
PAST_THE_LEASE_SECONDS = 14
WEIGHTS = Counter(kill=6, freeze=2, flush_redis=1, restart_redis=1, restart_postgres=1, spoil=6, drop=3)


class Faults:
    def __init__(self, installation, script, platform, chance, postgres=None, redis=None):
        self._installation, self._script, self._platform, self._chance = (
            installation,
            script,
            platform,
            chance,
        )
        self._postgres, self._redis = postgres, redis
        self._roles = [("--role", role) for role in CLUSTER] if redis else [()]
        self.processes = [installation.start(*role) for role in self._roles]
        self._thaws = []
        self._untried = chance.sample(list(WEIGHTS), len(WEIGHTS))  # so that a short drill meets each

    def choose(self, only_kills):
        if only_kills:
            return self.kill
        name = self._untried.pop() if self._untried else self._chance.choice(list(WEIGHTS.elements()))
        return getattr(self, name)

    def effects(self):
        return sum(path.stat().st_size for path in self._installation.home.glob("workspaces/*/effects"))

    def kill(self):
        """With SIGKILL, if possible in the middle of a command."""
        index, before = self._chance.randrange(len(self._roles)), self.effects()
        deadline = time.monotonic() + (1 if before else 30)
        while self.effects() == before and time.monotonic() < deadline:
            time.sleep(0.01)
        self._installation.kill(self.processes[index])
        self.processes[index] = self._installation.start(*self._roles[index])

    def freeze(self):
        holders = [n for n, role in enumerate(CLUSTER) if role in ("worker", "connector")]
        frozen = self.processes[self._chance.choice(holders)]
        frozen.send_signal(signal.SIGSTOP)
        self._thaws.append(threading.Timer(PAST_THE_LEASE_SECONDS, frozen.send_signal, [signal.SIGCONT]))
        self._thaws[-1].start()

    def flush_redis(self):
        self._redis.flush()

    def restart_redis(self):
        self._redis.restart()

    def restart_postgres(self):
        self._postgres.restart()

    def spoil(self):
        self._script.spoil(self._chance.choice(["fail", "hang", "cut"]))

    def drop(self):
        """The bot's connection, and the confirmation of its next send."""
        self._platform.failures.append("lost")
        with suppress(IndexError):
            self._platform.drop()

    def end(self):
        for thaw in self._thaws:
            thaw.join()
