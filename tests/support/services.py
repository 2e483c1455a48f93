"""A real PostgreSQL and a real Redis on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.waiting import eventually, free_port, is_listening

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Service:
    ending = signal.SIGKILL

    def __enter__(self):
        self.port = free_port()
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self._server.send_signal(self.ending)
        self._server.wait()

    def restart(self):
        self.stop()
        self.start()


class Postgres(Service):
    ending = signal.SIGQUIT  # no checkpoint: the next start recovers as from a crash

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="mozi-postgres-")
        self._options = {"cwd": self._folder, **QUIET}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self._folder, "postgres")
            self._options["user"] = "postgres"
        settings = ["-U", "mozi", "-A", "trust", "-E", "UTF8", "--no-sync", "--locale=C.UTF-8"]
        subprocess.run([self._program("initdb"), "-D", self._folder, *settings], check=True, **self._options)
        return super().__enter__()

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self._folder)

    def _program(self, name):
        return shutil.which(name) or str(max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")))

    def start(self):
        self.url = f"postgres://mozi@127.0.0.1:{self.port}"
        command = [self._program("postgres"), "-D", self._folder, "-p", str(self.port), "-k", "", "-F"]
        self._server = subprocess.Popen(command, **self._options)
        eventually(self._accepts, 60)

    def _accepts(self):
        try:
            return self.ask("SELECT 1")
        except psycopg.OperationalError:
            return False

    def ask(self, sql):
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.description and cursor.fetchone()[0]

    def create_database(self):
        self.ask(f"CREATE DATABASE {(name := f'mozi_{uuid.uuid4().hex}')}")
        return f"{self.url}/{name}"

    def connections(self):
        return self.ask("SELECT count(*) FROM pg_stat_activity WHERE datname LIKE 'mozi%'")


class Redis(Service):
    def start(self):
        self.url = f"redis://127.0.0.1:{self.port}/0"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._server = subprocess.Popen(command, **QUIET)
        eventually(lambda: is_listening(self.port))

    def flush(self):
        subprocess.run(["redis-cli", "-p", str(self.port), "flushall"], check=True, **QUIET)
