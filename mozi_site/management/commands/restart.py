import os
from typing import Any

from django.core.management.base import CommandParser

from mozi_site.management.base import BaseCommand
from mozi_site.management.commands.start import add_server_arguments, as_arguments
from mozi_site.server import control, running


class Command(BaseCommand):
    help = (
        "Stop the server, and start it in the background. It keeps its arguments and environment, "
        "except for the options given here. Under systemd or Docker, restart it there instead."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        add_server_arguments(parser)

    def handle(self, **options: Any) -> None:
        servers = [(record, process) for record, process in running.servers() if not record.embedded]
        for record, process in servers:
            environment, folder = process.environ(), process.cwd()
            control.stop([process])
            arguments = [*record.arguments, *as_arguments(options)]
            self.stdout.write(
                control.detach(arguments, environment, folder if os.path.isdir(folder) else None)
            )
        if not servers:
            self.stdout.write(control.detach(as_arguments(options)))
