"""An installation whose servers are real processes, which a test can kill."""

import functools
import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.client import User
from tests.support.waiting import eventually, free_port

ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def _empty_database():
    """Migrating takes seconds, so it is done once."""
    with tempfile.TemporaryDirectory() as folder:
        (first := Installation(Path(folder))).run("migrate")
        with closing(sqlite3.connect(first.home / "mozi.sqlite3")) as database:
            return database.serialize()


class Installation:
    def __init__(self, folder, command=(sys.executable, str(ROOT / "manage.py")), **environment):
        self.folder, self.home, self.command, self.port = folder, folder / "home", list(command), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {
            k: v for k, v in os.environ.items() if k not in ("DJANGO_SETTINGS_MODULE", "DATABASE_URL")
        }
        self.environment = inherited | {"MOZI_HOME": str(self.home), **environment}
        self.processes, self._users = [], []

    def run(self, *arguments, check=True, input=None):
        options = {
            "env": self.environment,
            "cwd": self.folder,
            "capture_output": True,
            "text": True,
            "input": input,
        }
        done = subprocess.run([*self.command, *arguments], timeout=120, **options)
        assert not check or done.returncode == 0, done.stderr
        return done

    def apply(self, document):
        return self.run("apply", "-", input=json.dumps(document)).stdout

    def configure(self, model, agent=None, **sections):
        """The bot and agent `mozi` on the emulated model, and the person `li`."""
        if not self.home.exists() and not self.environment.get("DATABASE_URL"):
            self.home.mkdir(mode=0o700)
            (self.home / "mozi.sqlite3").touch(mode=0o600)
            (self.home / "mozi.sqlite3").write_bytes(_empty_database())
        provider = {
            "name": "lab",
            "preset": "custom-openai",
            "base_url": model.url,
            "api_key": model.key,
            "models": ["big"],
        }
        basics = {
            "providers": [provider],
            "people": [{"username": "li"}],
            "agents": [{"name": "mozi", "model": "lab/big", "messages_per_minute": 0, **(agent or {})}],
            "bots": [{"name": "mozi", "agent": "mozi", "platform": "webchat"}],
        }
        self.apply({name: [*basics.get(name, ()), *sections.get(name, ())] for name in basics | sections})

    def user(self, username="li"):
        self._users.append(User(self.url, self.run("token", username).stdout.strip()))
        return self._users[-1]

    def start(self, *arguments):
        return self.wait_until_running(self.launch(*arguments))

    def launch(self, *arguments):
        output = self.folder / f"server-{len(self.processes)}.out"
        with output.open("w") as file:
            command = [*self.command, "start", "--port", str(self.port), *arguments]
            process = subprocess.Popen(
                command, env=self.environment, cwd=self.folder, stdout=file, stderr=file
            )
        process.output = output
        self.processes.append(process)
        return process

    def wait_until_running(self, process):
        output = process.output
        eventually(lambda: "Mozi is running" in output.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, output.read_text()
        return process

    def kill(self, process=None, how=signal.SIGKILL):
        process = process or self.processes[-1]
        process.send_signal(how)
        return process.wait(60)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
            print(process.output.read_text())
        for user in self._users:
            user.closing.close()
