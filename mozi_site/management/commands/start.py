import logging
import os
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError
from django.urls import reverse
from filelock import FileLock, Timeout

from agents.models import Process
from mozi_site import installation
from mozi_site.celery import app
from mozi_site.server.node import ROLES
from mozi_site.server.process import ServerProcess
from tools.secrets import WrongKey


class Command(BaseCommand):
    help = "Migrate, then serve in the foreground."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 serves the whole network")
        parser.add_argument("--port", type=int, default=os.environ.get("PORT") or 3000)
        parser.add_argument("--web-only", action="store_true", help="connect no platform bots")
        parser.add_argument(
            "--role", action="append", choices=ROLES, help="run only this part; needs REDIS_URL"
        )

        parser.add_argument(
            "--queue",
            action="append",
            choices=list(settings.CELERY_TASK_QUEUES),
            help="a worker takes only this queue",
        )

    def handle(self, *, host: str, port: int, web_only: bool, role: list[str] | None, **options: Any) -> None:
        if role and not settings.REDIS_URL:
            raise CommandError("Separate roles talk through Redis. Set REDIS_URL, or leave out --role.")
        if options["queue"] and not role:
            raise CommandError("--queue is for a separate worker. Add --role worker.")
        app.amqp.queues.select(options["queue"])
        roles = [name for name in role or ROLES if not (web_only and name == "connector")]
        home_lock = FileLock(settings.MOZI_HOME / "server.lock")
        try:
            if not settings.REDIS_URL:
                home_lock.acquire(timeout=1)
            installation.prepare()
        except Timeout:
            raise CommandError(f"Mozi is already running on {settings.MOZI_HOME}.") from None
        except WrongKey as error:
            raise CommandError(error) from None
        except OperationalError as error:
            raise CommandError(f"The database cannot be opened: {error}") from None
        if home_lock.is_locked:
            Process.objects.all().delete()  # no other process can be alive, so its turns resume at once
        server = ServerProcess(roles, lambda bound_port: self._announce(roles, host, bound_port))
        server.serve(host, port)
        logging.shutdown()
        sys.stdout.flush()
        os._exit(
            server.failed
        )  # a slow task's thread would hold up an ordinary exit; the sweep redoes its work

    def _announce(self, roles: list[str], host: str, port: int) -> None:
        local = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        address = settings.PUBLIC_URL or f"http://{local}:{port}"
        if "web" not in roles:
            self.stdout.write(f"Mozi is running as {', '.join(roles)}.")
        elif token := installation.setup_token():
            self.stdout.write(
                f"Mozi is running. Create the admin account at {address}{reverse('setup', args=[token])}"
            )
        else:
            self.stdout.write(f"Mozi is running at {address}/")
        self.stdout.flush()
