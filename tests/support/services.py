"""A real PostgreSQL and a real Redis on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.waiting import eventually, free_port, is_listening


def _postgres_program(name):
    return shutil.which(name) or str(max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")))


def _accepts(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


@contextmanager
def postgres():
    """Yields a function that makes an empty database and returns its URL."""
    as_user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="mozi-postgres-") as folder:
        if as_user:
            shutil.chown(folder, "postgres")
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **as_user}
        initdb = [
            _postgres_program("initdb"),
            "-D",
            folder,
            "-U",
            "mozi",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run([*initdb, "--locale=C.UTF-8"], check=True, **options)
        port = free_port()
        url = f"postgres://mozi@127.0.0.1:{port}"
        server = subprocess.Popen(
            [_postgres_program("postgres"), "-D", folder, "-p", str(port), "-k", "", "-F"], **options
        )

        def create_database():
            name = f"mozi_{uuid.uuid4().hex}"
            with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{url}/{name}"

        try:
            eventually(lambda: _accepts(f"{url}/postgres"))
            yield create_database
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()


@contextmanager
def redis(port=None):
    port = port or free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        eventually(lambda: is_listening(port))
        yield f"redis://127.0.0.1:{port}/0"
    finally:
        server.kill()
        server.wait()
