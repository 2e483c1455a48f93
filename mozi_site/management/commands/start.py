import argparse
import contextvars
import logging
import os
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _
from filelock import Timeout

from mozi_site import setup_link
from mozi_site.address import usual_port
from mozi_site.celery import app
from mozi_site.management.base import BaseCommand, port, terminal_language
from mozi_site.server import control, running
from mozi_site.server.node import ROLES
from mozi_site.server.process import ServerProcess, take_home


def add_server_arguments(parser: CommandParser) -> None:
    parser.add_argument("--host", help="127.0.0.1 by default; 0.0.0.0 serves the whole network")
    parser.add_argument("--port", type=port, help="by default PORT, the one chosen in onboard, or 3000")
    parser.add_argument("--web-only", action=argparse.BooleanOptionalAction, help="connect no platform bots")


def as_arguments(options: dict[str, Any]) -> list[str]:
    """The command line that gives these options again."""
    words = [f"--{name}={options[name]}" for name in ("host", "port") if options[name] is not None]
    if options["web_only"] is not None:
        words.append("--web-only" if options["web_only"] else "--no-web-only")
    return words + [f"--{name}={value}" for name in ("role", "queue") for value in options.get(name) or ()]


class Command(BaseCommand):
    help = "Start the server. It migrates first, and stays in the foreground unless you add --detach."

    def add_arguments(self, parser: CommandParser) -> None:
        add_server_arguments(parser)
        parser.add_argument(
            "-d", "--detach", action="store_true", help="return once it runs in the background"
        )
        parser.add_argument("--detached", action="store_true", help=argparse.SUPPRESS)
        parser.add_argument(
            "--role", action="append", choices=ROLES, help="run only this part; needs REDIS_URL"
        )
        parser.add_argument(
            "--queue",
            action="append",
            choices=list(settings.CELERY_TASK_QUEUES),
            help="a worker takes only this queue",
        )

    def handle(self, **options: Any) -> None:
        if options["role"] and not settings.REDIS_URL:
            raise CommandError(_("Separate roles talk through Redis. Set REDIS_URL, or leave out --role."))
        if options["queue"] and not options["role"]:
            raise CommandError(_("--queue is for a separate worker. Add --role worker."))
        if options["detach"]:
            self.stdout.write(control.detach(as_arguments(options)))
        else:
            self._serve(options)

    def _serve(self, options: dict[str, Any]) -> None:
        app.amqp.queues.select(options["queue"])
        roles = [
            name for name in options["role"] or ROLES if not (options["web_only"] and name == "connector")
        ]
        host, wanted_port = (
            options["host"] or "127.0.0.1",
            usual_port() if options["port"] is None else options["port"],
        )
        try:
            self._home_lock = take_home(1)
        except Timeout:
            if any(record.embedded for record, _process in running.servers()):
                raise CommandError(_("Mozi is running inside a mozi chat. Leave that first.")) from None
            raise CommandError(
                _("Mozi is already running on %(home)s.") % {"home": settings.MOZI_HOME}
            ) from None

        def announce(bound_port: int) -> None:
            address = running.local_address(host, bound_port) if "web" in roles else ""
            running.announce(running.Record(os.getpid(), address, roles, as_arguments(options)))
            with translation.override(terminal_language()):
                self.stdout.write(_greeting(roles, settings.PUBLIC_URL or address))
            self.stdout.flush()
            if options["detached"]:
                control.go_quiet()

        server = ServerProcess(roles, announce)
        # The operator's language must not become that of every turn, which would inherit this context.
        contextvars.Context().run(server.serve, host, wanted_port)
        running.withdraw()
        logging.shutdown()
        sys.stdout.flush()
        # A slow task's thread would hold up an ordinary exit; the sweep redoes its work.
        os._exit(server.failed)


def _greeting(roles: list[str], address: str) -> str:
    if "web" not in roles:
        return _("Mozi is running as %(roles)s.") % {"roles": ", ".join(roles)}
    if token := setup_link.token():
        link = address + reverse("setup", args=[token])
        return _("Mozi is running. Create the admin account at %(link)s") % {"link": link}
    return _("Mozi is running at %(address)s/") % {"address": address}
